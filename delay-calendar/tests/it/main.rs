//! Tests of the public interface.

mod against_search;
mod fuzz;
mod quiet;
mod recurrence;
mod text;

use delay_calendar::Timestamp;
use proptest::test_runner::{Config, RngSeed};

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` asks for others.
fn seeded(cases: u32) -> Config {
    let mut config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
