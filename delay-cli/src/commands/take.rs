//! `take`. A message is acked only after its line is written, and given back if it never is.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use delay_durable::{Delivery, Error, Queue};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use crate::args::Take;
use crate::failure::{Failure, Result};
use crate::jsonl::write;
use crate::signals::Signals;
use crate::store::Location;
use crate::terminal::{counted, note};

/// A pipe takes a write of this size whole or not at all, so a reader never gets half a short line.
const ATOMIC_WRITE_BYTES: usize = 4096;
/// How often a stalled reader's messages are seen to. Well within their lease.
const STALL_CHECK: Duration = Duration::from_secs(5);
/// How long a write that is under way gets to end after a signal.
const LAST_WRITE: Duration = Duration::from_millis(200);

pub async fn run(store: &Location, args: Take) -> Result {
    // A consumer that waits may well start before its producer.
    let queue = if args.wait.is_zero() {
        store.existing_queue(&args.queue).await
    } else {
        store.queue(&args.queue).await
    };
    let queue = match queue {
        Err(error @ Error::NoStore(_)) => {
            note(format_args!("delayq: {error}"));
            return Ok(());
        }
        queue => queue?,
    };

    let mut signals = Signals::listen()?;
    let mut left = args.count;
    while left > 0 {
        let deliveries = receive(&queue, left, args.wait, &mut signals).await?;
        if deliveries.is_empty() {
            break;
        }
        left -= deliveries.len();
        print(&queue, deliveries.into(), &mut signals).await?;
    }
    Ok(())
}

async fn receive(
    queue: &Queue,
    limit: usize,
    wait: Duration,
    signals: &mut Signals,
) -> Result<Vec<Delivery>> {
    let mut receiving = std::pin::pin!(queue.receive_many(limit, wait));
    let status = tokio::select! {
        deliveries = &mut receiving => return Ok(deliveries?),
        status = signals.first() => status,
    };
    // A claim that is under way would otherwise hide its messages for a whole lease.
    if let Ok(Ok(deliveries)) = tokio::time::timeout(LAST_WRITE, receiving).await {
        signals.outlast(queue.release_many(&deliveries)).await??;
    }
    Err(Failure::silent(status))
}

async fn print(queue: &Queue, deliveries: Arc<[Delivery]>, signals: &mut Signals) -> Result {
    let progress = Arc::new(Progress {
        written: AtomicUsize::new(0),
        wanted: AtomicUsize::new(deliveries.len()),
    });
    let mut writing = spawn_blocking({
        let (deliveries, progress) = (deliveries.clone(), progress.clone());
        move || write_lines(&deliveries, &progress)
    });
    let mut acked = 0;
    loop {
        let end = tokio::select! {
            biased;
            status = signals.first() => {
                progress.wanted.store(0, Ordering::Release);
                let _ = tokio::time::timeout(LAST_WRITE, &mut writing).await;
                Some(Err(Failure::silent(status)))
            }
            result = &mut writing => Some(result.expect("writing does not panic").map_err(Failure::from)),
            () = sleep(STALL_CHECK) => None,
        };
        let written = progress.written.load(Ordering::Acquire);
        ack(queue, &deliveries[acked..written], signals).await?;
        acked = written;
        match end {
            Some(result) => {
                signals
                    .outlast(queue.release_many(&deliveries[written..]))
                    .await??;
                return result;
            }
            None => signals.outlast(extend(&deliveries, written)).await??,
        }
    }
}

/// In lines.
struct Progress {
    written: AtomicUsize,
    wanted: AtomicUsize,
}

fn write_lines(deliveries: &[Delivery], progress: &Progress) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let mut flush = |bytes: &[u8], lines: usize| {
        if lines <= progress.wanted.load(Ordering::Acquire) {
            out.write_all(bytes)?;
            out.flush()?;
            progress.written.store(lines, Ordering::Release);
        }
        Ok(())
    };
    let mut buffer = Vec::new();
    for (earlier_lines, delivery) in deliveries.iter().enumerate() {
        let earlier_bytes = buffer.len();
        write::message(&mut buffer, delivery);
        if buffer.len() > ATOMIC_WRITE_BYTES {
            flush(&buffer[..earlier_bytes], earlier_lines)?;
            buffer.drain(..earlier_bytes);
        }
    }
    flush(&buffer, deliveries.len())
}

async fn ack(queue: &Queue, printed: &[Delivery], signals: &mut Signals) -> Result {
    let again = |count: usize| {
        format!(
            "{} may be delivered again",
            counted(count as u64, "printed message")
        )
    };
    let answer = signals.outlast(queue.ack_many(printed)).await;
    match answer.and_then(|lost| Ok(lost?)) {
        Ok(lost) if lost.is_empty() => {}
        Ok(lost) => note(format_args!(
            "delayq: a lease was lost; {}",
            again(lost.len())
        )),
        Err(Failure { status, message }) => {
            return Err(Failure::new(
                status,
                format!("{message}\n{}", again(printed.len())),
            ));
        }
    }
    Ok(())
}

/// Extends the leases from `first` on, concurrently so that they share commits.
async fn extend(deliveries: &Arc<[Delivery]>, first: usize) -> Result {
    let extensions = (first..deliveries.len()).map(|index| {
        let deliveries = deliveries.clone();
        async move { deliveries[index].extend(Queue::DEFAULT_LEASE).await }
    });
    for result in extensions.collect::<JoinSet<_>>().join_all().await {
        // A lost lease is reported when its line is acked.
        if result != Err(Error::LeaseLost) {
            result?;
        }
    }
    Ok(())
}
