//! The shared suites, run on this backend.

use delay_wheel::Wheel;

delay_core::conformance_tests!(Wheel::new());
delay_core::memory_tests!(Wheel::new());
