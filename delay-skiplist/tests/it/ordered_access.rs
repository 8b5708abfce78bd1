//! Range, rank and count, against a sorted vector.

use std::ops::{Bound, RangeBounds};

use delay_skiplist::{DelayScheduler, Handle, SkipList, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Few enough values for many ties, and both extremes.
fn time() -> impl Strategy<Value = Time> {
    prop_oneof![20 => 0..300_u64, 1 => u64::MAX - 1..].prop_map(Time::from_nanos)
}

fn bound() -> impl Strategy<Value = Bound<Time>> {
    prop_oneof![
        time().prop_map(Bound::Included),
        time().prop_map(Bound::Excluded),
        Just(Bound::Unbounded)
    ]
}

/// Schedules every deadline, then cancels those marked.
fn build(timers: &[(Time, bool)]) -> (SkipList<usize>, Vec<(Handle, Time, usize)>) {
    let mut list = SkipList::new();
    let mut sorted: Vec<_> = timers
        .iter()
        .zip(0..)
        .map(|(&(at, _), item)| (list.schedule(at, item), at, item))
        .collect();
    sorted.retain(|&(handle, _, item)| !timers[item].1 || list.cancel(handle).is_none());
    sorted.sort_by_key(|&(_, deadline, _)| deadline);
    (list, sorted)
}

fn owned((handle, deadline, &item): (Handle, Time, &usize)) -> (Handle, Time, usize) {
    (handle, deadline, item)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_range_is_a_slice_of_the_delivery_order(timers in vec((time(), any::<bool>()), 0..2500), start in bound(), end in bound()) {
        let (list, mut sorted) = build(&timers);
        sorted.retain(|(_, deadline, _)| (start, end).contains(deadline));
        let range = || list.range((start, end));
        prop_assert_eq!(range().len(), sorted.len());
        prop_assert!(range().map(owned).eq(sorted.iter().copied()));
        prop_assert_eq!(range().map(|(.., item)| item).sum::<usize>(), sorted.iter().map(|timer| timer.2).sum());
        prop_assert!(range().rev().map(owned).eq(sorted.iter().rev().copied()));
        prop_assert!(range().step_by(37).map(owned).eq(sorted.iter().step_by(37).copied()));
    }

    #[test]
    fn ranks_and_counts_match_the_delivery_order(timers in vec((time(), any::<bool>()), 0..2500)) {
        let (list, sorted) = build(&timers);
        for (rank, &(handle, deadline, item)) in sorted.iter().enumerate() {
            prop_assert_eq!(list.rank(handle), Some(rank));
            prop_assert_eq!(list.nth(rank), Some((handle, deadline, &item)));
            prop_assert_eq!(list.count_before(deadline), sorted.partition_point(|other| other.1 < deadline));
        }
        prop_assert_eq!(list.nth(sorted.len()), None);
    }
}

#[test]
fn an_empty_list_has_no_ranks() {
    let mut list = SkipList::new();
    assert_eq!(
        (list.range(..).next(), list.count_before(Time::MAX)),
        (None, 0)
    );
    let handle = list.schedule(Time::ZERO, 1);
    list.cancel(handle);
    assert_eq!(
        (list.rank(handle), list.nth(0), list.count_before(Time::MAX)),
        (None, None, 0)
    );
}
