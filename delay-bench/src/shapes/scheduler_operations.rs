//! The rest of a scheduler's interface: lookups, bulk changes and ordered access.

use std::collections::BTreeMap;

use delay_core::{DelayScheduler, Handle, Time};
use delay_heap::Heap;
use delay_skiplist::SkipList;
use delay_wheel::Wheel;
use fastrand::Rng;

use super::operation::{Attempt, Operation, Timed, timed};
use crate::timers::script::Nanos;
use crate::timers::subjects::{BTree, Backend, Setup, Subject, Tombstones, nexus};
use crate::timers::workloads::{MILLISECOND, SECOND};

const LONGEST_DELAY: Nanos = 10 * SECOND;

/// Ordered queries per run. `BTreeMap` answers some of them by counting, so there are few.
const QUERIES: usize = 100;

type Tree = BTreeMap<(Nanos, u64), u64>;

pub(super) fn all() -> Vec<Operation> {
    /// A generic function, on the three backends.
    macro_rules! on_each {
        ($run:ident) => {
            [
                Attempt::ours("wheel", $run::<Wheel<u64>>),
                Attempt::ours("heap", $run::<Heap<u64>>),
                Attempt::ours("skiplist", $run::<SkipList<u64>>),
            ]
        };
    }
    let everywhere = |name, ours: [Attempt; 3], tree| {
        Operation::new(
            name,
            ours.into_iter().chain([Attempt::peer("BTreeMap", tree)]),
        )
    };
    let ordered = |name, ours, tree| {
        Operation::new(
            name,
            [
                Attempt::ours("skiplist", ours),
                Attempt::peer("BTreeMap", tree),
            ],
        )
    };
    vec![
        everywhere("get", on_each!(get), |size| {
            on_tree(size, |tree, at| at.iter().map(|at| tree[at]).sum())
        }),
        everywhere("get-mut", on_each!(get_mut), |size| {
            on_tree(size, |tree, at| {
                at.iter()
                    .filter_map(|at| tree.get_mut(at).map(increment))
                    .sum()
            })
        }),
        everywhere("deadline", on_each!(deadline), |size| {
            on_tree(size, |tree, at| {
                at.iter()
                    .filter(|at| tree.contains_key(at))
                    .map(|at| at.0)
                    .sum()
            })
        }),
        everywhere("iter", on_each!(iter), |size| {
            on_tree(size, |tree, _| tree.values().sum())
        }),
        everywhere("retain", on_each!(retain), |size| {
            on_tree(size, |tree, _| {
                tree.retain(|_, item| *item % 2 == 0);
                tree.len() as u64
            })
        }),
        everywhere("drain", on_each!(drain), |size| {
            on_tree(size, |tree, _| std::mem::take(tree).into_values().sum())
        }),
        everywhere("clear", on_each!(clear), |size| {
            on_tree(size, |tree, _| {
                tree.clear();
                tree.len() as u64
            })
        }),
        Operation::new("shrink", on_each!(shrink)),
        ordered(
            "range",
            |size| {
                query_list(size, |list, _, time| {
                    list.range(time..).take(16).map(|(.., item)| item).sum()
                })
            },
            |size| {
                query_tree(size, |tree, (time, _)| {
                    tree.range((time, 0)..).take(16).map(|(_, item)| item).sum()
                })
            },
        ),
        ordered(
            "count-before",
            |size| query_list(size, |list, _, time| list.count_before(time) as u64),
            |size| {
                query_tree(size, |tree, (time, _)| {
                    tree.range(..(time, 0)).count() as u64
                })
            },
        ),
        ordered(
            "rank",
            |size| {
                query_list(size, |list, handle, _| {
                    list.rank(handle).unwrap_or_default() as u64
                })
            },
            |size| query_tree(size, |tree, at| tree.range(..at).count() as u64),
        ),
        Operation {
            largest: 100_000,
            ..Operation::new(
                "many-small",
                [
                    Attempt::ours("wheel", many_small::<Backend<Wheel<u64>>>),
                    Attempt::ours("heap", many_small::<Backend<Heap<u64>>>),
                    Attempt::ours("skiplist", many_small::<Backend<SkipList<u64>>>),
                    Attempt::peer("nexus-timer", many_small::<nexus::Bounded<u64>>),
                    Attempt::peer("BinaryHeap", many_small::<Tombstones<u64>>),
                    Attempt::peer("BTreeMap", many_small::<BTree<u64>>),
                ],
            )
        },
    ]
}

trait Scheduler: DelayScheduler<Item = u64> + Default {}
impl<S: DelayScheduler<Item = u64> + Default> Scheduler for S {}

