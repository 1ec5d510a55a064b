//! In `kernel`: `mkdir -p fuzz/corpus && cargo +nightly fuzz run pings fuzz/corpus -- -seed_inputs=tests/pings.jsonl`
#![no_main]

#[path = "../tests/common/mod.rs"]
mod common;

libfuzzer_sys::fuzz_target!(|records: &[u8]| {
    common::check(records);
});
