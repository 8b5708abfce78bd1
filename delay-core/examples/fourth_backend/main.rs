//! A backend of your own, tested with one line.
//!
//! `cargo test -p delay-core --features conformance --example fourth_backend`

mod tree;

use delay_core::{DelayScheduler, Time};
use tree::Tree;

delay_core::conformance_tests!(Tree::new());

fn main() {
    let mut timers = Tree::new();
    timers.schedule(Time::from_nanos(20), "second");
    timers.schedule(Time::from_nanos(10), "first");
    for due in timers.drain() {
        println!("{} at {} ns", due.item, due.deadline.as_nanos());
    }
}
