//! Messages as JSON Lines, in and out.

pub mod read;
pub mod write;
