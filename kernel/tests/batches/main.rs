//! `tests/processors/test_record_batches.py` compares the reader and the writer with another library's.

mod check;

use kernel::batches::Codec;

use self::check::{check, mend_checksums, sample};

fn one_of_each_codec() -> Vec<u8> {
    Codec::ALL.into_iter().zip((0..).step_by(5)).flat_map(|(codec, offset)| sample(codec, offset)).collect()
}

#[test]
fn a_cut_anywhere_leaves_the_whole_batches_before_it() {
    let data = one_of_each_codec();
    let mut counts: Vec<_> = (0..=data.len()).map(|size| check(&data[..size])).collect();
    counts.dedup();
    assert_eq!(counts, [0, 4, 9, 14, 19, 24].map(|records| (records, 0)));
}

#[test]
fn mutated_batches_are_read_or_refused() {
    let (seed, mut chance) = (one_of_each_codec(), fastrand::Rng::with_seed(1));
    let (mut records, mut refusals) = (0, 0);
    for _ in 0..10_000 {
        let mut data = seed.clone();
        for _ in 0..chance.usize(1..5) {
            let at = chance.usize(..data.len() - 8);
            match chance.u8(..4) {
                0 => data[at..at + 8]
                    .copy_from_slice(&[i64::MAX, i64::MIN, -1, 0][chance.usize(..4)].to_be_bytes()),
                1 => data[at] ^= 1 << chance.u8(..8),
                _ => data[at] = chance.u8(..),
            }
        }
        if chance.u8(..8) > 0 {
            mend_checksums(&mut data);
        }
        let (read, refused) = check(&data);
        (records, refusals) = (records + read, refusals + refused);
    }
    assert!(
        records > 100_000 && refusals > 5000,
        "{records}, {refusals}: the mutations are too mild or too wild"
    );
}
