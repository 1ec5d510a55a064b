//! The spellings of a ping that are understood, and the reasons given for the rest.

mod fields;
pub mod located;
mod offsets;
pub mod ping;
mod plain;
pub mod quick;
pub mod times;
pub mod values;

/// The error is a reason for the sender to read.
pub type Checked<T> = Result<T, String>;
