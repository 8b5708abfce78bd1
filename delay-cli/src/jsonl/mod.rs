//! Messages as JSON Lines, in and out.

#[cfg(test)]
mod fuzz;
pub mod read;
pub mod write;
