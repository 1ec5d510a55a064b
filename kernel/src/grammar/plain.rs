//! Reads plain JSON: ASCII text with no escapes, and numbers with no exponent.
//!
//! None means that the JSON is not plain at this place. It may still be valid.

/// A whole number of this many digits is exact as a double, and so is a power of ten with this many zeros.
/// Dividing one by the other rounds correctly.
pub const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// Any number of this many digits fits an `i64`.
const INTEGER_DIGITS: usize = 18;

/// Whether each byte stands for itself in a string.
const IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        table[byte as usize] = byte != b'"' && byte != b'\\';
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub rest: &'a [u8],
}

impl<'a> Plain<'a> {
    /// Passes over the text, if it comes next.
    #[inline(always)]
    pub fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.take(text).then_some(())
    }

    /// The value after the text, or `Some(None)` if the text does not come next.
    #[inline(always)]
    pub fn after<T>(&mut self, text: &str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.take(text) { read(self).map(Some) } else { Some(None) }
    }

    #[inline(always)]
    pub fn skip_spaces(&mut self) {
        while let [b' ', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    /// What has been read since an earlier copy of this reader.
    #[inline(always)]
    pub fn since(&self, start: Self) -> &'a [u8] {
        &start.rest[..start.rest.len() - self.rest.len()]
    }

    /// A string, without its quotes.
    #[inline(always)]
    pub fn text(&mut self) -> Option<&'a [u8]> {
        self.expect("\"")?;
        let (text, rest) = self.rest.split_at(self.rest.iter().position(|&byte| !IS_PLAIN[byte as usize])?);
        self.rest = rest;
        self.expect("\"").map(|()| text)
    }

    /// A list of strings that all pass the test. Gives how many there are.
    #[inline(always)]
    pub fn texts(&mut self, is_good: impl Fn(&[u8]) -> bool) -> Option<usize> {
        self.expect("[")?;
        let mut count = 0;
        while !self.take("]") {
            if count > 0 {
                self.expect(",")?;
                self.skip_spaces();
            }
            self.text().filter(|text| is_good(text))?;
            count += 1;
        }
        Some(count)
    }

    /// A whole number that is not negative.
    #[inline(always)]
    pub fn natural(&mut self) -> Option<i64> {
        let has_leading_zero = self.rest.starts_with(b"0");
        let (number, digits) = self.digits(0);
        (digits == 1 || (2..=INTEGER_DIGITS).contains(&digits) && !has_leading_zero).then_some(number)
    }

    #[inline(always)]
    pub fn integer(&mut self) -> Option<i64> {
        let sign = if self.take("-") { -1 } else { 1 };
        Some(sign * self.natural()?)
    }

    /// Any number but a negative zero, whose sign depends on how it is spelled.
    #[inline(always)]
    pub fn number(&mut self) -> Option<f64> {
        let start = *self;
        let is_negative = self.take("-");
        let unsigned = *self;
        let whole = self.natural()?;
        let whole_digits = self.since(unsigned).len();
        let (scaled, decimals) = if self.take(".") {
            Some(self.digits(whole)).filter(|&(_, count)| count > 0)?
        } else {
            (whole, 0)
        };
        if whole_digits + decimals > EXACT_DIGITS {
            return str::from_utf8(self.since(start)).ok()?.parse().ok();
        }
        let size = scaled as f64 / POWERS_OF_TEN[decimals];
        if is_negative { (scaled > 0).then_some(-size) } else { Some(size) }
    }

    /// Appends digits to a number, which may overflow. Gives the number, and how many digits were read.
    #[inline(always)]
    fn digits(&mut self, mut number: i64) -> (i64, usize) {
        let before = self.rest.len();
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            (number, self.rest) = (number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), rest);
        }
        (number, before - self.rest.len())
    }
}
