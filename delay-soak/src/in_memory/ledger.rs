//! What an in-memory layer owes: each timer exactly once, and not before its deadline.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// Times are durations since the layer's own origin.
#[derive(Debug, Default)]
pub struct Ledger {
    pub deadlines: HashMap<u64, Duration>,
    pub delivered: u64,
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn deliver(&self, id: u64, now: Duration) {
        let mut ledger = self.lock();
        ledger.delivered += 1;
        let fault = match ledger.deadlines.remove(&id) {
            Some(deadline) if deadline <= now => return,
            Some(deadline) => format!("timer {id} came {:?} early", deadline - now),
            None => format!("timer {id} came twice, or after it was cancelled"),
        };
        ledger.fault.get_or_insert(fault);
    }
}
