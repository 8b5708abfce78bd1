//! What the processes of one round were promised and what they saw, and the verdict on it.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Times are milliseconds since the epoch.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Event {
    /// The store confirmed a message.
    Stored { id: u64, deadline: u64 },
    /// The store confirmed that a message is gone.
    Cancelled { id: u64 },
    /// A handler got a message. Unless it `finished` it, the message must come again.
    Handled { id: u64, at: u64, finished: bool },
    /// A handler got the recurring message.
    Recurred {
        occurrence: u64,
        attempt: u32,
        at: u64,
    },
}

/// Rounded down, so that nothing early is let through.
pub fn now() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as u64
}

/// Judges a round after which no message waits. Returns the number of deliveries.
///
/// A message may come more than once, and one that was never confirmed may come or not.
pub fn judge(events: &[Event]) -> Result<u64> {
    let mut deadlines = HashMap::new();
    let mut cancelled = HashSet::new();
    for event in events {
        match *event {
            Event::Stored { id, deadline } => drop(deadlines.insert(id, deadline)),
            Event::Cancelled { id } => drop(cancelled.insert(id)),
            _ => {}
        }
    }
    let mut owed: HashSet<u64> = deadlines.keys().copied().collect();
    let mut attempts = HashSet::new();
    let mut deliveries = 0;
    for event in events {
        match *event {
            Event::Handled { id, at, finished } => {
                ensure!(!cancelled.contains(&id), "cancelled message {id} came");
                let early = deadlines.get(&id).map_or(0, |due| due.saturating_sub(at));
                ensure!(early == 0, "message {id} came {early} ms early");
                if finished {
                    owed.remove(&id);
                }
            }
            Event::Recurred {
                occurrence,
                attempt,
                at,
            } => {
                ensure!(occurrence <= at, "occurrence {occurrence} came early");
                let first = attempts.insert((occurrence, attempt));
                ensure!(first, "occurrence {occurrence} fired twice");
            }
            _ => continue,
        }
        deliveries += 1;
    }
    ensure!(owed.is_empty(), "messages were lost: {owed:?}");
    Ok(deliveries)
}

#[cfg(test)]
mod tests {
    use super::Event::*;
    use super::*;

    #[test]
    fn each_broken_promise_is_named() {
        let stored = Stored {
            id: 1,
            deadline: 50,
        };
        let handled = |at, finished| Handled {
            id: 1,
            at,
            finished,
        };
        let recurred = |at| Recurred {
            occurrence: 50,
            attempt: 1,
            at,
        };
        assert_eq!(
            judge(&[handled(50, true), stored, handled(60, true)]).unwrap(),
            2
        );
        for (events, fault) in [
            ([stored, handled(49, true)], "1 ms early"),
            ([stored, handled(50, false)], "lost"),
            ([Cancelled { id: 1 }, handled(50, true)], "cancelled"),
            ([recurred(49), stored], "early"),
            ([recurred(50), recurred(51)], "twice"),
        ] {
            assert!(judge(&events).unwrap_err().to_string().contains(fault));
        }
    }
}
