//! Random files for the trace reader.

use delay_bench::timers::script::Call;
use delay_bench::trace::read;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ROWS: &str =
    r#"((0|[0-9]{1,21}),(schedule|cancel),[ab"é],(0|[0-9]{0,21})\r?\n|[,;"\t\n]){0,5}"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_file_is_refused_or_accounts_for_every_timer(rows in ROWS) {
        if let Ok(script) = read(format!("at_us,op,key,delay_us\n{rows}").as_bytes()) {
            let set = script.calls.iter().filter(|call| matches!(call, Call::Set(..))).count();
            let counts = script.expected.counts;
            prop_assert_eq!(counts.fired + counts.cancelled + counts.rescheduled, set as u64);
        }
    }
}
