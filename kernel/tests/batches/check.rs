//! What must hold for any fetched bytes. The seeded test and the fuzzer share it.

use kernel::batches::{Budget, Codec, Packer, Producer, Refusal, Run, Source, Unpacker};

type Field = Option<Vec<u8>>;
/// The offset, the time, the key, the value and the headers.
type Owned = (i64, i64, Field, Field, Vec<(String, Vec<u8>)>);

const WHOLE: Budget = Budget { records: usize::MAX, bytes: usize::MAX };
const PRODUCER: Producer = Producer { id: 1, epoch: 0, sequence: 0 };

/// Returns how many records were read, and how many batches were refused.
pub fn check(data: &[u8]) -> (usize, usize) {
    let (records, refusals) = read(data, WHOLE);
    let in_pieces = read(data, Budget { records: 3, bytes: 200 });
    assert!(records == in_pieces.0 && refusals == in_pieces.1);
    assert!(records.is_sorted_by(|one, next| one.0 < next.0));
    for refusal in &refusals {
        let offsets = refusal.first_offset..=refusal.last_offset;
        assert!(!offsets.is_empty() && !records.iter().any(|record| offsets.contains(&record.0)));
    }
    (records.len(), refusals.len())
}

/// Gives each whole batch the right checksum. Without that, hardly any damage would get past the checksum.
pub fn mend_checksums(mut data: &mut [u8]) {
    while let Some(length) = data.get(8..).and_then(|rest| rest.first_chunk())
        && let size @ 21.. = 12 + u32::from_be_bytes(*length) as usize
        && let Some(batch) = data.split_off_mut(..size)
    {
        let checksum = crc32c::crc32c(&batch[21..]);
        batch[17..21].copy_from_slice(&checksum.to_be_bytes());
    }
}

/// A batch of five records at that offset.
pub fn sample(codec: Codec, base_offset: i64) -> Vec<u8> {
    let (mut run, mut packer) = (Run::default(), Packer::default());
    for number in 0..4 {
        let value = format!(r#"{{"driverId":"d{number}","lat":40.75{number},"lon":-73.98}}"#);
        run.push(Some(b"key"), Some(value.as_bytes()), &[("halo", b"1")]);
    }
    run.push(None, None, &[]);
    packer.add(run.into(), 1_798_217_540_000);
    let mut sealed = packer.take(usize::MAX).unwrap().seal(codec, PRODUCER).unwrap();
    sealed[..8].copy_from_slice(&base_offset.to_be_bytes());
    sealed
}

fn read(data: &[u8], budget: Budget) -> (Vec<Owned>, Vec<Refusal>) {
    let source = Source { topic: "pings".into(), partition: 0 };
    let mut unpacker = Unpacker::new(data, source, 1, 1 << 40, vec![(PRODUCER.id, 12)]);
    let (mut records, mut refusals) = (Vec::new(), Vec::new());
    while !unpacker.is_done() {
        let before = unpacker.next_offset();
        let taken = unpacker.take(budget, i64::MIN);
        let passed = before..unpacker.next_offset();
        assert!(!passed.is_empty() && passed.end <= unpacker.end_offset());
        assert!(taken.block.entries().len() <= budget.records);
        for entry in taken.block.entries() {
            assert!(passed.contains(&entry.offset));
            let body = taken.block.body(entry);
            let headers = body.headers().into_iter().map(|(name, value)| (name.into(), value.into()));
            let [key, value] = [body.key, body.value].map(|field| field.map(Vec::from));
            records.push((entry.offset, entry.time_ms, key, value, headers.collect()));
        }
        refusals.extend(taken.refusal);
    }
    (records, refusals)
}
