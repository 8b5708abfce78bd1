//! The Lua scripts, each joined with the parts of `lua/lib` that it uses.

use std::sync::OnceLock;

/// A script, and how it is run.
pub(super) struct Script {
    pub source: &'static str,
    pub repeat: Repeat,
    hash: OnceLock<String>,
}

/// What keeps a script safe when its reply is lost, and when its server is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    /// Running it again does no harm.
    Harmless,
    /// It finds its own earlier work. A repeat says that it is one and leaves a receipt, so that an
    /// earlier copy which arrives late does nothing. An idle consumer thus writes nothing.
    Announced,
    /// It leaves a receipt, from which a repeat is answered.
    Receipt,
    /// It leaves a receipt, and a replica must confirm it.
    Confirmed,
}

impl Script {
    pub fn hash(&self) -> &str {
        self.hash
            .get_or_init(|| redis::Script::new(self.source).get_hash().to_owned())
    }
}

macro_rules! scripts {
    ($($name:ident: $repeat:ident, $flags:literal, [$($file:literal),*];)*) => {$(
        pub(super) static $name: Script = Script {
            source: concat!(
                "#!lua flags=", $flags, "\n",
                include_str!("lua/lib/call.lua"),
                $(include_str!(concat!("lua/", $file, ".lua"))),*
            ),
            repeat: Repeat::$repeat,
            hash: OnceLock::new(),
        };
    )*};
}

// A full server refuses only what adds data. It could never be drained if it refused the rest.
scripts! {
    PUT: Confirmed, "", ["lib/replay", "put", "lib/messages", "lib/leases", "put_conflicts"];
    SET_RULES: Confirmed, "", ["lib/replay", "lib/messages", "set_rules"];
    EDIT: Confirmed, "allow-oom", ["lib/replay", "lib/messages", "lib/leases", "edit"];
    CLEAR: Confirmed, "allow-oom", ["lib/replay", "lib/messages", "lib/leases", "clear"];
    SET_PAUSED: Confirmed, "allow-oom", ["lib/replay", "lib/messages", "set_paused"];
    SETTLE: Receipt, "allow-oom", ["lib/replay", "lib/messages", "lib/leases", "ack", "settle"];
    RETIME: Receipt, "allow-oom", ["lib/replay", "lib/messages", "retime"];
    CLAIM: Announced, "allow-oom", ["lib/messages", "lib/leases", "lib/entries", "claim"];
    FIND: Harmless, "allow-oom", ["lib/messages", "lib/leases", "lib/entries", "find"];
    LIST: Harmless, "allow-oom", ["lib/messages", "lib/leases", "lib/entries", "list"];
    STATS: Harmless, "allow-oom", ["lib/messages", "lib/leases", "stats"];
    RULES: Harmless, "allow-oom", ["lib/messages", "rules"];
}
