//! The command line. Doc comments here are the help text.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgGroup, Args, Parser, Subcommand, ValueHint};
use delay_calendar::parse_duration;
use delay_durable::{Id, MAX_NAME_BYTES, Target, Timestamp, When};

use crate::time::parse_time;

const EXAMPLES: &str = "\
Examples:
  delayq put orders 'cancel 1234' --after 30m --key order:1234
  delayq cancel orders order:1234
  delayq work orders -- ./handle-order.sh

Exit status: 0 done, 1 failed, 2 bad usage, 3 no such message, 4 the message's state prevents it";

/// Delayed messages that survive a crash
#[derive(Parser)]
#[command(name = "delayq", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(mut_subcommands(|command| command.mut_args(apply_shared_rules)))]
pub struct Cli {
    /// An SQLite file or a Redis URL
    #[arg(long, global = true, value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    #[arg(
        env = "DELAYQ_STORE",
        hide_env_values = true,
        default_value = "./delayq.db",
        display_order = 900
    )]
    pub store: OsString,

    #[command(subcommand)]
    pub command: Command,
}

/// What holds for an argument in every command that has it.
fn apply_shared_rules(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        // Chat ids, for one, are negative numbers.
        "queue" | "key" | "group" => argument
            .value_parser(parse_name)
            .allow_negative_numbers(true),
        "payload" => argument.allow_negative_numbers(true),
        // So that the error is about the duration, and not about an unknown option.
        "after" => argument.allow_hyphen_values(true),
        _ => argument,
    }
}

/// The queue would refuse these too, but only once a store had been created for it.
fn parse_name(text: &str) -> Result<String, String> {
    match text.len() {
        0 => Err("it is empty".to_owned()),
        1..=MAX_NAME_BYTES => Ok(text.to_owned()),
        size => Err(format!(
            "it is {size} bytes, over the limit of {MAX_NAME_BYTES} bytes"
        )),
    }
}

#[derive(Subcommand)]
pub enum Command {
    Put(Put),
    Take(Take),
    Work(Work),
    Cancel(Cancel),
    Reschedule(Reschedule),
    List(List),
    Stats(Stats),
    Retry(Retry),
    Purge(Purge),
    /// Stop delivering a queue's messages; scheduling goes on
    Pause {
        /// The queue's name
        queue: String,
    },
    /// Deliver a paused queue's messages again
    Resume {
        /// The queue's name
        queue: String,
    },
    Quiet(Quiet),
    Repeat(Repeat),
    /// Print a script that completes delayq's commands in a shell
    #[command(after_help = "Example, for ~/.bashrc:\n  source <(delayq completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[group(id = "when", multiple = false)]
pub struct Deadline {
    /// Due after this long, such as 250ms, 30m or 1d12h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    after: Option<Duration>,
    /// Due at this time, such as 2030-01-31T09:00:00Z; a past time is due at once
    #[arg(long, value_name = "RFC3339", value_parser = parse_time)]
    at: Option<Timestamp>,
}

impl Deadline {
    pub fn when(&self) -> When {
        self.at
            .map_or(When::After(self.after.unwrap_or_default()), When::At)
    }
}

#[derive(Args)]
#[group(skip)]
pub struct KeyOrId {
    /// The message's key
    key: Option<String>,
    /// The message's id, in place of a key
    #[arg(long)]
    id: Option<Id>,
}

impl KeyOrId {
    pub fn target(self) -> Option<Target> {
        self.key.map(Target::Key).or(self.id.map(Target::Id))
    }
}

/// One of `arguments`, and no more.
fn one_of<const N: usize>(arguments: [&'static str; N]) -> ArgGroup {
    ArgGroup::new("one_of").args(arguments).required(true)
}

const PUT_HELP: &str = r#"Each line of --file is a JSON object:
  {"payload": "cancel 1234", "after": "30m", "key": "order:1234", "group": "alice"}
Only payload (or payload_base64) is needed, and "at" can stand in for "after". What `list --json`
prints can be imported too. --after, --at and --group apply to lines that have none of their own.

A file is checked first, and nothing is stored if a line is bad. From a pipe, the lines before a bad
one are stored. Whatever stops an import, it says which lines were stored."#;

/// Schedule a message, or import many
#[derive(Args)]
#[command(after_help = PUT_HELP, group = one_of(["payload", "file"]))]
#[command(group = ArgGroup::new("keyed").args(["key", "file"]))]
#[command(override_usage = "delayq put [OPTIONS] <QUEUE> <PAYLOAD|--file <FILE>>")]
pub struct Put {
    /// The queue's name
    pub queue: String,
    /// The message's bytes
    pub payload: Option<OsString>,
    #[command(flatten)]
    pub deadline: Deadline,
    /// A name to cancel or reschedule it by; replaces a waiting message with the same key
    #[arg(long, conflicts_with = "file")]
    pub key: Option<String>,
    /// Whose message it is, such as a user or a tenant
    #[arg(long)]
    pub group: Option<String>,
    /// Keep a waiting message with the same key, and drop the new one
    #[arg(long, requires = "keyed")]
    pub keep: bool,
    /// Print the id, deadline and outcome as JSON
    #[arg(long, conflicts_with = "file")]
    pub json: bool,
    /// Import JSON Lines from this file, or from standard input if it is -
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// Start the import at this line, to go on with one that stopped
    #[arg(long, value_name = "N", conflicts_with = "payload")]
    pub from_line: Option<u64>,
}

/// Print due messages as JSON Lines, which consumes them
#[derive(Args)]
#[command(
    after_help = "A printed line is consumed: its message is gone even if nothing reads the line.\n\
    For jobs that can fail, use `delayq work`. To look without consuming, use `delayq list`."
)]
pub struct Take {
    /// The queue's name
    pub queue: String,
    /// Stop after this many messages
    #[arg(long, value_name = "N", default_value = "1")]
    pub count: usize,
    /// Stop when no message has come for this long
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    pub wait: Duration,
}

