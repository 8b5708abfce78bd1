//! Civil-time rules: [`QuietHours`] and [`Recurrence`].
//!
//! A rule is handed an instant and answers with another; it never reads a clock. Each prints as one
//! line of text that holds all of it, zone included, and that later releases will parse.
//!
//! ```
//! use delay_calendar::{QuietHours, Recurrence, Timestamp};
//!
//! let quiet: QuietHours = "22:00-07:00; sat,sun 00:00-10:00 in Europe/Berlin".parse()?;
//! let digest: Recurrence = "cron 0 8 * * * in Europe/Berlin".parse()?;
//!
//! let friday: Timestamp = "2025-01-03T12:00+01:00".parse()?;
//! let wanted = digest.next_after(friday).unwrap();
//! assert_eq!(wanted, "2025-01-04T08:00+01:00".parse()?);
//! assert_eq!(quiet.next_allowed(wanted), "2025-01-04T10:00+01:00".parse()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod cron;
mod duration;
mod error;
mod names;
mod quiet;
mod recurrence;
mod zone;

pub use duration::{format_duration, parse_duration};
pub use error::Error;
pub use jiff::{self, Timestamp};
pub use quiet::QuietHours;
pub use recurrence::Recurrence;
