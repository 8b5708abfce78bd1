//! Ctrl-C and SIGTERM, for the commands that have something to finish first.

use std::io;
use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

use crate::failure::{Failure, Result, Status};
use crate::terminal::note;

/// Wrappers such as `timeout` pass one signal on twice. Repeats within this long count as the first.
const ECHO: Duration = Duration::from_millis(250);

/// From its creation on, a signal no longer ends the process.
pub struct Signals {
    #[cfg(unix)]
    listeners: (Signal, Signal),
    #[cfg(windows)]
    listeners: (CtrlC, CtrlBreak),
    first: Option<Status>,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        Self::register().map_err(|error| {
            Failure::new(
                Status::Failed,
                format!("cannot listen for signals: {error}"),
            )
        })
    }

    fn register() -> io::Result<Self> {
        #[cfg(unix)]
        let listeners = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        );
        #[cfg(windows)]
        let listeners = (ctrl_c()?, ctrl_break()?);
        Ok(Self {
            listeners,
            first: None,
        })
    }

    /// Waits until a signal has come, and returns the exit status that stands for it. Safe to drop.
    pub async fn first(&mut self) -> Status {
        let status = match self.first {
            Some(status) => status,
            None => self.next().await,
        };
        *self.first.insert(status)
    }

    /// After the first signal, says what another would do, and waits for it.
    pub async fn second(&mut self, offer: &str) -> Status {
        self.first().await;
        let echoes = async {
            loop {
                self.next().await;
            }
        };
        let _ = tokio::time::timeout(ECHO, echoes).await;
        note(format_args!("delayq: {offer}"));
        self.next().await
    }

    /// Waits for a write whose outcome the user should know. Only a second signal gives up on it.
    pub async fn outlast<T>(&mut self, write: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = write => Ok(outcome),
            status = self.second("waiting for the store; signal again to give up") => {
                Err(Failure::new(status, "gave up waiting for the store"))
            }
        }
    }

    async fn next(&mut self) -> Status {
        tokio::select! {
            _ = self.listeners.0.recv() => Status::Interrupted,
            _ = self.listeners.1.recv() => Status::Terminated,
        }
    }
}
