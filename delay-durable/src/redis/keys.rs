//! The names of keys.

use super::url::Url;

/// In the order that `lua/lib/call.lua` takes them. The channel follows.
const PARTS: [&str; 9] = [
    "meta", "waiting", "records", "holders", "leases", "leased", "index", "blobs", "rules",
];

/// The one key that belongs to no queue.
pub(super) fn catalog(url: &Url) -> String {
    format!("{}:store", url.prefix)
}

/// The keys of one queue. Its name is their hash tag, so they share a Cluster slot.
pub(super) struct QueueKeys {
    stem: String,
    database: u32,
}

impl QueueKeys {
    pub const COUNT: usize = PARTS.len() + 1;

    pub fn new(url: &Url, queue: &str) -> Self {
        let mut stem = String::with_capacity(url.prefix.len() + queue.len() + 24);
        stem.extend([&url.prefix, ":{"]);
        for character in queue.chars() {
            match character {
                '%' => stem.push_str("%25"),
                '{' => stem.push_str("%7B"),
                '}' => stem.push_str("%7D"),
                _ => stem.push(character),
            }
        }
        stem.push_str("}:");
        Self {
            stem,
            database: url.database,
        }
    }

    pub fn meta(&self) -> String {
        format!("{}{}", self.stem, PARTS[0])
    }

    /// Channels are shared by all databases, so the name has the database's number.
    pub fn channel(&self) -> String {
        format!("{}wake:{}", self.stem, self.database)
    }

    pub fn add_to(mut self, command: &mut redis::Cmd) {
        let stem = self.stem.len();
        for part in PARTS {
            self.stem.push_str(part);
            command.arg(&self.stem);
            self.stem.truncate(stem);
        }
        command.arg(self.channel());
    }
}
