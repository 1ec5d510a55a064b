//! What follows a time of day: its offset, and any name of its zone, which must agree with the offset.

use std::sync::LazyLock;

use hashbrown::HashMap;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZoneDatabase};

use super::times::Fault;

const DAY_S: i32 = 86_400;
/// The years 2000 to 2037, in epoch seconds.
const RECENT_S: [i64; 2] = [946_684_800, 2_145_916_800];

/// Compiled in, so that every host reads a time alike.
static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// The offsets that each abbreviation stands for. `CST` is Chicago's, Havana's and Shanghai's.
static ABBREVIATIONS: LazyLock<HashMap<String, Vec<Offset>>> = LazyLock::new(|| {
    let [from, until] = RECENT_S.map(|second| Timestamp::constant(second, 0));
    let mut known: HashMap<String, Vec<Offset>> = HashMap::new();
    for zone in ZONES.available().filter_map(|name| ZONES.get(name.as_str()).ok()) {
        let changes = zone.following(from).map(|change| change.timestamp()).take_while(|&at| at < until);
        for period in changes.chain([from]).map(|at| zone.to_offset_info(at)) {
            let offsets = known.entry(period.abbreviation().to_ascii_uppercase()).or_default();
            if !offsets.contains(&period.offset()) {
                offsets.push(period.offset());
            }
        }
    }
    known
});

/// Reads `text`, which is in upper case, to its end.
pub(super) fn instant(wall: DateTime, text: &str, is_javascript: bool) -> Result<Timestamp, Fault> {
    if text.is_empty() || text.starts_with('[') {
        return Err(Fault::NoOffset);
    }
    let (offset, rest) = leading_offset(text).ok_or(Fault::Unreadable)?;
    let at = offset.to_timestamp(wall).map_err(|_| Fault::Unreadable)?;
    let suffix = without_monotonic_clock(rest).trim_start();
    let agrees = if suffix.is_empty() {
        Some(true)
    } else if let Some(name) = enclosed('[', suffix.strip_suffix("[U-CA=ISO8601]").unwrap_or(suffix), ']') {
        // By RFC 9557, `Z` before a zone gives the instant and says nothing of the local offset.
        zone_agrees(name.trim_start_matches('!'), offset, at).map(|agrees| agrees || text.starts_with('Z'))
    } else if let Some(name) = enclosed('(', suffix, ')') {
        zone_agrees(name, offset, at).or_else(|| is_javascript.then(|| translation_agrees(name, offset))?)
    } else {
        rest.starts_with(char::is_whitespace).then(|| zone_agrees(suffix, offset, at)).flatten()
    };
    match agrees {
        Some(true) => Ok(at),
        Some(false) => Err(Fault::OtherZone),
        None => Err(Fault::UnknownSuffix),
    }
}

fn enclosed(opening: char, text: &str, closing: char) -> Option<&str> {
    text.strip_prefix(opening)?.strip_suffix(closing)
}

/// Go ends a time with the seconds since its process began: ` m=+0.000012`.
fn without_monotonic_clock(text: &str) -> &str {
    text.rsplit_once(" M=")
        .filter(|(_, seconds)| seconds.parse::<f64>().is_ok())
        .map_or(text, |parts| parts.0)
}

/// `Z`, `UTC`, `+0200`, `GMT+2` or `GMT +02:00`, and the rest.
fn leading_offset(text: &str) -> Option<(Offset, &str)> {
    if let Some(rest) = text.strip_prefix('Z') {
        return Some((Offset::UTC, rest));
    }
    let after_name = ["UTC", "GMT", "UT"].iter().find_map(|name| text.strip_prefix(name));
    signed_offset(after_name.unwrap_or(text).trim_start()).or(after_name.map(|rest| (Offset::UTC, rest)))
}

fn signed_offset(text: &str) -> Option<(Offset, &str)> {
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}'])?;
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let mut digits = unsigned[..unsigned.len() - rest.len()].to_owned();
    if digits.find(':').unwrap_or(digits.len()) == 1 {
        digits.insert(0, '0');
    }
    digits.insert(0, if text.starts_with('+') { '+' } else { '-' });
    let offset = ["%:::z", "%z"].iter().find_map(|format| strtime::parse(format, &digits).ok())?.offset()?;
    (offset.seconds().abs() < DAY_S).then_some((offset, rest))
}

/// Whether a zone, an abbreviation or a second offset agrees with the offset. None if the name is none of those.
fn zone_agrees(name: &str, offset: Offset, at: Timestamp) -> Option<bool> {
    if let Some((named, "")) = leading_offset(name) {
        return Some(named == offset);
    }
    let as_zone =
        ZONES.get(name).ok().filter(|zone| !zone.is_unknown()).map(|zone| zone.to_offset(at) == offset);
    if as_zone == Some(true) {
        return as_zone;
    }
    ABBREVIATIONS.get(name).map(|offsets| offsets.contains(&offset)).or(as_zone)
}

/// JavaScript names the zone in the user's language. Such a name can be checked only if it holds an offset.
fn translation_agrees(name: &str, offset: Offset) -> Option<bool> {
    match name.char_indices().find_map(|(at, _)| signed_offset(&name[at..])) {
        Some((named, _)) => Some(named == offset),
        None => (!name.contains(|c: char| c.is_ascii_digit())).then_some(true),
    }
}
