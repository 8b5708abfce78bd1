//! Finds a Redis or Valkey server for the tests, or installs one.

use std::env;
use std::io::{IsTerminal, stdin};
use std::process::Command;

/// Each package manager, with the arguments that install a server.
const INSTALLERS: [(&str, &str); 6] = [
    ("brew", "install redis"),
    ("apt-get", "install -y redis-server"),
    ("dnf", "install -y valkey"),
    ("pacman", "-S --noconfirm valkey"),
    ("apk", "add redis"),
    ("zypper", "install -y redis"),
];

/// Makes sure that the tests can start a server. The error names the one command to run.
pub fn ensure() -> Result<(), String> {
    if available() {
        return Ok(());
    }
    let missing = "the Redis tests need redis-server or valkey-server (7.0 or later) on PATH";
    let Some((manager, arguments)) = INSTALLERS.into_iter().find(|(name, _)| on_path(name)) else {
        return Err(format!(
            "{missing}; install one, or set DELAY_REDIS_SERVER to its path"
        ));
    };

    let sudo = match (manager == "brew" || is_root(), stdin().is_terminal()) {
        (true, _) => "",
        (false, true) => "sudo ",
        // With nobody to type a password, sudo must fail rather than wait.
        (false, false) => "sudo -n ",
    };
    let mut install = format!("{sudo}{manager} {arguments}");
    if manager == "apt-get" {
        // A fresh image has no package lists. One broken source must not stop the install.
        install = format!("{sudo}apt-get update; {install}");
    }

    eprintln!("{missing}; installing one with `{install}`");
    let status = Command::new("sh").args(["-c", &install]).status();
    if status.is_ok_and(|status| status.success()) && available() {
        Ok(())
    } else {
        Err(format!(
            "{missing}; run `{}`",
            install.replace("sudo -n", "sudo")
        ))
    }
}

fn available() -> bool {
    env::var_os("DELAY_REDIS_SERVER").is_some()
        || on_path("redis-server")
        || on_path("valkey-server")
}

fn on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

fn is_root() -> bool {
    Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|output| output.stdout.trim_ascii() == b"0")
}
