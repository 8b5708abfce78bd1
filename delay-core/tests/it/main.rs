//! Tests of the drivers. The same files are compiled once for each backend, through its own crate.
#![cfg(not(loom))]
#![allow(clippy::duplicate_mod)]

mod allocations;
mod support;

#[path = "."]
mod heap {
    use delay_heap as backend;
    mod drivers;
}

#[path = "."]
mod skiplist {
    use delay_skiplist as backend;
    mod drivers;
}

#[path = "."]
mod wheel {
    use delay_wheel as backend;
    mod drivers;
}

#[test]
fn each_backend_has_one_global_executor() {
    let (heap, wheel) = (
        delay_heap::Executor::global(),
        delay_wheel::Executor::global(),
    );
    assert!(std::ptr::eq(heap, delay_heap::Executor::global()));
    assert!(std::ptr::eq(wheel, delay_wheel::Executor::global()));
    assert_eq!(
        wheel
            .schedule_with_result(support::NOW, || 7)
            .unwrap()
            .wait(),
        Ok(7)
    );
    assert_eq!(heap.stats().activations, 0);
}
