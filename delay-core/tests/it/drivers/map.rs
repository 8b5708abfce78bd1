use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use super::backend::{DelayMap, Scheduled, Time};
use crate::support::*;

fn at(seconds: u64) -> Time {
    Time::ZERO + secs(seconds)
}

#[test]
fn a_refreshed_timeout_fires_once_after_the_last_refresh() {
    let mut map = DelayMap::new();
    map.schedule("kept", at(0), secs(5), 1);
    map.schedule("cancelled", at(0), secs(5), 2);
    for second in 1..=5 {
        assert!(map.refresh("kept", at(second)) && map.refresh("cancelled", at(second)));
        assert_eq!(map.pop_due(at(second)), None);
    }
    assert_eq!(map.cancel("cancelled"), Some(2));
    assert_eq!(map.pop_due(at(10) - Duration::from_nanos(1)), None);
    assert_eq!(map.pop_due(at(10)), Some(("kept", 1)));
    assert_eq!(map.pop_due(Time::MAX), None);
    assert!(!map.refresh("kept", at(10)));
    assert_eq!(map.next_wakeup(), None);
}

#[test]
fn owned_keys_are_found_by_borrowed_ones() {
    let mut map = DelayMap::new();
    map.schedule("订单 7".to_owned(), at(0), secs(5), 1);
    *map.get_mut("订单 7").unwrap() += 1;
    assert!(map.reschedule("订单 7", at(2)));
    assert_eq!(
        (map.get("订单 7"), map.deadline("订单 7")),
        (Some(&2), Some(at(2)))
    );
    assert_eq!(map.peek(), Some((&"订单 7".to_owned(), at(2))));
    assert_eq!(map.cancel("订单 7"), Some(2));
    assert!(!map.contains_key("订单 7"));
}

#[test]
fn in_a_large_map_a_key_that_has_just_fired_is_gone_and_can_come_back() {
    let mut map = DelayMap::new();
    for key in 0..5_000 {
        map.schedule(key, at(0), secs(key), "first");
    }
    for key in 0..5_000 {
        assert_eq!(map.pop_due(at(key)), Some((key, "first")));
        assert!(!map.refresh(&key, at(key)) && map.cancel(&key).is_none());
        assert_eq!(map.schedule(key, at(key), NEVER, "second"), Scheduled::New);
    }
    assert!((0..5_000).all(|key| map.cancel(&key) == Some("second")));
}

#[test]
fn a_refresh_of_the_longest_timeout_does_not_wrap() {
    let mut map = DelayMap::new();
    map.schedule(1, at(1), NEVER, ());
    assert!(map.refresh(&1, at(2)));
    assert_eq!(map.deadline(&1), Some(Time::MAX));
}

/// Keys that share one of four hashes, and cannot be cloned.
#[derive(Debug, PartialEq, Eq)]
struct Colliding(u32);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(self.0 % 4);
    }
}

#[derive(Clone, Copy)]
struct Expected {
    deadline: Time,
    step: u32,
    timeout: Duration,
    value: u32,
}

#[test]
fn random_calls_agree_with_a_plain_model() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut map, mut model) = (DelayMap::new(), HashMap::<u32, Expected>::new());
    let mut now = Time::ZERO;
    for step in 0..20_000 {
        let (id, timeout) = (random.u32(..100), millis(random.u64(..400)));
        let key = Colliding(id);
        let fresh = Expected {
            deadline: now + timeout,
            step,
            timeout,
            value: step,
        };
        let old = model.get(&id).copied();
        match random.u32(..200) {
            0..40 => {
                let expected = old.map_or(Scheduled::New, |old| Scheduled::Replaced(old.value));
                assert_eq!(map.schedule(key, now, timeout, step), expected);
                model.insert(id, fresh);
            }
            40..80 => {
                let expected = old.map_or(Scheduled::New, |_| Scheduled::Kept(step));
                assert_eq!(map.schedule_if_absent(key, now, timeout, step), expected);
                model.entry(id).or_insert(fresh);
            }
            80..110 => {
                assert_eq!(map.refresh(&key, now), old.is_some());
                model.extend(old.map(|old| {
                    (
                        id,
                        Expected {
                            deadline: now + old.timeout,
                            step,
                            ..old
                        },
                    )
                }));
            }
            110..130 => {
                assert_eq!(map.reschedule(&key, fresh.deadline), old.is_some());
                model.extend(old.map(|old| {
                    (
                        id,
                        Expected {
                            deadline: fresh.deadline,
                            step,
                            ..old
                        },
                    )
                }));
            }
            130..145 => assert_eq!(map.cancel(&key), model.remove(&id).map(|old| old.value)),
            145 => {
                map.retain(|key, _| key.0 < id);
                model.retain(|&key, _| key < id);
            }
            146 => map.shrink_to_fit(),
            147 if id < 10 => {
                map.clear();
                model.clear();
            }
            _ => {
                now += millis(random.u64(..10));
                let first = model
                    .iter()
                    .min_by_key(|(_, timer)| (timer.deadline, timer.step));
                let due = first
                    .filter(|(_, timer)| timer.deadline <= now)
                    .map(|(&id, _)| id);
                let expected = due.map(|id| (Colliding(id), model.remove(&id).unwrap().value));
                assert_eq!(map.pop_due(now), expected);
            }
        }
        assert_eq!((map.len(), map.iter().count()), (model.len(), model.len()));
    }
}
