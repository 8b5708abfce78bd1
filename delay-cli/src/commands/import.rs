//! `put --file`. One thread reads and parses while another stores.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read, Seek};
use std::mem;
use std::path::Path;

use delay_durable::{Error, Message, Outcome, Scheduled};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc;

use super::put::Defaults;
use crate::args::Put;
use crate::failure::{Failure, Result, Status};
use crate::jsonl::read::{self, Lines};
use crate::signals::Signals;
use crate::store::Location;
use crate::terminal::{counted, say};

/// How many bad lines the check of a file reports.
const MAX_REPORTED: usize = 10;
/// How many chunks may be parsed ahead of the store.
const READ_AHEAD: usize = 4;

pub async fn run(store: &Location, path: &Path, args: &Put) -> Result {
    // Opening a named pipe can block, so signals still have their usual effect here.
    let source = Source::open(path, args)?;
    let mut signals = Signals::listen()?;
    let mut tally = Tally::default();
    let import = async {
        if source.size.is_some() {
            check(source.read("checking")?, &mut signals).await?;
        }
        let reading = source.read("storing")?;
        store_all(store, &args.queue, reading, &mut signals, &mut tally).await
    };
    match import.await {
        Ok(()) => say(format_args!("stored {}", tally.summary())),
        Err(Failure { status, message }) => Err(Failure::new(
            status,
            format!("{message}\n{}", tally.where_it_stopped(source.from_line)),
        )),
    }
}

struct Source {
    /// `None` for standard input.
    file: Option<File>,
    /// `None` for what can be read only once.
    size: Option<u64>,
    defaults: Defaults,
    from_line: u64,
}

/// The lines that one read brought, up to the first bad one.
#[derive(Default)]
struct Chunk {
    messages: Vec<Message>,
    /// The line of each message.
    lines: Vec<u64>,
    fault: Option<String>,
}

struct Reading {
    chunks: mpsc::Receiver<Chunk>,
    progress: ProgressBar,
}

impl Source {
    fn open(path: &Path, args: &Put) -> Result<Self> {
        let unreadable = |error| {
            Failure::new(
                Status::Failed,
                format!("cannot read {}: {error}", path.display()),
            )
        };
        let file = (path != "-")
            .then(|| File::open(path))
            .transpose()
            .map_err(unreadable)?;
        let metadata = file
            .as_ref()
            .map(File::metadata)
            .transpose()
            .map_err(unreadable)?;
        Ok(Self {
            file,
            size: metadata
                .filter(Metadata::is_file)
                .map(|metadata| metadata.len()),
            defaults: Defaults::of(args),
            from_line: args.from_line.unwrap_or(1).max(1),
        })
    }

    fn input(&self) -> io::Result<Box<dyn Read + Send>> {
        let Some(file) = &self.file else {
            return Ok(Box::new(io::stdin()));
        };
        let mut file = file.try_clone()?;
        if self.size.is_some() {
            file.rewind()?;
        }
        Ok(Box::new(file))
    }

