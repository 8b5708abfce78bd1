//! The shared suites, run on this backend.

use delay_heap::Heap;

delay_core::conformance_tests!(Heap::new());
delay_core::memory_tests!(Heap::new());
