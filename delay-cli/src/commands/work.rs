//! `work`: the library's worker, with a program as its handler.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use delay_calendar::format_duration;
use delay_durable::{Entry, Retry};
use tokio::process::{Child, Command};
use tokio::sync::{SetOnce, watch};
use tokio::time::sleep;

use crate::args::Work;
use crate::failure::{Failure, Result, Status};
use crate::signals::Signals;
use crate::store::Location;

/// How long the store gets to record the results of killed commands.
const LAST_WRITE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Working,
    Finishing,
    Killing,
}

struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    queue: String,
    timeout: Option<Duration>,
    phase: watch::Sender<Phase>,
    /// Why the program would fail whatever the message, and the exit status for that.
    fault: SetOnce<(Status, String)>,
}

pub async fn run(store: &Location, mut args: Work) -> Result {
    // A mistyped command must not use up attempts.
    let name = args.command.remove(0);
    let path = which::which(&name).map_err(|_| {
        Failure::new(
            Status::Failed,
            format!("cannot run {name:?}: not found, or not executable"),
        )
    })?;
    let worker = store.queue(&args.queue).await?.worker();
    let mut signals = Signals::listen()?;
    log_to_stderr();

    let defaults = Retry::default();
    let retry = Retry {
        max_attempts: args.max_attempts.get(),
        first_delay: args.backoff,
        max_delay: defaults.max_delay.max(args.backoff),
    };
    let worker = worker
        .concurrency(args.concurrency.get())
        .lease(args.lease)
        .retry(retry);
    let program = Arc::new(Program {
        path,
        arguments: args.command,
        queue: args.queue,
        timeout: args.timeout,
        phase: watch::Sender::new(Phase::Working),
        fault: SetOnce::new(),
    });

    let handler = {
        let program = program.clone();
        move |entry| program.clone().handle(entry)
    };
    let mut killed_by = None;
    let obey_signals = async {
        signals.first().await;
        program.phase.send_replace(Phase::Finishing);
        let offer = "stopping when running commands finish; signal again to kill them";
        killed_by = Some(signals.second(offer).await);
        program.phase.send_replace(Phase::Killing);
        sleep(LAST_WRITE).await;
    };
    tokio::select! {
        result = worker.run_until(program.reaches(Phase::Finishing), handler) => result?,
        () = obey_signals => {}
    }
    match (program.fault.get(), killed_by) {
        (Some((status, reason)), _) => Err(Failure::new(*status, reason)),
        (None, Some(status)) => Err(Failure::silent(status)),
        (None, None) => Ok(()),
    }
}

impl Program {
    async fn reaches(&self, phase: Phase) {
        let _ = self
            .phase
            .subscribe()
            .wait_for(|&current| current >= phase)
            .await;
    }

    async fn handle(self: Arc<Self>, entry: Entry) -> Result<(), delay_durable::Failure> {
        let mut child = match self.start(entry) {
            Ok(child) => child,
            Err(error) => {
                // The system blames the script for a missing interpreter.
                let hint = if error.kind() == io::ErrorKind::NotFound && self.path.exists() {
                    "; check the interpreter on its #! line, and that its lines do not end in CRLF"
                } else {
                    ""
                };
                let fault = format!("cannot run {}: {error}{hint}", self.path.display());
                self.give_up(Status::Failed, &fault).await;
                return Err(fault.into());
            }
        };
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        let reason = tokio::select! {
            biased;
            status = child.wait() => {
                let status = status?;
                if status.success() {
                    return Ok(());
                }
                if is_output_closed() {
                    self.give_up(Status::Done, "stopped, as the output has been closed").await;
                }
                return Err(format!("the command ended with {status}").into());
            }
            () = sleep(timeout) => format!("the command was killed after {}", format_duration(timeout)),
            () = self.reaches(Phase::Killing) => "the command was killed at shutdown".to_owned(),
        };
        kill(&mut child).await;
        Err(reason.into())
    }

    fn start(&self, entry: Entry) -> io::Result<Child> {
        // A variable cannot hold NUL.
        let text = |name: &Option<String>| {
            name.as_deref()
                .unwrap_or_default()
                .replace('\0', "\u{fffd}")
        };
        let mut command = Command::new(&self.path);
        command
            .args(&self.arguments)
            .stdin(as_input(&entry.payload)?)
            .env("DELAYQ_QUEUE", &self.queue)
            .env("DELAYQ_ID", entry.id.to_string())
            .env("DELAYQ_KEY", text(&entry.key))
            .env("DELAYQ_GROUP", text(&entry.group))
            .env("DELAYQ_DEADLINE", entry.deadline.to_string())
            .env("DELAYQ_ATTEMPT", entry.attempts.to_string());
        // In a group of its own, the command does not get the terminal's Ctrl-C, and can finish.
        #[cfg(unix)]
        command.process_group(0);
        command.spawn()
    }

    /// Stops the worker, as every other message would fail in the same way.
    async fn give_up(&self, status: Status, reason: &str) {
        let _ = self.fault.set((status, reason.to_owned()));
        if *self.phase.borrow() == Phase::Working {
            self.phase.send_replace(Phase::Finishing);
        }
        // Lets the worker see that before it starts the next message.
        tokio::task::yield_now().await;
    }
}

/// The payload in a file with no name. A pipe would have to be fed while the command runs, and if
/// this process were killed, the command would take the part that it had got for the whole.
fn as_input(payload: &[u8]) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create(
        "payload",
        rustix::fs::MemfdFlags::CLOEXEC,
    )?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(payload)?;
    file.rewind()?;
    Ok(file)
}

/// Whether the reader has left either of the outputs that commands inherit.
#[cfg(unix)]
fn is_output_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::stdio::{stderr, stdout};

    let mut outputs = [stdout(), stderr()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::OUT));
    poll(&mut outputs, Some(&Timespec::default())).is_ok()
        && outputs
            .iter()
            .any(|output| output.revents().intersects(PollFlags::ERR | PollFlags::HUP))
}

#[cfg(not(unix))]
fn is_output_closed() -> bool {
    false
}

/// Kills a command and whatever it has started.
async fn kill(child: &mut Child) {
    #[cfg(unix)]
    if let Some(group) = child
        .id()
        .and_then(|id| rustix::process::Pid::from_raw(id as i32))
    {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
    let _ = child.kill().await;
}

/// Shows the worker's failures, retries and outages.
fn log_to_stderr() {
    let log = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false);
    log.with_max_level(tracing::Level::WARN)
        .log_internal_errors(false)
        .init();
}
