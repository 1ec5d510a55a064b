//! The quick readers must agree with the full grammar, and must take the usual spellings.

mod common;

use fastrand::Rng;
use kernel::grammar::ping::MAX_VALUE_BYTES;
use kernel::grammar::quick;

/// Numbers at the limits of each field, of a double's digits, and of JSON.
const NUMBERS: &str = "0 -0 0.0 -0.0 0.000 00 01 -01.5 1. .5 -.5 - +1 1e2 1E-2 1.5e1 -1 1 4 4.0 4.5 100 101 256 \
    90 -90.0 90.0000000000001 90.00000000000000001 180 -180.000 180.000001 360 360.0 360.01 0.001 0.0001 0.00001 \
    0.000001 -0.0000001 10 10.0 10.010 9.99999999999999 9.999999999999999 0.30000000000000004 65535 65536 \
    -0.00000000000000000 2147483648 99999999999 100000000000 99999999999999 100000000000000 1798217539 \
    1798217539.5 9007199254740993 999999999999999999 9223372036854775808 18446744073709551617 NaN -Infinity";
/// One to a line.
const OTHERS: &str = r#"null
nul
true
false
""
" "
" d1"
"d 1 "
"d\"1"
"d\u0031"
"dé"
"40.7"
"available"
"ON_TRIP"
"OFFLINE"
" offline"
"BUSY"
"xl"
[]
[ ]
[""]
["XL"]
["a b","c"]
["xl", "xl"]
["a,b",  "c]"]
["xl",]
[,"xl"]
["xl""van"]
["xl",7]
{}"#;

fn pick<'a>(chance: &mut Rng, among: impl Iterator<Item = &'a str>) -> String {
    chance.choice(among.collect::<Vec<_>>()).unwrap().into()
}

fn decimal(chance: &mut Rng, from: f64, to: f64) -> String {
    // Some lie close to the middle of the range, which for a coordinate is zero.
    let share = if chance.u8(..8) == 0 { 0.5 + (chance.f64() - 0.5).powi(9) } else { chance.f64() };
    format!("{:.*}", chance.usize(..19), from + share * (to - from))
}

