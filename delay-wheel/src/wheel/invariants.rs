//! What must hold between any two calls.

use delay_core::conformance::check_random_operations;

use super::{READY, Wheel, is_current};

fn check(wheel: &Wheel<u64>) {
    wheel.levels.check();
    wheel.ready.check(|entry| is_current(&wheel.slots, entry));

    let mut found = 0;
    for (bucket, place, id) in wheel.levels.iter() {
        let timer = *wheel.slots.meta(id);
        assert!(timer.place == place && timer.deadline >= wheel.levels.bound_of(bucket));
        found += 1;
    }
    for entry in wheel
        .ready
        .iter()
        .filter(|entry| is_current(&wheel.slots, entry))
    {
        let timer = *wheel.slots.meta(entry.id);
        assert!(timer.place == READY && timer.deadline == entry.deadline);
        found += 1;
    }
    assert_eq!(found, wheel.slots.len());
}

#[test]
fn invariants_hold_after_every_step() {
    check_random_operations(Wheel::new, check);
}
