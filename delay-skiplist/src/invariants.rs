//! What must hold between any two calls.

use delay_core::conformance::check_random_operations;
use delay_core::slots::SlotId;

use crate::SkipList;
use crate::lanes::{Lanes, NONE, NodeId};

fn check(list: &SkipList<u64>) {
    let lanes = &list.lanes;
    if lanes.top == NONE {
        return assert!(lanes.slots.is_empty() && lanes.nodes.is_empty());
    }
    assert_eq!(lanes.links(lanes.top).above, NONE);
    assert!(
        lanes.height == 0 || lanes.node(lanes.top).len() > 1,
        "the top lane is needless"
    );
    assert_eq!(
        check_node(lanes, lanes.height, lanes.top, 0, u64::MAX) as usize,
        lanes.slots.len()
    );

    let mut lane = vec![lanes.top];
    for _ in 0..lanes.height {
        lane = lane
            .iter()
            .flat_map(|&id| lanes.node(id).targets())
            .copied()
            .collect();
        for (index, &id) in lane.iter().enumerate() {
            let neighbours =
                [index.wrapping_sub(1), index + 1].map(|at| lane.get(at).copied().unwrap_or(NONE));
            assert_eq!([lanes.links(id).previous, lanes.links(id).next], neighbours);
        }
    }
    assert_eq!((lanes.first, lanes.last), (lane[0], lane[lane.len() - 1]));
}

/// Checks that a node's deadlines lie in `low..=high`, and returns how many there are.
fn check_node(lanes: &Lanes<u64>, lane: usize, id: NodeId, low: u64, high: u64) -> u32 {
    let node = lanes.node(id);
    let keys = node.keys();
    assert!(keys.is_sorted() && (!keys.is_empty() || id == lanes.top));
    let mut timers = 0;
    for (index, (&key, &target)) in keys.iter().zip(node.targets()).enumerate() {
        assert_eq!(node.index_of(target), index);
        assert_eq!(
            node.count_through(key),
            keys.partition_point(|&other| other <= key)
        );
        if lane == 0 {
            assert!((low..=high).contains(&key));
            assert_eq!(*lanes.slots.meta(SlotId::from_bits(target)), id);
            timers += 1;
        } else {
            assert!(if index == 0 {
                key == 0
            } else {
                (low..=high).contains(&key)
            });
            assert_eq!(lanes.links(target).above, id);
            timers += check_node(
                lanes,
                lane - 1,
                target,
                low.max(key),
                keys.get(index + 1).copied().unwrap_or(high),
            );
        }
    }
    assert_eq!(lanes.links(id).timers, timers);
    timers
}

#[test]
fn invariants_hold_after_every_step() {
    check_random_operations(SkipList::new, check);
}