    fn read(&self, activity: &'static str) -> Result<Reading> {
        let input = self.input().map_err(|error| {
            Failure::new(Status::Failed, format!("cannot read the file: {error}"))
        })?;
        let (progress, template) = match self.size {
            Some(size) => (
                ProgressBar::new(size),
                "{prefix} {bar:30} {percent}%, {eta} left {msg}",
            ),
            // It would draw over what is being typed.
            None if self.file.is_none() && io::stdin().is_terminal() => (ProgressBar::hidden(), ""),
            None => (ProgressBar::no_length(), "{prefix} {bytes} {msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let progress = progress.with_style(style).with_prefix(activity);

        let (sender, chunks) = mpsc::channel(READ_AHEAD);
        let lines = Lines::new(progress.wrap_read(input));
        let (defaults, from_line) = (self.defaults.clone(), self.from_line);
        std::thread::spawn(move || parse(lines, &defaults, from_line, &sender));
        Ok(Reading { chunks, progress })
    }
}

fn parse(
    mut lines: Lines<impl Read>,
    defaults: &Defaults,
    from_line: u64,
    chunks: &mpsc::Sender<Chunk>,
) {
    let to_message = |line: &[u8]| {
        let message = read::draft(line)?.map(|draft| defaults.message(draft));
        message.transpose().map_err(|error| error.to_string())
    };
    let mut chunk = Chunk::default();
    for number in 1.. {
        let (parsed, is_last) = match lines.next() {
            Ok(Some(_)) if number < from_line => continue,
            Ok(Some(line)) => (to_message(line), false),
            Ok(None) => (Ok(None), true),
            Err(error) => (Err(error.to_string()), true),
        };
        match parsed {
            Ok(None) => {}
            Ok(Some(message)) => {
                chunk.messages.push(message);
                chunk.lines.push(number);
            }
            Err(reason) => chunk.fault = Some(format!("line {number}: {reason}")),
        }
        // Sending before each wait means that the lines of a slow pipe are stored as they come.
        let is_complete = is_last || chunk.fault.is_some() || lines.is_drained();
        if is_complete && (chunks.blocking_send(mem::take(&mut chunk)).is_err() || is_last) {
            return;
        }
    }
}

impl Reading {
    /// All that has been parsed, up to the first bad line, as one chunk.
    async fn next(&mut self, signals: &mut Signals) -> Result<Option<Chunk>> {
        let first = tokio::select! {
            biased;
            status = signals.first() => return Err(Failure::new(status, "interrupted")),
            chunk = self.chunks.recv() => chunk,
        };
        let Some(mut all) = first else {
            return Ok(None);
        };
        for _ in 0..READ_AHEAD {
            if all.fault.is_none()
                && let Ok(next) = self.chunks.try_recv()
            {
                all.messages.extend(next.messages);
                all.lines.extend(next.lines);
                all.fault = next.fault;
            }
        }
        Ok(Some(all))
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

async fn check(mut reading: Reading, signals: &mut Signals) -> Result {
    let mut faults = Vec::new();
    while let Some(chunk) = reading.next(signals).await? {
        faults.extend(chunk.fault);
        if faults.len() == MAX_REPORTED {
            faults.push("later lines were not checked".to_owned());
            break;
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Status::Failed, faults.join("\n")))
    }
}

/// A first signal is acted on only between writes, so that the tally is exact.
async fn store_all(
    store: &Location,
    queue: &str,
    mut reading: Reading,
    signals: &mut Signals,
    tally: &mut Tally,
) -> Result {
    while let Some(Chunk {
        messages,
        lines,
        fault,
    }) = reading.next(signals).await?
    {
        // Input that is refused from its first line creates no store.
        if !messages.is_empty() {
            let queue = signals.outlast(store.queue(queue)).await??;
            let answers = signals.outlast(queue.schedule_many(messages)).await;
            let answers = answers.inspect_err(|_| tally.unsure_through = lines.last().copied())?;
            tally.record_write(&lines, answers)?;
        }
        if let Some(fault) = fault {
            return Err(Failure::new(Status::Failed, fault));
        }
        reading
            .progress
            .set_message(format!("({} stored)", tally.messages));
    }
    // An empty input still leaves a store for the next command, or shows that there can be none.
    signals.outlast(store.queue(queue)).await??;
    Ok(())
}

#[derive(Default)]
struct Tally {
    /// Messages that the store has answered for, those that met a waiting key included.
    messages: u64,
    replaced: u64,
    kept: u64,
    last_line: Option<u64>,
    /// The last line of a write whose answer was lost.
    unsure_through: Option<u64>,
}

impl Tally {
    fn record_write(&mut self, lines: &[u64], answers: Result<Vec<Scheduled>, Error>) -> Result {
        let (stored, cause) = match answers {
            Ok(answers) => {
                self.record(lines);
                for answer in answers {
                    self.replaced += u64::from(answer.outcome == Outcome::Replaced);
                    self.kept += u64::from(answer.outcome == Outcome::Kept);
                }
                return Ok(());
            }
            Err(Error::Partial { stored, cause }) => (stored, *cause),
            Err(error) => (0, error),
        };
        self.record(&lines[..stored]);
        if matches!(cause, Error::Unavailable(_) | Error::Unconfirmed(_)) {
            self.unsure_through = lines.last().copied();
        }
        Err(cause.into())
    }

    fn record(&mut self, lines: &[u64]) {
        self.messages += lines.len() as u64;
        self.last_line = lines.last().copied().or(self.last_line);
    }

    fn summary(&self) -> String {
        let mut summary = counted(self.messages - self.kept, "message");
        if self.replaced > 0 {
            summary += &format!(
                "; {} replaced a waiting message with the same key",
                self.replaced
            );
        }
        if self.kept > 0 {
            summary += &format!("; skipped {} whose key was already waiting", self.kept);
        }
        summary
    }

    fn where_it_stopped(&self, from_line: u64) -> String {
        let next = self.last_line.map_or(from_line, |last| last + 1);
        let stored = self.last_line.map(|last| {
            format!(
                "lines {from_line} to {last} were stored ({})",
                counted(self.messages, "message")
            )
        });
        let unsure = self
            .unsure_through
            .map(|last| format!("lines {next} to {last} may or may not have been stored"));
        let known: Vec<_> = stored.into_iter().chain(unsure).collect();
        if known.is_empty() {
            return "nothing was stored".to_owned();
        }
        format!(
            "{}, and no later line was; go on with --from-line {next}",
            known.join(", ")
        )
    }
}
