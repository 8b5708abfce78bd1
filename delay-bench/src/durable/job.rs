//! The messages that every subject is given, and the check on what it delivers.

use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

/// The delay of a message that is to wait for the whole run.
pub const LATER: Duration = Duration::from_hours(2);

/// A payload starts with its message's number, in this many hexadecimal digits.
const DIGITS: usize = 16;

/// One message. Its payload is text, because some peers take only JSON.
#[derive(Debug)]
pub struct Job {
    pub key: String,
    pub group: Option<String>,
    /// `None` is due at once.
    pub deadline: Option<SystemTime>,
    pub payload: String,
}

/// What the messages of a workload look like.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub random_keys: bool,
    pub grouped: bool,
    pub payload_bytes: usize,
}

impl Shape {
    pub const PLAIN: Self = Self {
        random_keys: false,
        grouped: false,
        payload_bytes: 100,
    };
    pub const RANDOM: Self = Self {
        random_keys: true,
        ..Self::PLAIN
    };
    pub const GROUPED: Self = Self {
        grouped: true,
        ..Self::PLAIN
    };

    pub fn key(self, number: u64) -> String {
        let name = if self.random_keys {
            scramble(number)
        } else {
            number
        };
        format!("k{name:016x}")
    }

    pub fn job(self, number: u64, deadline: Option<SystemTime>) -> Job {
        Job {
            key: self.key(number),
            group: (self.grouped).then(|| format!("user-{}", scramble(number) % 10_000)),
            deadline,
            payload: format!("{number:0DIGITS$x}") + &"x".repeat(self.payload_bytes - DIGITS),
        }
    }

    pub fn waiting_job(self, number: u64) -> Job {
        self.job(number, Some(SystemTime::now() + LATER))
    }
}

/// Looks random, and never gives two numbers the same result.
pub fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

pub fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Expects each message of a range exactly once, and notes when it came.
#[derive(Debug)]
pub struct Receipts {
    first: u64,
    payload_bytes: usize,
    tally: Mutex<Tally>,
    finished: CancellationToken,
}

#[derive(Debug)]
struct Tally {
    times: Vec<Option<SystemTime>>,
    missing: usize,
    fault: Option<String>,
}

impl Receipts {
    pub fn expect(numbers: Range<u64>, shape: Shape) -> Self {
        let count = (numbers.end - numbers.start) as usize;
        Self {
            first: numbers.start,
            payload_bytes: shape.payload_bytes,
            tally: Mutex::new(Tally {
                times: vec![None; count],
                missing: count,
                fault: None,
            }),
            finished: CancellationToken::new(),
        }
    }

    /// The whole of every subject's handler.
    pub fn record(&self, payload: &[u8]) {
        let now = SystemTime::now();
        let place = self.place(payload);
        let tally = &mut *self.tally.lock().unwrap();
        match place.and_then(|place| tally.times.get_mut(place)) {
            Some(time @ None) => {
                *time = Some(now);
                tally.missing -= 1;
            }
            Some(_) => tally.fault = Some("a message was delivered twice".into()),
            None => tally.fault = Some("a message was damaged, or was not due".into()),
        }
        if tally.missing == 0 || tally.fault.is_some() {
            self.finished.cancel();
        }
    }

    fn place(&self, payload: &[u8]) -> Option<usize> {
        let digits = str::from_utf8(payload.get(..DIGITS)?).ok()?;
        let place = u64::from_str_radix(digits, 16)
            .ok()?
            .checked_sub(self.first)?;
        (payload.len() == self.payload_bytes && payload.ends_with(b"x")).then_some(place as usize)
    }

    /// Completes when every message has come, or a wrong one has.
    pub fn finished(&self) -> impl Future<Output = ()> + Send + use<> {
        self.finished.clone().cancelled_owned()
    }

    pub fn is_finished(&self) -> bool {
        self.finished.is_cancelled()
    }

    /// When each message came, if all came once and intact.
    pub fn times(&self) -> Result<Vec<SystemTime>> {
        let tally = self.tally.lock().unwrap();
        if let Some(fault) = &tally.fault {
            bail!("{fault}");
        }
        (tally.times.iter().copied().collect::<Option<_>>())
            .with_context(|| format!("{} of the messages never came", tally.missing))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deliver(numbers: &[u64], bytes: usize) -> Result<Vec<SystemTime>> {
        let receipts = Receipts::expect(5..7, Shape::PLAIN);
        for &number in numbers {
            receipts.record(&Shape::PLAIN.job(number, None).payload.as_bytes()[..bytes]);
        }
        receipts.times()
    }

    #[test]
    fn only_a_whole_and_exact_delivery_passes() {
        let fault = |numbers, bytes| deliver(numbers, bytes).unwrap_err().to_string();
        assert_eq!(deliver(&[6, 5], 100).unwrap().len(), 2);
        assert!(fault(&[5], 100).contains("never came"));
        assert!(fault(&[5, 5, 6], 100).contains("twice"));
        assert!(fault(&[4, 5, 6], 100).contains("not due"));
        assert!(fault(&[5, 6], 99).contains("damaged"));
    }
}
