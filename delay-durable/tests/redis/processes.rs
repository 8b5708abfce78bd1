//! Four consumer processes, one of which is killed while it holds messages.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use delay_durable::{Entry, Message};
use delay_redis_rig::{Server, wait_until};
use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::support::{PATIENCE, QUEUE};

const MESSAGES: u64 = 400;
/// Makes this test's binary a consumer of the store that it names.
const CONSUME: &str = "DELAY_TEST_CONSUME";
const HANG: &str = "DELAY_TEST_HANG";

struct Consumer(Child);

impl Drop for Consumer {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs a Redis server"]
fn a_killed_consumers_messages_go_to_the_others() {
    let runtime = Runtime::new().unwrap();
    let open = |url: &str| {
        runtime
            .block_on(delay_durable::open(url))
            .unwrap()
            .queue(QUEUE)
            .unwrap()
    };
    if let Ok(url) = env::var(CONSUME) {
        let worker = open(&url)
            .worker()
            .concurrency(4)
            .lease(Duration::from_secs(3));
        // The limit is for when the parent has gone without killing it.
        let consume = async { worker.run_until(sleep(PATIENCE * 2), handle).await };
        return runtime.block_on(consume).unwrap();
    }

    let server = Server::durable();
    let queue = open(&server.url());
    let messages = (0..MESSAGES).map(|number| Message::json(&number).unwrap());
    runtime.block_on(queue.schedule_many(messages)).unwrap();

    let (sender, deliveries) = mpsc::channel();
    let victim = spawn(&server.url(), true, sender.clone());
    let held: Vec<_> = (0..4)
        .map(|_| deliveries.recv_timeout(PATIENCE).unwrap())
        .collect();
    let survivors = [(); 3].map(|()| spawn(&server.url(), false, sender.clone()));
    let mut handled = vec![deliveries.recv_timeout(PATIENCE).unwrap()];
    drop(victim);

    wait_until("the queue is empty", || {
        runtime.block_on(queue.stats()).unwrap() == Default::default()
    });
    drop((survivors, sender));
    handled.extend(deliveries);

    let mut attempts: HashMap<u64, Vec<u32>> = HashMap::new();
    for (number, attempt) in held.iter().chain(&handled) {
        let earlier = attempts.entry(*number).or_default();
        assert!(
            !earlier.contains(attempt),
            "message {number} had two leases at once"
        );
        earlier.push(*attempt);
    }
    assert_eq!(attempts.len() as u64, MESSAGES);
    assert!(held.iter().all(|(number, _)| attempts[number].len() > 1));
}

async fn handle(entry: Entry) -> Result<(), delay_durable::Failure> {
    println!("\nhandling {} {}", entry.json::<u64>()?, entry.attempts);
    let time = if env::var_os(HANG).is_some() {
        PATIENCE
    } else {
        Duration::from_millis(5)
    };
    sleep(time).await;
    Ok(())
}

/// Each message that the process starts on is sent as its number and attempt.
fn spawn(url: &str, hang: bool, deliveries: mpsc::Sender<(u64, u32)>) -> Consumer {
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "processes::a_killed_consumers"])
        .env(CONSUME, url)
        .envs(hang.then_some((HANG, "1")))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let output = BufReader::new(child.stdout.take().unwrap());
    thread::spawn(move || {
        for line in output.lines().map_while(Result::ok) {
            if let ["handling", number, attempt] = line.split(' ').collect::<Vec<_>>()[..] {
                let _ = deliveries.send((number.parse().unwrap(), attempt.parse().unwrap()));
            }
        }
    });
    Consumer(child)
}