/// Adds the same timers to any subject. Returns their handles, in the same random order.
fn fill<H>(size: usize, mut schedule: impl FnMut(Nanos, u64) -> H) -> Vec<H> {
    let mut rng = Rng::with_seed(size as u64);
    let mut handles: Vec<H> = (0..size as u64)
        .map(|item| schedule(rng.u64(..LONGEST_DELAY), item))
        .collect();
    rng.shuffle(&mut handles);
    handles
}

fn filled<S: Scheduler>(size: usize) -> (S, Vec<Handle>) {
    let mut scheduler = S::default();
    let handles = fill(size, |deadline, item| {
        scheduler.schedule(Time::from_nanos(deadline), item)
    });
    (scheduler, handles)
}

fn filled_tree(size: usize) -> (Tree, Vec<(Nanos, u64)>) {
    let mut tree = Tree::new();
    let positions = fill(size, |deadline, item| {
        tree.insert((deadline, item), item);
        (deadline, item)
    });
    (tree, positions)
}

fn on<S: Scheduler>(size: usize, work: impl FnOnce(&mut S, &[Handle]) -> u64) -> Timed {
    let (mut scheduler, handles) = filled(size);
    timed(size, || work(&mut scheduler, &handles))
}

fn on_tree(size: usize, work: impl FnOnce(&mut Tree, &[(Nanos, u64)]) -> u64) -> Timed {
    let (mut tree, positions) = filled_tree(size);
    timed(size, || work(&mut tree, &positions))
}

fn query_list(size: usize, query: impl Fn(&SkipList<u64>, Handle, Time) -> u64) -> Timed {
    let (list, handles) = filled::<SkipList<u64>>(size);
    let timers = handles
        .iter()
        .take(QUERIES)
        .filter_map(|&handle| Some((handle, list.deadline(handle)?)));
    let timers: Vec<_> = timers.collect();
    timed(timers.len(), || {
        timers
            .iter()
            .map(|&(handle, time)| query(&list, handle, time))
            .sum()
    })
}

fn query_tree(size: usize, query: impl Fn(&Tree, (Nanos, u64)) -> u64) -> Timed {
    let (tree, mut positions) = filled_tree(size);
    positions.truncate(QUERIES);
    timed(positions.len(), || {
        positions
            .iter()
            .map(|&position| query(&tree, position))
            .sum()
    })
}

fn increment(item: &mut u64) -> u64 {
    *item += 1;
    *item
}

fn get<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, handles| {
        handles
            .iter()
            .filter_map(|&handle| timers.get(handle))
            .sum()
    })
}

fn get_mut<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, handles| {
        handles
            .iter()
            .filter_map(|&handle| timers.get_mut(handle).map(increment))
            .sum()
    })
}

fn deadline<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, handles| {
        handles
            .iter()
            .filter_map(|&handle| timers.deadline(handle))
            .map(Time::as_nanos)
            .sum()
    })
}

fn iter<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, _| timers.iter().map(|(.., item)| item).sum())
}

fn retain<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, _| {
        timers.retain(|_, _, item| *item % 2 == 0);
        timers.len() as u64
    })
}

fn drain<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, _| timers.drain().map(|due| due.item).sum())
}

fn clear<S: Scheduler>(size: usize) -> Timed {
    on::<S>(size, |timers, _| {
        timers.clear();
        timers.len() as u64
    })
}

/// After all but the oldest tenth have been cancelled.
fn shrink<S: Scheduler>(size: usize) -> Timed {
    let (mut timers, _) = filled::<S>(size);
    timers.retain(|_, _, item| *item < size as u64 / 10);
    timed(size, || {
        timers.shrink_to_fit();
        timers.len() as u64
    })
}

/// `count` schedulers, such as one per connection, each made, given four timers, drained and dropped.
fn many_small<S: Subject<Item = u64>>(count: usize) -> Timed {
    const TIMERS: u64 = 4;
    timed(count * TIMERS as usize, || {
        let setup = Setup {
            capacity: Some(TIMERS as usize),
            longest_delay: LONGEST_DELAY,
        };
        let mut schedulers: Vec<S> = (0..count).map(|_| S::new(setup)).collect();
        let mut rng = Rng::with_seed(0);
        for item in 0..TIMERS {
            for scheduler in &mut schedulers {
                scheduler.schedule_and_forget(rng.u64(MILLISECOND..LONGEST_DELAY), item);
            }
        }
        let drain = |mut scheduler: S| std::iter::from_fn(move || scheduler.pop_due(LONGEST_DELAY));
        schedulers.into_iter().flat_map(drain).sum()
    })
}
