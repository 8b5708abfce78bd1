use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// A directory to run `delayq` in, and so a store of its own.
pub struct Shell(TempDir);

/// How a run ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A run under way, which a failing test does not leave behind.
pub struct Running(Option<Child>);

impl Shell {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// The file's text, or nothing if it is missing.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.path().read_dir().unwrap().next().is_none()
    }

    /// `line` is split at spaces, except inside single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_delayq"));
        for (index, part) in line.split('\'').enumerate() {
            if index % 2 == 1 {
                command.arg(part);
            } else {
                command.args(part.split_whitespace());
            }
        }
        command
            .current_dir(self.0.path())
            .env_remove("DELAYQ_STORE");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Ended {
        self.start(line).wait()
    }

    /// The output of a run that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(0), "{line}: {ended:?}");
        ended.stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        json_lines(&self.ok(line))
    }

    /// One text field of each line of output.
    #[track_caller]
    pub fn field(&self, line: &str, field: &str) -> Vec<String> {
        self.json(line)
            .iter()
            .map(|value| value[field].as_str().unwrap().to_owned())
            .collect()
    }

    /// One of the counts of the queue `q`; zero while there is no store.
    pub fn count(&self, name: &str) -> u64 {
        json_lines(&self.run("stats q --json").stdout)
            .first()
            .map_or(0, |stats| stats[name].as_u64().unwrap())
    }

    /// Puts `count` due messages in the queue `q`.
    pub fn fill(&self, count: usize) {
        self.write("fill.jsonl", numbered_lines(count));
        self.ok("put q --file fill.jsonl");
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        self.child()
            .stdin
            .as_mut()
            .unwrap()
            .write_all(input.as_ref())
            .unwrap();
    }

    #[cfg(unix)]
    pub fn signal(&mut self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(self.child()), signal)
            .unwrap();
    }

    /// Waits for the exit without reading output or closing input.
    #[cfg(unix)]
    pub fn wait_stalled(mut self) -> Ended {
        eventually("the exit", || self.child().try_wait().unwrap().is_some());
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn failed(&self, code: i32, causes: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:?}");
        for cause in causes {
            assert!(self.stderr.contains(cause), "no {cause:?} in {self:?}");
        }
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each line's payload is its number.
pub fn numbered_lines(count: usize) -> String {
    (1..=count)
        .map(|number| format!("{{\"payload\":\"{number}\"}}\n"))
        .collect()
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