const WORK_HELP: &str = "\
The command gets the payload on standard input, never through a shell, and these variables:
DELAYQ_QUEUE, DELAYQ_ID, DELAYQ_KEY, DELAYQ_GROUP, DELAYQ_DEADLINE and DELAYQ_ATTEMPT.

Exit status 0 acknowledges the message. Anything else retries it with backoff, and after the last
attempt moves it to dead letters. A message can be delivered more than once.

Ctrl-C or SIGTERM lets running commands finish. A second one kills them.";

/// Run a command for each due message, with retries
#[derive(Args)]
#[command(after_help = WORK_HELP)]
pub struct Work {
    /// The queue's name
    pub queue: String,
    /// How many commands run at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub concurrency: NonZeroUsize,
    /// How soon a message is delivered again if this worker dies; extended while the command runs
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_positive_duration)]
    pub lease: Duration,
    /// Attempts before a message goes to dead letters
    #[arg(long, value_name = "N", default_value = "10")]
    pub max_attempts: NonZeroU32,
    /// The wait before the first retry; it doubles for each later one
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = parse_duration)]
    pub backoff: Duration,
    /// Kill a command that runs for this long, and count that as a failure
    #[arg(long, value_name = "DURATION", value_parser = parse_positive_duration)]
    pub timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

fn parse_positive_duration(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("it must be above zero".to_owned()),
        duration => Ok(duration),
    }
}

/// Cancel a message, or all of a group's
#[derive(Args)]
#[command(group = one_of(["key", "id", "group"]))]
#[command(override_usage = "delayq cancel [OPTIONS] <QUEUE> <KEY|--id <ID>|--group <GROUP>>")]
pub struct Cancel {
    /// The queue's name
    pub queue: String,
    #[command(flatten)]
    pub message: KeyOrId,
    /// Cancel every message of this group
    #[arg(long)]
    pub group: Option<String>,
}

/// Move a waiting message to another time
#[derive(Args)]
#[command(group = one_of(["key", "id"]), mut_group("when", |group| group.required(true)))]
#[command(
    override_usage = "delayq reschedule [OPTIONS] <QUEUE> <KEY|--id <ID>> <--after <DURATION>|--at <RFC3339>>"
)]
pub struct Reschedule {
    /// The queue's name
    pub queue: String,
    #[command(flatten)]
    pub message: KeyOrId,
    #[command(flatten)]
    pub deadline: Deadline,
}

