//! The work that Hexhail does for each ping and each candidate. The kernel does no I/O and reads no clock.

pub mod batches;
pub mod boundaries;
pub mod geo;
pub mod grammar;
pub mod index;
pub mod insertion;
pub mod places;
pub mod rings;
pub mod route;
pub mod search;
pub mod supply;
pub mod track;
pub mod waitlist;

#[cfg(feature = "python")]
mod python;
