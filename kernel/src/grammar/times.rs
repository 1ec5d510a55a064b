//! Times: epoch numbers, ISO 8601, and what the standard libraries of common languages print.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiter::JsonValue;

use super::Checked;
use super::offsets::instant;
use super::values::{float, refusal, shown, stripped};

/// Read as milliseconds this is the year 1973, and as seconds the year 5138. So a smaller time is in seconds.
pub const FIRST_MS: i64 = 100_000_000_000;
pub const LAST_MS: i64 = 100_000_000_000_000;
const YEAR_ONE_MS: f64 = -62_135_596_800_000.0;

const EXPECTED: &str = "epoch milliseconds, epoch seconds or ISO 8601 with an offset";
/// ISO 8601's dates and weeks, .NET's in several cultures, and RFC 1123's with and without the weekday.
const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%G-W%V-%u",
    "%GW%V%u",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%a, %d %b %Y",
    "%d %b %Y",
];
const JAVASCRIPT_DATE: &str = "%a %b %d %Y";

pub(super) enum Fault {
    Unreadable,
    NoOffset,
    DayOrMonth,
    UnknownSuffix,
    OtherZone,
}

impl Fault {
    fn reason(self, value: &JsonValue) -> String {
        let cause = match self {
            Self::Unreadable => return refusal(EXPECTED, value),
            Self::NoOffset => "has no offset, such as Z or +01:00",
            Self::DayOrMonth => "may have its day or its month first: send ISO 8601",
            Self::UnknownSuffix => "has text after its offset that is not a known time zone",
            Self::OtherZone => "has an offset that contradicts its time zone",
        };
        format!("{} {cause}", shown(value))
    }
}

/// None for a time that was never set: 0, or the first day of the year 1.
pub fn time_ms(value: &JsonValue) -> Checked<Option<i64>> {
    let ms = match (value, float(value)) {
        (_, Some(number)) if number >= FIRST_MS as f64 => number,
        (_, Some(number)) => number * 1000.0,
        (JsonValue::Str(text), None) if is_year_one(text) => return Ok(None),
        (JsonValue::Str(text), None) => {
            let at = timestamp(&stripped(text).to_ascii_uppercase()).map_err(|fault| fault.reason(value))?;
            at.as_microsecond() as f64 / 1000.0
        }
        _ => return Err(refusal(EXPECTED, value)),
    };
    if ms == 0.0 || ms == YEAR_ONE_MS || ms == YEAR_ONE_MS * 1000.0 {
        Ok(None)
    } else if (1.0..LAST_MS as f64).contains(&ms) {
        Ok(Some(ms.round_ties_even() as i64))
    } else {
        Err(refusal(EXPECTED, value))
    }
}

/// The zero time of Go or .NET. It may lack an offset, but nothing else may follow its clock.
fn is_year_one(text: &str) -> bool {
    text.strip_prefix("0001-01-01").is_some_and(|rest| {
        let rest = rest.trim_end().trim_end_matches(" UTC");
        rest.bytes().all(|byte| byte.is_ascii_digit() || b"Tt :.+-Zz".contains(&byte))
    })
}

/// When a Kafka record was written, in milliseconds. Some producers give seconds. A time that is missing or
/// in the future is taken as now.
pub fn received_ms(record_ms: i64, now_ms: i64) -> i64 {
    let at_ms = if record_ms < FIRST_MS { record_ms.saturating_mul(1000) } else { record_ms };
    if (1..=now_ms).contains(&at_ms) { at_ms } else { now_ms }
}

/// The text is in upper case.
fn timestamp(text: &str) -> Result<Timestamp, Fault> {
    let reordered = with_year_before_clock(text);
    let text = reordered.as_deref().unwrap_or(text);
    let javascript = date_as(JAVASCRIPT_DATE, text);
    let (date, rest) = javascript.map_or_else(|| date(text), Ok)?;
    if rest.is_empty() {
        return Err(Fault::NoOffset);
    }
    let (time, rest) = time_of_day(rest).ok_or(Fault::Unreadable)?;
    instant(date.to_datetime(time), rest, javascript.is_some())
}

/// Java's `Date` and Go's `RubyDate` end with the year: `Fri Dec 25 16:52:20 UTC 2026`.
fn with_year_before_clock(text: &str) -> Option<String> {
    let (_, length) = BrokenDownTime::parse_prefix("%a %b %d", text).ok()?;
    let (day, rest) = text.split_at_checked(length)?;
    let (clock, year) = rest.rsplit_once(' ')?;
    clock.split_whitespace().next()?.contains(':').then(|| format!("{day} {year}{clock}"))
}

/// The date that the text begins with, and the rest.
fn date(text: &str) -> Result<(Date, &str), Fault> {
    let mut readings = DATES.iter().filter_map(|format| date_as(format, text));
    let first = readings.next().ok_or(Fault::Unreadable)?;
    let is_ambiguous = text.contains('/') && readings.any(|other| other != first);
    if is_ambiguous { Err(Fault::DayOrMonth) } else { Ok(first) }
}

fn date_as<'a>(format: &str, text: &'a str) -> Option<(Date, &'a str)> {
    let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let rest = text.get(length..)?;
    // jiff accepts too few digits in any field. Unchecked, it would read a day as a year, and `2027111` as a
    // date.
    let date = fields.to_date().ok().filter(|date| date.year() >= 1000 && length >= 8)?;
    (rest.is_empty() || rest.starts_with(is_separator)).then_some((date, rest))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, 'T' | '_' | ',')
}

/// The time of day that follows a date, with any AM or PM, and the rest.
fn time_of_day(text: &str) -> Option<(Time, &str)> {
    let text = text.strip_prefix(is_separator)?.trim_start();
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ':' | '.' | ','));
    let clock = &text[..text.len() - rest.len()];
    // jiff wants a T, two digits of the hour, and at most nine of a fraction.
    let (whole, fraction) = clock.split_at(clock.find(['.', ',']).unwrap_or(clock.len()));
    let (fraction, finer) = fraction.split_at(fraction.len().min(10));
    let prefix = if whole.find(':').unwrap_or(whole.len()) == 1 { "T0" } else { "T" };
    let time: Time = [prefix, whole, fraction].concat().parse().ok()?;
    if !finer.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let rest = rest.trim_start();
    let first_hour = match rest.get(..2) {
        Some("AM") => 0,
        Some("PM") => 12,
        _ => return Some((time, rest)),
    };
    let hour = (1..=12).contains(&time.hour()).then_some(time.hour() % 12 + first_hour)?;
    Some((time.with().hour(hour).build().ok()?, rest[2..].trim_start()))
}