/// Show waiting messages in delivery order, without consuming them
#[derive(Args)]
pub struct List {
    /// The queue's name
    pub queue: String,
    /// Show dead letters instead
    #[arg(long)]
    pub dead: bool,
    /// Show messages in flight instead
    #[arg(long, conflicts_with = "dead")]
    pub in_flight: bool,
    /// Show only this group's messages
    #[arg(long)]
    pub group: Option<String>,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Print whole messages as JSON Lines, which `put --file` can import
    #[arg(long)]
    pub json: bool,
}

/// Count the messages of one queue, or of each
#[derive(Args)]
pub struct Stats {
    /// The queue's name
    pub queue: Option<String>,
    /// Print one JSON object for each queue
    #[arg(long)]
    pub json: bool,
}

/// Make dead letters due again, with fresh attempts
#[derive(Args)]
#[command(group = one_of(["key", "id", "all"]))]
#[command(override_usage = "delayq retry [OPTIONS] <QUEUE> <KEY|--id <ID>|--all>")]
pub struct Retry {
    /// The queue's name
    pub queue: String,
    #[command(flatten)]
    pub message: KeyOrId,
    /// Retry every dead letter
    #[arg(long)]
    pub all: bool,
}

/// Delete dead letters, or every message, for good
#[derive(Args)]
#[command(group = one_of(["dead", "all"]))]
pub struct Purge {
    /// The queue's name
    pub queue: String,
    /// Delete the dead letters
    #[arg(long)]
    pub dead: bool,
    /// Delete every message, waiting ones included
    #[arg(long)]
    pub all: bool,
}

const QUIET_HELP: &str = r#"Windows:
  22:00-07:00                              every night
  "mon-fri 22:00-07:00"                    the nights that start on those days
  sat,sun                                  all of those days
  "fri 18:00-mon 08:00"                    each week, from the one to the other
  "2030-12-24 18:00 to 2030-12-27 08:00"   once

The windows replace any that the group had, and its waiting messages move to match.
With no windows, the group's quiet hours are shown.

Example:
  delayq quiet alerts alice --zone Asia/Shanghai 22:00-07:00 "sat,sun 00:00-10:00""#;

/// Hold a group's messages during its quiet hours
#[derive(Args)]
#[command(after_help = QUIET_HELP)]
pub struct Quiet {
    /// The queue's name
    pub queue: String,
    /// The group's name
    pub group: String,
    /// When to hold messages
    #[arg(value_name = "WINDOW", requires = "zone")]
    pub windows: Vec<String>,
    /// The IANA time zone of the windows, such as Europe/Berlin
    #[arg(long, requires = "windows")]
    pub zone: Option<String>,
    /// Spread held messages over this long after a window ends
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "windows")]
    pub spread: Option<Duration>,
    /// Remove the group's quiet hours, and release what they held
    #[arg(long, conflicts_with_all = ["windows", "zone", "spread"])]
    pub clear: bool,
}

const REPEAT_HELP: &str = r#"Runs never overlap, and missed runs become one. Declaring the same rule again changes nothing.
`delayq cancel QUEUE KEY` ends the schedule.

Examples:
  delayq repeat jobs backup /srv/data --every 6h
  delayq repeat jobs report daily --cron "0 9 * * 1-5" --zone Europe/Berlin"#;

/// Schedule a message that recurs
#[derive(Args)]
#[command(after_help = REPEAT_HELP, group = one_of(["every", "cron"]))]
pub struct Repeat {
    /// The queue's name
    pub queue: String,
    /// The schedule's name
    pub key: String,
    /// The bytes of each run's message
    pub payload: OsString,
    /// Run at this interval, starting one interval from now
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub every: Option<Duration>,
    /// Run at these times: minute, hour, day of month, month and day of week
    #[arg(long, value_name = "EXPRESSION", requires = "zone")]
    pub cron: Option<String>,
    /// The IANA time zone of --cron, such as Europe/Berlin
    #[arg(long, conflicts_with = "every")]
    pub zone: Option<String>,
    /// Deliver every missed run, one after another
    #[arg(long)]
    pub catch_up: bool,
    /// The group whose quiet hours hold it
    #[arg(long)]
    pub group: Option<String>,
}
