//! What must hold for any bytes. The seeded test and the fuzzer share it.

use h3o::CellIndex;
use kernel::grammar::located::Located;
use kernel::grammar::ping::Ping;
use kernel::index::Index;
use kernel::route::{Outcome, Partitioner, PingRouter, Route, Rules};

const NOW_MS: i64 = 1_798_217_540_000;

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

/// Each line is a record. Nothing panics, and the index takes all that the gate routes. Gives how many that was.
pub fn check(records: &[u8]) -> usize {
    let rules =
        Rules { partitions: 2, ttl_ms: 15_000, max_accuracy_m: 200.0, default_product: "standard".into() };
    let (mut router, mut index, mut routed) = (PingRouter::new(rules), Index::new(false), 0);
    for record in records.split(|&byte| byte == b'\n') {
        if let Ok(foreign) = Located::read(record) {
            index.update(&foreign);
        }
        let Ok(outcome) = router.route(Some(record), NOW_MS, NOW_MS, &TwoPartitions);
        match outcome {
            Outcome::Routed { value, partitions, .. } => {
                let located = Located::read(value).unwrap();
                assert_eq!(located.driver_id.as_str(), Ping::read(Some(record)).unwrap().driver_id);
                assert!(located.stamp.at_ms <= NOW_MS && !partitions.is_empty());
                index.update(&located);
                routed += 1;
            }
            Outcome::Refused(reason) => assert!(!reason.is_empty() && reason.len() < 20_000),
            Outcome::Dropped => {}
        }
    }
    index.sweep(i64::MAX, usize::MAX);
    assert!(index.driver("d1").is_none_or(|driver| driver.at_ms == i64::MAX));
    routed
}
