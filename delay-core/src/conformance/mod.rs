//! The tests that every [`DelayScheduler`] must pass, by topic.
//!
//! [`conformance_tests!`](crate::conformance_tests) makes a `#[test]` of each case.
//! [`memory_tests!`](crate::memory_tests) adds those that count allocations, and
//! [`check_random_operations`] runs a backend's own invariant checker after every step.
//!
//! Each case takes a function that makes an empty scheduler, and panics if a rule is broken.

use crate::{DelayScheduler, Time};

/// Defines a topic's cases, and a macro `$list` that names them, so that none can be left out.
macro_rules! cases {
    ($list:ident in $topic:ident; $($(#[$doc:meta])* fn $name:ident($new:ident -> $item:ty) $body:block)*) => {
        $($(#[$doc])* pub fn $name<S: $crate::DelayScheduler<Item = $item>>($new: fn() -> S) $body)*

        #[doc(hidden)]
        #[macro_export]
        macro_rules! $list {
            ($each:path, $scheduler:expr) => {
                $each! { $topic [$($name)*] $scheduler }
            };
        }
    };
}

pub mod access;
pub mod drops;
pub mod exact;
pub mod handles;
pub mod horizon;
pub mod memory;
mod model;
pub mod order;
pub mod random;
pub mod wakeup;

pub use model::check_random_operations;

/// Makes one `#[test]` for each case of the [conformance suite](crate::conformance).
///
/// The expression makes an empty scheduler. It is evaluated afresh for each case, with that case's
/// item type.
///
/// ```text
/// delay_core::conformance_tests!(MyScheduler::new());
/// ```
#[macro_export]
macro_rules! conformance_tests {
    ($scheduler:expr $(,)?) => {
        $crate::__each_topic!($crate::__topic_tests, $scheduler);
    };
}

/// Makes one `#[test]` for each of the [cases that count allocations](crate::conformance::memory).
///
/// It sets the test binary's global allocator, so call it once in a binary.
#[macro_export]
macro_rules! memory_tests {
    ($scheduler:expr $(,)?) => {
        #[global_allocator]
        static COUNTING_ALLOCATOR: $crate::conformance::memory::CountingAllocator =
            $crate::conformance::memory::CountingAllocator;

        $crate::__memory_cases!($crate::__topic_tests, $scheduler);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __each_topic {
    ($each:path, $scheduler:expr) => {
        $crate::__exact_cases!($each, $scheduler);
        $crate::__order_cases!($each, $scheduler);
        $crate::__horizon_cases!($each, $scheduler);
        $crate::__handles_cases!($each, $scheduler);
        $crate::__wakeup_cases!($each, $scheduler);
        $crate::__drops_cases!($each, $scheduler);
        $crate::__access_cases!($each, $scheduler);
        $crate::__random_cases!($each, $scheduler);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __topic_tests {
    ($topic:ident [$($name:ident)*] $scheduler:expr) => {
        $(#[test]
        fn $name() {
            $crate::conformance::$topic::$name(|| $scheduler);
        })*
    };
}

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000 * MILLISECOND;
const DAY: u64 = 86_400 * SECOND;

/// Clock readings to start from: both extremes, a boundary, and a Unix time. Each leaves a year ahead.
const ORIGINS: [u64; 5] = [
    0,
    (1 << 36) - 1,
    1_800_000_000 * SECOND,
    (1 << 63) - 7,
    u64::MAX - 365 * DAY,
];

fn at(nanos: u64) -> Time {
    Time::from_nanos(nanos)
}

/// Runs a case from every origin, both alone and beside a crowd that is never due, since a backend
/// may treat few items differently from many.
fn from_each_origin<S: DelayScheduler<Item = u64>>(new: fn() -> S, case: impl Fn(&mut S, u64)) {
    for origin in ORIGINS {
        for crowd in [0, 300] {
            let mut scheduler = new();
            assert_eq!(
                scheduler.pop_due(at(origin)),
                None,
                "a new scheduler is empty"
            );
            for _ in 0..crowd {
                scheduler.schedule(Time::MAX, u64::MAX);
            }
            case(&mut scheduler, origin);
        }
    }
}

/// Removes everything that is due.
fn due_items<S: DelayScheduler>(scheduler: &mut S, now: u64) -> Vec<S::Item> {
    std::iter::from_fn(|| scheduler.pop_due(at(now)))
        .map(|due| due.item)
        .collect()
}
