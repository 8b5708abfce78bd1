//! The shared suites, run on this backend.

mod ordered_access;

use delay_skiplist::SkipList;

delay_core::conformance_tests!(SkipList::new());
delay_core::memory_tests!(SkipList::new());
