//! What the processes reported, and the guarantees that it must meet.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::LEASE;

/// Something that happened to a message. Times are those of [`now_ms`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// `schedule` returned.
    Scheduled {
        deadline: u64,
    },
    /// `cancel` is about to be called. Unless an answer follows, the message may rightly be gone.
    Cancelling,
    Cancelled {
        at: u64,
    },
    CancelFoundNothing,
    /// The lease started between `asked`, where that is known, and `at`.
    Delivered {
        attempt: u32,
        asked: Option<u64>,
        at: u64,
    },
    Acked {
        attempt: u32,
    },
    /// It was still in the store at the end, and was delivered then.
    Survived,
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// The events of each message, by its name.
#[derive(Default)]
pub struct History(BTreeMap<String, Vec<Event>>);

impl History {
    /// Any line that is not a report is a child's panic.
    pub fn read(&mut self, line: &str) {
        match serde_json::from_str::<(String, Event)>(line) {
            Ok((name, event)) => self.record(&name, event),
            Err(_) if line.is_empty() || line.contains("panicked at") => println!("{line}"),
            Err(_) => panic!("a child failed: {line}"),
        }
    }

    pub fn record(&mut self, name: &str, event: Event) {
        self.0.entry(name.to_owned()).or_default().push(event);
    }

    /// Of schedules, cancels, deliveries, and deliveries after a lapse.
    fn counts(&self) -> [usize; 4] {
        let count =
            |is_counted: fn(&&Event) -> bool| self.0.values().flatten().filter(is_counted).count();
        [
            count(|event| matches!(event, Event::Scheduled { .. })),
            count(|event| matches!(event, Event::Cancelled { .. })),
            count(|event| matches!(event, Event::Delivered { .. })),
            count(|event| matches!(event, Event::Delivered { attempt: 2.., .. })),
        ]
    }

    pub fn has_tested_everything(&self) -> bool {
        self.counts().iter().all(|&count| count >= 5)
    }

    pub fn summary(&self) -> String {
        let [scheduled, cancelled, delivered, again] = self.counts();
        format!(
            "{scheduled} scheduled, {cancelled} cancelled, {delivered} deliveries, {again} of them after a lapse"
        )
    }

    pub fn violations(&self) -> Vec<String> {
        let describe = |(name, events): (_, &Vec<_>)| {
            Some(format!("{name}: {}: {events:?}", violation(events)?))
        };
        self.0.iter().filter_map(describe).collect()
    }
}

fn violation(events: &[Event]) -> Option<&'static str> {
    use Event::*;

    let may_be_cancelled = events.contains(&Cancelling) && !events.contains(&CancelFoundNothing);
    let was_seen = events
        .iter()
        .any(|event| matches!(event, Delivered { .. } | Survived));
    if !was_seen && !may_be_cancelled {
        return Some("lost");
    }
    let deadline = events.iter().find_map(|event| match *event {
        Scheduled { deadline } => Some(deadline),
        _ => None,
    });
    let places = 0..events.len();
    let mut pairs = places
        .clone()
        .flat_map(|one| places.clone().map(move |other| (one, other)));
    pairs.find_map(|(one, other)| match (events[one], events[other]) {
        _ if one == other => None,
        (Scheduled { deadline }, Delivered { at, .. }) if at < deadline => Some("early"),
        // A message whose lease has lapsed can be cancelled, so an earlier delivery is no fault.
        (Cancelled { at }, Delivered { asked, .. }) if asked.max(deadline) > Some(at) => {
            Some("cancel undone")
        }
        (Cancelled { .. }, Survived) => Some("cancel undone"),
        (Acked { attempt }, Delivered { attempt: later, .. }) if later > attempt => {
            Some("ack undone")
        }
        (Acked { .. }, Survived | Acked { .. } | Cancelled { .. }) => Some("ack undone"),
        (
            Delivered { attempt, asked, .. },
            Delivered {
                attempt: later, at, ..
            },
        ) => {
            let is_leased = asked.is_some_and(|asked| at < asked + LEASE.as_millis() as u64);
            (later == attempt || later > attempt && is_leased).then_some("two live leases")
        }
        _ => None,
    })
}

#[test]
fn each_kind_of_violation_is_noticed() {
    use Event::*;

    let scheduled = Scheduled { deadline: 1000 };
    let delivered = |attempt, at| Delivered {
        attempt,
        asked: Some(at),
        at,
    };
    let cases: [(&[Event], _); 9] = [
        (
            &[
                scheduled,
                delivered(1, 1000),
                delivered(2, 1150),
                Acked { attempt: 2 },
            ],
            None,
        ),
        (&[scheduled, Cancelling], None),
        (&[scheduled], Some("lost")),
        (&[scheduled, Cancelling, CancelFoundNothing], Some("lost")),
        (&[scheduled, delivered(1, 999)], Some("early")),
        (
            &[scheduled, Cancelled { at: 900 }, delivered(1, 1000)],
            Some("cancel undone"),
        ),
        (
            &[
                scheduled,
                delivered(1, 1000),
                Acked { attempt: 1 },
                delivered(2, 2000),
            ],
            Some("ack undone"),
        ),
        (
            &[scheduled, delivered(1, 1000), delivered(2, 1149)],
            Some("two live leases"),
        ),
        (
            &[scheduled, delivered(1, 1000), delivered(1, 2000)],
            Some("two live leases"),
        ),
    ];
    for (events, expected) in cases {
        assert_eq!(violation(events), expected, "{events:?}");
    }
}
