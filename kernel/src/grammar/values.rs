//! Reads numbers, ids and products. Each error completes a sentence that begins with the field's name.

use std::borrow::Cow;

use jiter::JsonValue;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::Checked;

pub const MAX_ID_CHARACTERS: usize = 128;
pub const MAX_PRODUCTS: usize = 16;
const SHOWN_CHARACTERS: usize = 28;
const SHOWN_ITEMS: usize = 6;

pub fn refusal(expected: &str, value: &JsonValue) -> String {
    format!("must be {expected}, not {}", shown(value))
}

/// A short form of the value, as the readers of requests and actions print it.
pub fn shown(value: &JsonValue) -> String {
    match value {
        JsonValue::Array(items) => {
            let mut parts: Vec<_> = items.iter().take(SHOWN_ITEMS).map(shown_flat).collect();
            if items.len() > SHOWN_ITEMS {
                parts.push("...".into());
            }
            format!("[{}]", parts.join(", "))
        }
        _ => shown_flat(value),
    }
}

fn shown_flat(value: &JsonValue) -> String {
    match value {
        JsonValue::Null => "None".into(),
        JsonValue::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        JsonValue::Int(number) => number.to_string(),
        JsonValue::BigInt(number) => shortened(&number.to_string()),
        JsonValue::Float(number) => format!("{number:?}").to_lowercase(),
        JsonValue::Str(text) => format!("'{}'", shortened(text).escape_debug()),
        JsonValue::Array(items) => if items.is_empty() { "[]" } else { "[...]" }.into(),
        JsonValue::Object(items) => if items.is_empty() { "{}" } else { "{...}" }.into(),
    }
}

fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= SHOWN_CHARACTERS {
        return text.into();
    }
    let head: String = text.chars().take(12).collect();
    let tail: String = text.chars().skip(length - 13).collect();
    format!("{head}...{tail}")
}

/// Without white space at its ends. The four ASCII separators count as white space.
pub fn stripped(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c))
}

/// A number, given as one or as text. It may be NaN or infinite.
pub fn float(value: &JsonValue) -> Option<f64> {
    match value {
        JsonValue::Float(number) => Some(*number),
        JsonValue::Int(number) => Some(*number as f64),
        JsonValue::BigInt(number) => number.to_string().parse().ok(),
        JsonValue::Str(text) => text.parse().ok().or_else(|| plain_digits(text.trim())?.parse().ok()),
        _ => None,
    }
}

/// Replaces the digits of other scripts with ASCII digits, and removes underscores between digits.
fn plain_digits(text: &str) -> Option<String> {
    let plain: Vec<char> = text.chars().map(|c| ascii_digit(c).unwrap_or(c)).collect();
    let is_digit = |at: usize| plain.get(at).is_some_and(char::is_ascii_digit);
    let grouped =
        (0..plain.len()).all(|at| plain[at] != '_' || at > 0 && is_digit(at - 1) && is_digit(at + 1));
    grouped.then(|| plain.iter().filter(|&&c| c != '_').collect())
}

/// Unicode lays out each script's digits in a run of ten, from zero.
fn ascii_digit(c: char) -> Option<char> {
    let is_digit = |c: &char| c.general_category() == GeneralCategory::DecimalNumber;
    let run = ('\0'..=c).rev().take_while(is_digit).count();
    char::from_digit(run.checked_sub(1)? as u32 % 10, 10)
}

pub fn number(value: &JsonValue) -> Checked<f64> {
    float(value).filter(|number| number.is_finite()).ok_or_else(|| refusal("a finite number", value))
}

pub fn within(limit: f64, value: &JsonValue) -> Checked<f64> {
    match number(value)? {
        number if number.abs() <= limit => Ok(number),
        _ => Err(refusal(&format!("from -{limit} to {limit}"), value)),
    }
}

pub fn identifier<'a>(value: &JsonValue<'a>) -> Checked<Cow<'a, str>> {
    let text = match value {
        JsonValue::Str(text) => text.clone(),
        JsonValue::Int(number) => number.to_string().into(),
        JsonValue::BigInt(number) => number.to_string().into(),
        _ => return Err(refusal("text or an integer", value)),
    };
    check_identifier(&text)?;
    Ok(text)
}

fn check_identifier(text: &str) -> Checked<()> {
    if text.trim_start().is_empty() {
        Err("is empty".into())
    } else if text.len() > MAX_ID_CHARACTERS && text.chars().count() > MAX_ID_CHARACTERS {
        Err(format!("is over {MAX_ID_CHARACTERS} characters"))
    } else {
        Ok(())
    }
}

/// A product's name in lower case, the same however a keyboard composed its letters.
pub fn product<'a>(value: &JsonValue<'a>) -> Checked<Cow<'a, str>> {
    let given = identifier(value)?;
    if is_tidy_name(given.as_bytes()) {
        return Ok(given);
    }
    let name = stripped(&given.nfkc().collect::<String>()).to_lowercase();
    // Normalising can make it longer.
    check_identifier(&name)?;
    Ok(name.into())
}

/// Whether `product` is sure to leave the name as it is.
pub(super) fn is_tidy_name(name: &[u8]) -> bool {
    name.iter().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase())
}

pub fn products<'a>(value: &JsonValue<'a>) -> Checked<Vec<Cow<'a, str>>> {
    names(MAX_PRODUCTS, value)
}

/// One name or a list of them, each spelled as a product is.
pub fn names<'a>(most: usize, value: &JsonValue<'a>) -> Checked<Vec<Cow<'a, str>>> {
    match value {
        JsonValue::Str(text) if text.contains([',', ';', '|', '[']) => {
            Err(refusal(r#"a list, such as ["standard", "xl"]"#, value))
        }
        JsonValue::Array(listed) if listed.len() > most => Err(format!("lists over {most} products")),
        JsonValue::Array(listed) => listed.iter().map(product).collect(),
        _ => Ok(vec![product(value)?]),
    }
}
