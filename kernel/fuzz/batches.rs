//! In `kernel`: `cargo +nightly fuzz run batches`
#![no_main]

#[path = "../tests/batches/check.rs"]
mod check;

use kernel::batches::Codec;

// The first byte chooses a sound batch, and the others are XORed onto it and run on past its end. So the
// fuzzer gets into every codec with no corpus.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, changes)) = input.split_first() else { return };
    let mut data =
        Codec::ALL.get(usize::from(choice % 8)).map_or(Vec::new(), |&codec| check::sample(codec, 0));
    data.resize(data.len().max(changes.len()), 0);
    data.iter_mut().zip(changes).for_each(|(byte, change)| *byte ^= change);
    check::check(&data);
    check::mend_checksums(&mut data);
    check::check(&data);
});