fn odd_value(chance: &mut Rng) -> String {
    match chance.u8(..10) {
        0..5 => pick(chance, NUMBERS.split(' ')),
        5..8 => pick(chance, OTHERS.lines()),
        8 => pick(chance, r#""x" ["x"]"#.split(' ')).replace('x', &"x".repeat(chance.usize(128..130))),
        _ => format!("[{}]", vec![r#""xl""#; chance.choice([16, 17, 32, 33]).unwrap()].join(",")),
    }
}

/// Each field with its names and a valid value. The first three are required.
fn fields(chance: &mut Rng) -> Vec<(&'static str, String)> {
    vec![
        ("driverId driver_id", format!(r#""d{}""#, chance.u8(..50))),
        ("latitude lat pickupLat", decimal(chance, -90.0, 90.0)),
        ("longitude lon lng", decimal(chance, -180.0, 180.0)),
        ("status", pick(chance, r#""AVAILABLE" "ON_TRIP" "OFFLINE""#.split(' '))),
        ("timestamp ts", (common::NOW_MS + chance.i64(-3000..3000)).to_string()),
        ("heading", decimal(chance, -1.0, 360.0)),
        ("products product", pick(chance, r#"["standard"]|["xl","van"]|["xl", "van"]"#.split('|'))),
        ("accuracyM accuracy", decimal(chance, -1.0, 300.0)),
        ("speedMps speed", decimal(chance, -1.0, 5.0)),
        ("seats", chance.u8(1..9).to_string()),
        ("attributes", r#"["ramp"]"#.into()),
        ("battery h3Cell sequence", chance.u8(..).to_string()),
    ]
}

/// About half have an odd value or a field twice.
fn any_ping(chance: &mut Rng) -> String {
    let (after_colon, after_comma) = chance.choice([(":", ","), (": ", ", ")]).unwrap();
    let mut members = Vec::new();
    for (at, (names, value)) in fields(chance).into_iter().enumerate() {
        let times = if chance.u8(..50) == 0 { chance.u8(..3) } else { (at < 3 || chance.bool()).into() };
        for _ in 0..times {
            let value = if chance.u8(..12) == 0 { odd_value(chance) } else { value.clone() };
            members.push(format!(r#""{}"{after_colon}{value}"#, pick(chance, names.split(' '))));
        }
    }
    chance.shuffle(&mut members);
    format!("{{{}}}", members.join(after_comma))
}

#[test]
fn phones_pings_are_read_as_the_grammar_reads_them() {
    let (mut chance, mut taken) = (Rng::with_seed(1), 0);
    for _ in 0..200 {
        let pings: Vec<_> = (0..200).map(|_| any_ping(&mut chance)).collect();
        taken += pings.iter().filter(|ping| quick::ping(ping.as_bytes()).is_some()).count();
        common::check(pings.join("\n").as_bytes());
    }
    assert!((15_000..30_000).contains(&taken), "{taken} of 40,000: the pings are too odd or too plain");
}

const LOCATED: [(&str, &str); 13] = [
    ("driverId", r#""d1""#),
    ("latitude", "40.758"),
    ("longitude", "-73.98551234567891"),
    ("status", r#""ON_TRIP""#),
    ("timestamp", "1798217540000"),
    ("heading", "90.0"),
    ("products", r#"["standard","xl"]"#),
    ("seats", "6"),
    ("attributes", r#"["ramp"]"#),
    ("h3Cell", "617733123873701887"),
    ("h3Key", r#""617733123873701887""#),
    ("sequence", "3"),
    ("clockOffsetMs", "-4000"),
];

fn object<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let members: Vec<_> = members.map(|(name, value)| format!(r#""{name}":{value}"#)).collect();
    format!("{{{}}}", members.join(",")).into()
}

#[test]
fn the_gates_records_are_read_as_the_parser_reads_them() {
    for subset in 0..1 << LOCATED.len() {
        let kept = LOCATED.into_iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1);
        common::check_shortcuts(&object(kept.map(|(_, member)| member)));
    }
    for (changed, _) in LOCATED {
        for odd in NUMBERS.split(' ').chain(OTHERS.lines()) {
            let members = LOCATED.map(|(name, value)| (name, if name == changed { odd } else { value }));
            common::check_shortcuts(&object(members.into_iter()));
        }
    }
}

#[test]
fn any_change_of_one_byte_is_read_as_the_grammar_reads_it() {
    let whole = object(LOCATED.into_iter());
    assert!(quick::located(&whole).is_some() && quick::ping(&whole).is_some());
    for at in 0..whole.len() {
        let (before, after) = whole.split_at(at);
        common::check_shortcuts(before);
        common::check_shortcuts(&[before, &after[1..]].concat());
        for byte in 0..=u8::MAX {
            common::check_shortcuts(&[before, &[byte], &after[1..]].concat());
            common::check_shortcuts(&[before, &after[..1], &[byte], &after[1..]].concat());
        }
    }
}

#[test]
fn the_usual_spellings_take_the_shortcut_up_to_the_limit_on_size() {
    let short = r#"{"driverId": "d1", "lat": 40.758, "lon": -73.9855}"#;
    let canonical = object(LOCATED.into_iter().take(7));
    assert!(quick::ping(short.as_bytes()).is_some() && quick::ping(&canonical).is_some());
    let padded = |length: usize| short.replacen(' ', &" ".repeat(length + 1 - short.len()), 1);
    assert!(quick::ping(padded(MAX_VALUE_BYTES).as_bytes()).is_some());
    assert!(quick::ping(padded(MAX_VALUE_BYTES + 1).as_bytes()).is_none());
}
