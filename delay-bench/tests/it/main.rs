//! Tests of the harness. None of them judges a time.

mod command;
mod fuzz;
mod harness;
mod trace;
