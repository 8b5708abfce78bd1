//! The harness for everything that holds timers in simulated time.
//!
//! A [workload](workloads) or a trace is first written down as a [script], together with
//! what a correct scheduler delivers. Every [subject](subjects) then [replays](replay) that same
//! script, so random numbers cost nothing while the clock runs and every run is checked.

pub mod cell;
pub mod gap;
pub mod grid;
pub mod replay;
pub mod script;
pub mod subjects;
pub mod workloads;
