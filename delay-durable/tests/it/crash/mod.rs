//! Producers and consumers in real processes, killed at random moments.
//!
//! Each child is this test binary again, in `child::play_if_asked`. All report to one pipe, and
//! `history` then holds their reports against the guarantees.

mod child;
mod history;

use std::io::{BufRead, BufReader, PipeWriter};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use delay_durable::{List, State};
use rstest::rstest;

use self::child::Role;
use self::history::{Event, History};

/// Short, so that the messages of the killed come round again while the test runs.
const LEASE: Duration = Duration::from_millis(150);
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const CREW: [Role; 5] = [
    Role::Producer,
    Role::Producer,
    Role::Receiver,
    Role::Receiver,
    Role::Worker,
];

#[test]
fn killed_processes_break_no_guarantee() {
    child::play_if_asked();
    on_sqlite(15, 0);
}

#[rstest]
#[ignore = "a long run"]
fn long_run_of_two_hundred_rounds_on_sqlite(#[values(1, 2, 3, 4)] seed: u64) {
    on_sqlite(50, seed);
}

#[test]
#[cfg(feature = "redis")]
#[ignore = "needs a Redis server"]
fn fifty_rounds_on_redis() {
    let server = delay_redis_rig::Server::durable();
    run(&server.url(), 50, 0);
}

fn on_sqlite(rounds: usize, seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("crash.db");
    run(path.to_str().unwrap(), rounds, seed);
    let file = rusqlite::Connection::open(path).unwrap();
    let verdict: String = file
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
}

fn run(location: &str, rounds: usize, seed: u64) {
    let (reader, writer) = std::io::pipe().unwrap();
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(reader)
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });

    let mut spawned = 0;
    let mut spawn = |role| {
        spawned += 1;
        Process::spawn(role, location, spawned, &writer)
    };
    let mut crew = CREW.map(|role| Some(spawn(role)));
    let mut history = History::default();
    let mut random = fastrand::Rng::with_seed(seed);
    let (start, mut round) = (Instant::now(), 0);
    while round < rounds || !history.has_tested_everything() {
        assert!(
            round < rounds || start.elapsed() < PATIENCE,
            "too little happened: {}",
            history.summary()
        );
        // Counting reports rather than time gives a slow machine as much to check as a quick one.
        // The first round waits for none, so that it may land while the store is being created.
        for _ in 0..random.usize(..200) * round.min(1) {
            history.read(&lines.recv_timeout(PATIENCE).expect("the children hang"));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..10_000)));

        // With everyone gone, the next to open the store must recover it.
        let (is_everyone, victim) = (round % 5 == 0, random.usize(..CREW.len()));
        for (place, process) in crew.iter_mut().enumerate() {
            process.take_if(|_| is_everyone || place == victim);
        }
        for (process, role) in crew.iter_mut().zip(CREW) {
            process.get_or_insert_with(|| spawn(role));
        }
        round += 1;
    }
    drop((crew, writer));
    lines.iter().for_each(|line| history.read(&line));

    child::runtime()
        .block_on(drain(location, &mut history))
        .unwrap();
    assert_eq!(history.violations(), [""; 0]);
    println!("{round} rounds, {spawned} kills: {}", history.summary());
}

/// Receives whatever is left, however far off its deadline.
async fn drain(location: &str, history: &mut History) -> delay_durable::Result<()> {
    let queue = child::open(location).await?.with_lease(PATIENCE);
    let start = Instant::now();
    loop {
        let stats = queue.stats().await?;
        assert_eq!(stats.dead, 0);
        if stats.waiting + stats.in_flight == 0 {
            return Ok(());
        }
        assert!(
            start.elapsed() < PATIENCE,
            "the queue does not drain: {stats:?}"
        );
        for entry in queue.list(List::new(State::Waiting)).await?.entries {
            queue.reschedule(entry.id, Duration::ZERO).await?;
        }
        let deliveries = queue.receive_many(usize::MAX, Duration::ZERO).await?;
        assert_eq!(queue.ack_many(&deliveries).await?, []);
        for delivery in &deliveries {
            history.record(&child::name_of(delivery), Event::Survived);
        }
        tokio::time::sleep(LEASE / 10).await;
    }
}

/// Dropping it is `kill -9`.
struct Process(Child);

impl Process {
    fn spawn(role: Role, location: &str, number: u64, reports: &PipeWriter) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([
            "--exact",
            "crash::killed_processes_break_no_guarantee",
            "--nocapture",
        ]);
        command.env(
            child::PART,
            serde_json::to_string(&(role, location, number)).unwrap(),
        );
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(reports.try_clone().unwrap());
        Self(command.spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
