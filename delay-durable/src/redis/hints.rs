//! Wakes waiting consumers when a script publishes on their queue's channel.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::{PushKind, cmd};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::keys::QueueKeys;
use super::net::{Failure, Network};
use crate::lock;

/// How often a subscription is tested, if messages flow. An idle queue costs no round trips.
const CHECK_PERIOD: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// One task and one connection for each queue that has a receiver.
pub(super) struct Hints {
    network: Arc<Network>,
    listeners: Mutex<HashMap<String, Listener>>,
}

struct Listener {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    signal: watch::Sender<()>,
    delivered: AtomicBool,
    /// Set by the task, under this lock, when it ends for want of receivers.
    retired: Mutex<bool>,
}

impl Hints {
    pub fn new(network: Arc<Network>) -> Self {
        Self {
            network,
            listeners: Mutex::default(),
        }
    }

    pub fn watch(&self, queue: &str) -> watch::Receiver<()> {
        let mut listeners = lock(&self.listeners);
        listeners.retain(|_, listener| !listener.task.is_finished());
        if let Some(Listener { shared, .. }) = listeners.get(queue) {
            let retired = lock(&shared.retired);
            if !*retired {
                return shared.signal.subscribe();
            }
        }
        let shared = Arc::<Shared>::default();
        let receiver = shared.signal.subscribe();
        let task = tokio::spawn(serve(
            self.network.clone(),
            queue.to_owned(),
            shared.clone(),
        ));
        listeners.insert(queue.to_owned(), Listener { shared, task });
        receiver
    }

    /// Notes that a claim found messages, perhaps without a hint.
    pub fn delivered(&self, queue: &str) {
        if let Some(listener) = lock(&self.listeners).get(queue) {
            listener.shared.delivered.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Hints {
    fn drop(&mut self) {
        lock(&self.listeners)
            .values()
            .for_each(|listener| listener.task.abort());
    }
}

async fn serve(network: Arc<Network>, queue: String, shared: Arc<Shared>) {
    tokio::select! {
        () = stay_subscribed(&network, &queue, &shared) => {}
        () = retire(&shared) => {}
    }
}

/// Returns once there has been no receiver for a while, so that brief gaps keep the connection.
async fn retire(shared: &Shared) {
    loop {
        shared.signal.closed().await;
        sleep(Duration::from_secs(30)).await;
        let mut retired = lock(&shared.retired);
        *retired = shared.signal.is_closed();
        if *retired {
            return;
        }
    }
}

async fn stay_subscribed(network: &Network, queue: &str, shared: &Shared) {
    let mut pause = Duration::ZERO;
    loop {
        pause = match listen(network, queue, shared).await {
            Ok(()) => Duration::from_millis(10),
            Err(Failure::Fatal(error)) => {
                tracing::warn!(queue, %error, "no wake-ups; messages may be a second late");
                Duration::from_secs(60)
            }
            Err(_) => (pause * 2).clamp(Duration::from_millis(5), MAX_PAUSE),
        };
        sleep(pause).await;
    }
}

/// Subscribes, and passes hints on until the subscription ends.
async fn listen(network: &Network, queue: &str, shared: &Shared) -> Result<(), Failure> {
    let channel = QueueKeys::new(network.url(), queue).channel();
    let (sender, mut pushes) = mpsc::unbounded_channel();
    let mut link = network.subscribe(queue, &channel, sender).await?;
    // Anything may have been published while nobody listened.
    shared.signal.send_replace(());

    let mut checks = interval(CHECK_PERIOD);
    checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    checks.reset();
    loop {
        tokio::select! {
            () = link.listen() => break,
            push = pushes.recv() => match push.map(|push| push.kind) {
                Some(PushKind::SMessage) => shared.signal.send_replace(()),
                Some(PushKind::SSubscribe) => {}
                // When a slot moves, the server unsubscribes us and leaves the connection open.
                _ => break,
            },
            _ = checks.tick() => {
                let in_use = shared.delivered.swap(false, Ordering::Relaxed);
                let is_dead = in_use && link.query::<()>(&cmd("PING")).await.is_err();
                if is_dead || network.has_left(queue, &link) {
                    break;
                }
            }
        }
    }
    Ok(())
}
