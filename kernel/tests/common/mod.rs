//! What must hold for any bytes. The seeded test and the fuzzer share it.

use h3o::CellIndex;
use kernel::grammar::located::Located;
use kernel::grammar::ping::Ping;
use kernel::grammar::quick;
use kernel::index::Index;
use kernel::route::{Outcome, Partitioner, PingRouter, Route, Rules};

pub const NOW_MS: i64 = 1_798_217_540_000;

struct TwoPartitions;

impl Partitioner for TwoPartitions {
    type Error = std::convert::Infallible;

    fn route_of(&self, cell: CellIndex) -> Result<Route, Self::Error> {
        Ok(vec![u16::from(u8::from(cell.base_cell()) % 2)])
    }

    fn partition_of(&self, _: &str) -> Result<u16, Self::Error> {
        Ok(0)
    }
}

/// The quick readers agree with the full grammar.
pub fn check_shortcuts(record: &[u8]) {
    let shown = String::from_utf8_lossy(record);
    if let Some(ping) = quick::ping(record) {
        let full = Ping::read_fully(Some(record)).unwrap_or_else(|reason| panic!("{shown}: {reason}"));
        assert_eq!((&ping, ping.to_json()), (&full, full.to_json()), "{shown}");
    }
    if let Some(ping) = quick::located(record) {
        assert_eq!(Ok(ping), Located::read_fully(record), "{shown}");
    }
}

/// Each line is a record. Nothing panics, no shortcut changes a result, and the index takes all that the gate
/// routes. Gives how many that was.
pub fn check(records: &[u8]) -> usize {
    let rules =
        Rules { partitions: 2, ttl_ms: 15_000, max_accuracy_m: 200.0, default_product: "standard".into() };
    let (mut router, mut index, mut routed) = (PingRouter::new(rules), Index::new(false), Vec::new());
    let lines = records.split(|&byte| byte == b'\n');
    lines.clone().for_each(check_shortcuts);
    index.update_all(lines.clone().map(|foreign| ((), foreign)), |_, _| {});
    let mut unanswered = lines.clone();
    let tagged = lines.map(|record| (record, Some(record), NOW_MS));
    let Ok(()) = router.route_all(tagged, NOW_MS, &TwoPartitions, |record, outcome| {
        assert_eq!(unanswered.next(), Some(record));
        match outcome {
            Outcome::Routed { cell, value, partitions, .. } => {
                check_shortcuts(value);
                let located = Located::read(value).unwrap();
                assert_eq!(located.driver_id.as_str(), Ping::read(Some(record)).unwrap().driver_id);
                assert!(located.stamp.at_ms <= NOW_MS && !partitions.is_empty());
                assert!(located.point().is_none_or(|point| point.cell() == cell));
                routed.push(value.to_vec());
            }
            Outcome::Refused(reason) => assert!(!reason.is_empty() && reason.len() < 20_000),
            Outcome::Dropped => {}
        }
    });
    assert_eq!(unanswered.next(), None);
    index.update_all(routed.iter().map(|value| ((), &value[..])), |_, read| assert!(read.is_ok()));
    index.sweep(i64::MAX, usize::MAX);
    assert!(index.driver("d1").is_none_or(|driver| driver.at_ms == i64::MAX));
    routed.len()
}
