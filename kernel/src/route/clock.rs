//! Judges a phone's clock: whether a ping is its driver's newest, and how far the clock is off.
//!
//! A ping that is dated after its arrival is clamped: it gets the time of its arrival.

use super::memo::LastPing;

/// Clamped pings that arrive within this time are one upload, and their stated times put them in order. After
/// this time, a ping with an earlier stated time means that the clock has been corrected.
const ONE_UPLOAD_MS: i64 = 1000;
/// A clock is assumed to lose at most one second in this many. A delay that grows faster is put down to a
/// tunnel, not to the clock.
const SLOWEST_CLOCK: i64 = 16;
/// A smaller offset is mostly the network's delay, and is not passed on.
const NOTABLE_OFFSET_MS: i32 = 1000;

/// The ping's time, clamped to when it was received. None if it is older than the driver's last.
pub fn time_in_order(last: &LastPing, stated_ms: i64, received_ms: i64) -> Option<i64> {
    let at_ms = stated_ms.min(received_ms);
    let both_clamped = stated_ms > at_ms && last.clock_offset_ms > 0;
    if both_clamped && (at_ms - last.at_ms).abs() <= ONE_UPLOAD_MS {
        (stated_ms >= last.at_ms + lead_ms(last)).then_some(at_ms.max(last.at_ms))
    } else {
        (at_ms >= last.at_ms).then_some(at_ms)
    }
}

/// How far the phone's clock is off. For a clamped ping this is positive, and says by how much it was
/// clamped. Otherwise it is the least delay of the driver's recent pings, negated.
pub fn offset_ms(last: Option<&LastPing>, stated_ms: i64, at_ms: i64, received_ms: i64) -> i32 {
    let offset_ms = if stated_ms > at_ms {
        stated_ms - at_ms
    } else {
        let slowest_ms = last.map_or(i64::MIN, |last| {
            i64::from(last.clock_offset_ms.min(0)) - (at_ms - last.at_ms) / SLOWEST_CLOCK
        });
        (stated_ms - received_ms).max(slowest_ms)
    };
    offset_ms.clamp((-i32::MAX).into(), i32::MAX.into()) as i32
}

pub fn notable(offset_ms: i32) -> i32 {
    if offset_ms.abs() >= NOTABLE_OFFSET_MS { offset_ms } else { 0 }
}

/// How far the last ping's stated time was ahead of the time that the gate gave it.
pub fn lead_ms(last: &LastPing) -> i64 {
    last.clock_offset_ms.max(0).into()
}

/// Whether the ping took notably longer to arrive than its phone's clock explains.
pub fn is_delayed(last: &LastPing, stated_ms: i64, received_ms: i64) -> bool {
    received_ms - stated_ms + i64::from(last.clock_offset_ms) >= NOTABLE_OFFSET_MS.into()
}
