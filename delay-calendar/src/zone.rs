use std::fmt;

use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::error::{Error, excerpt};

/// A time zone with an IANA name, which means the same on every host.
#[derive(Debug, Clone)]
pub(crate) struct Zone {
    pub(crate) rules: TimeZone,
}

impl Zone {
    pub(crate) fn named(name: &str) -> Result<Self, Error> {
        // Files that sit among the zones but differ from host to host, or stand for no zone.
        const NOT_ZONES: [&str; 4] = ["localtime", "posixrules", "Factory", "Etc/Unknown"];
        let is_zone = |name: &str| {
            !NOT_ZONES.contains(&name) && !name.starts_with("posix/") && !name.starts_with("right/")
        };
        let name = name.trim();
        // The host's database is the fresher one, but may leave out old names such as Asia/Calcutta.
        TimeZone::get(name)
            .or_else(|_| TimeZoneDatabase::bundled().get(name))
            .ok()
            .filter(|rules| rules.iana_name().is_some_and(is_zone))
            .map(|rules| Self { rules })
            .ok_or_else(|| Error::UnknownZone {
                text: excerpt(name),
            })
    }

    /// Splits `RULE in ZONE` into the rule and the zone's name.
    pub(crate) fn split_off<'a>(
        what: &'static str,
        text: &'a str,
    ) -> Result<(&'a str, &'a str), Error> {
        let last_word = |text: &'a str| text.trim_end().rsplit_once(char::is_whitespace);
        last_word(text)
            .and_then(|(rest, zone)| {
                let (rule, word) = last_word(rest)?;
                word.eq_ignore_ascii_case("in").then_some((rule, zone))
            })
            .ok_or_else(|| {
                Error::invalid(
                    what,
                    text,
                    "end it with a time zone, such as \"in Europe/Berlin\"",
                )
            })
    }

    fn name(&self) -> &str {
        self.rules
            .iana_name()
            .expect("only zones with a name are accepted")
    }
}

// By name, so that a rule still equals itself after the host's database is updated.
impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Zone {}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
