//! The queue, the stream and the executor, on the real clock.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use delay_core::{Backend, DelayQueue, DelayStream, Executor, ExecutorBackend, Handle};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use super::ledger::SharedLedger;
use super::{STEP, Timers};
use crate::layer::{eventually, panic_quietly};

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

fn runtime() -> Runtime {
    (Builder::new_current_thread().enable_time().build()).expect("start a runtime")
}

/// The methods that the three spell alike.
macro_rules! by_handle {
    ($field:ident) => {
        type Key = Handle;

        fn now(&self) -> Duration {
            ORIGIN.elapsed()
        }

        fn reschedule(&mut self, handle: Handle, deadline: Duration) -> bool {
            self.$field.reschedule(handle, *ORIGIN + deadline)
        }
    };
}

/// Two threads block on it, while a task keeps starting to receive and giving up.
pub struct Queue<B: Backend> {
    queue: DelayQueue<B, u64>,
    runtime: Runtime,
    ledger: SharedLedger,
}

impl<B: Backend<Scheduler<u64>: Send> + 'static> Timers for Queue<B> {
    by_handle!(queue);

    fn new(ledger: SharedLedger) -> Self {
        let queue = DelayQueue::<B, u64>::new();
        for _ in 0..2 {
            let (queue, ledger) = (queue.clone(), ledger.clone());
            thread::spawn(move || {
                for due in queue.iter() {
                    ledger.deliver(due.item, ORIGIN.elapsed());
                }
            });
        }
        Self {
            queue,
            runtime: runtime(),
            ledger,
        }
    }

    fn schedule(&mut self, id: u64, deadline: Duration) -> Handle {
        (self.queue.schedule(*ORIGIN + deadline, id)).expect("the queue is open and unbounded")
    }

    fn cancel(&mut self, handle: Handle) -> bool {
        self.queue.cancel(handle).is_some()
    }

    fn len(&self) -> usize {
        self.queue.len()
    }

    fn wait(&mut self, time: Duration) {
        let receive = async {
            while let Ok(due) = self.queue.recv_async().await {
                self.ledger.deliver(due.item, ORIGIN.elapsed());
            }
        };
        let _ = (self.runtime).block_on(async { timeout(time / 2, receive).await });
        thread::sleep(time / 2);
    }

    fn idle(&mut self) -> Result<()> {
        self.queue.shrink_to_fit();
        Ok(())
    }
}

/// Its receive is dropped midway at the end of every wait.
pub struct Stream<B: Backend> {
    stream: DelayStream<B, u64>,
    runtime: Runtime,
    ledger: SharedLedger,
}

impl<B: Backend> Timers for Stream<B> {
    by_handle!(stream);

    fn new(ledger: SharedLedger) -> Self {
        Self {
            stream: DelayStream::new(),
            runtime: runtime(),
            ledger,
        }
    }

    fn schedule(&mut self, id: u64, deadline: Duration) -> Handle {
        self.stream.schedule(*ORIGIN + deadline, id)
    }

    fn cancel(&mut self, handle: Handle) -> bool {
        self.stream.cancel(handle).is_some()
    }

    fn len(&self) -> usize {
        self.stream.len()
    }

    fn wait(&mut self, time: Duration) {
        let receive = async {
            loop {
                let id = self.stream.recv().await.item;
                self.ledger.deliver(id, ORIGIN.elapsed());
            }
        };
        let _ = (self.runtime).block_on(async { timeout(time, receive).await });
    }

    fn idle(&mut self) -> Result<()> {
        self.stream.shrink_to_fit();
        Ok(())
    }
}

/// Some of its tasks panic, and some block so that the pool grows.
pub struct Pool<B: ExecutorBackend> {
    executor: Executor<B>,
    ledger: SharedLedger,
}

impl<B: ExecutorBackend> Timers for Pool<B> {
    by_handle!(executor);

    fn new(ledger: SharedLedger) -> Self {
        let builder = Executor::builder().max_threads(4).keep_alive(STEP * 5);
        Self {
            executor: builder.build(),
            ledger,
        }
    }

    fn schedule(&mut self, id: u64, deadline: Duration) -> Handle {
        let ledger = self.ledger.clone();
        let task = move || {
            ledger.deliver(id, ORIGIN.elapsed());
            match id % 20 {
                0 => panic_quietly(),
                1 => thread::sleep(STEP),
                _ => {}
            }
        };
        (self.executor.schedule(*ORIGIN + deadline, task)).expect("the executor takes tasks")
    }

    fn cancel(&mut self, handle: Handle) -> bool {
        self.executor.cancel(handle)
    }

    fn len(&self) -> usize {
        self.executor.stats().pending
    }

    fn wait(&mut self, time: Duration) {
        thread::sleep(time);
    }

    fn idle(&mut self) -> Result<()> {
        eventually(|| {
            thread::sleep(STEP);
            let threads = self.executor.stats().threads;
            Ok((threads > 0).then(|| format!("an idle executor keeps {threads} threads")))
        })
    }

    fn idles_after(round: u64) -> bool {
        round.is_multiple_of(5)
    }
}
