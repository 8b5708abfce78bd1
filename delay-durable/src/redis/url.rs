//! What a `redis://` URL says.
//!
//! No error here quotes the URL: in a mistyped one, any part may be a piece of the password.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

const OPTIONS: &str = "prefix, timeout, accept-data-loss, wait-for-replica, sentinel-user, \
                       sentinel-password, tls-ca, tls-cert and tls-key";

/// The longest `timeout`. Receipts must outlive every repeat of a call; see `lua/lib/call.lua`.
const MAX_TIMEOUT: Duration = Duration::from_secs(300);

/// A parsed URL.
#[derive(Debug)]
pub(super) struct Url {
    /// The servers to try in turn: Sentinels if `service` is set, else data nodes.
    pub hosts: Vec<Address>,
    /// The name under which the Sentinels know the primary.
    pub service: Option<String>,
    pub login: Login,
    pub sentinel_login: Login,
    pub database: u32,
    pub prefix: String,
    pub tls: Option<TlsFiles>,
    /// How long one call may take, with all its attempts.
    pub timeout: Duration,
    pub accept_data_loss: bool,
    pub wait_for_replica: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Default)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

/// PEM files. Without `authority`, the system's roots are trusted.
#[derive(Debug, Default)]
pub(super) struct TlsFiles {
    pub authority: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text
            .trim()
            .split_once("://")
            .ok_or("it must start with redis://")?;
        let (tls, sentinel) = parse_scheme(&scheme.to_ascii_lowercase())?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err(
                "in a password, write / as %2F and ? as %3F; in an option, @ as %40".into(),
            );
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));

        let default_port = if sentinel { 26379 } else { 6379 };
        let hosts = hosts
            .split(',')
            .map(|host| Address::parse(host, default_port));
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let service = sentinel.then(|| {
            decode(
                segments
                    .next()
                    .ok_or("name the primary: redis+sentinel://HOST/NAME")?,
            )
        });
        let database = match (segments.next().unwrap_or("0").parse(), segments.next()) {
            (Ok(database), None) => database,
            _ => return Err("the path must end with a database number, or with nothing".into()),
        };

        let mut url = Self {
            hosts: hosts
                .collect::<Option<_>>()
                .ok_or("each host must be HOST or HOST:PORT")?,
            service: service.transpose()?,
            login: Login::parse(login)?,
            sentinel_login: Login::default(),
            database,
            prefix: "delay".into(),
            tls: tls.then(TlsFiles::default),
            timeout: Duration::from_secs(10),
            accept_data_loss: false,
            wait_for_replica: true,
        };
        for (index, option) in query
            .split('&')
            .filter(|option| !option.is_empty())
            .enumerate()
        {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            url.set(&name.replace('_', "-"), decode(value)?)
                .map_err(|problem| format!("option {}: {problem}", index + 1))?;
        }
        if url
            .tls
            .as_ref()
            .is_some_and(|tls| tls.certificate.is_some() != tls.key.is_some())
        {
            return Err("tls-cert and tls-key go together".into());
        }
        Ok(url)
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        let flag = || {
            value
                .parse()
                .map_err(|_| format!("{name} must be true or false"))
        };
        let tls = self.tls.as_mut().ok_or("TLS needs the scheme rediss://");
        match name {
            "prefix" if value.is_empty() || value.contains(['{', '}']) => {
                return Err("prefix must not be empty, nor contain { or }".into());
            }
            "prefix" => self.prefix = value,
            "timeout" => {
                self.timeout = parse_timeout(&value)
                    .ok_or("timeout must be like 500ms or 10s, from 1ms to 300s")?;
            }
            "accept-data-loss" => self.accept_data_loss = flag()?,
            "wait-for-replica" => self.wait_for_replica = flag()?,
            "sentinel-user" => self.sentinel_login.user = Some(value),
            "sentinel-password" => self.sentinel_login.password = Some(value),
            "tls-ca" => tls?.authority = Some(value.into()),
            "tls-cert" => tls?.certificate = Some(value.into()),
            "tls-key" => tls?.key = Some(value.into()),
            _ => return Err(format!("unknown name; the options are {OPTIONS}")),
        }
        Ok(())
    }
}

/// Where the store is, without credentials.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            hosts,
            database,
            prefix,
            ..
        } = self;
        write!(f, "{}, database {database}, prefix {prefix:?}", hosts[0])
    }
}

/// Whether the scheme asks for TLS, and for Sentinel. A Cluster shows itself when it is reached.
fn parse_scheme(scheme: &str) -> Result<(bool, bool), String> {
    let (base, topology) = scheme.split_once('+').unwrap_or((scheme, "cluster"));
    match (base, topology) {
        ("redis" | "valkey" | "rediss" | "valkeys", "cluster" | "sentinel") => {
            Ok((matches!(base, "rediss" | "valkeys"), topology == "sentinel"))
        }
        _ => Err("the scheme must be redis, rediss, valkey or valkeys, \
                  alone or followed by +sentinel or +cluster"
            .into()),
    }
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let timeout = match text.strip_suffix("ms") {
        Some(millis) => Duration::from_millis(millis.parse().ok()?),
        None => Duration::from_secs(text.strip_suffix('s')?.parse().ok()?),
    };
    (!timeout.is_zero() && timeout <= MAX_TIMEOUT).then_some(timeout)
}

fn decode(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err("a %-escape is not UTF-8; write a plain % as %25".into()),
    }
}

impl Address {
    fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let port = match port {
            "" => default_port,
            _ => port.strip_prefix(':')?.parse().ok()?,
        };
        (!host.is_empty()).then(|| Self {
            host: host.into(),
            port,
        })
    }

    /// An address that the cluster node at `self` gave, where no host means "the same as mine".
    pub fn neighbour(&self, host: &str, port: u16) -> Self {
        let host = if host.is_empty() { &self.host } else { host };
        Self {
            host: host.into(),
            port,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Login {
    /// `user:password`, `:password`, or a password alone, as `redis-cli -u` reads them.
    fn parse(text: &str) -> Result<Self, String> {
        let (user, password) = text.split_once(':').unwrap_or(("", text));
        let part = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        Ok(Self {
            user: part(user)?,
            password: part(password)?,
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn hosts(url: &Url) -> Vec<String> {
        url.hosts.iter().map(Address::to_string).collect()
    }

    #[test]
    fn defaults_are_safe() {
        let url = Url::parse("redis://cache").unwrap();
        assert_eq!(hosts(&url), ["cache:6379"]);
        assert_eq!((url.database, url.prefix.as_str()), (0, "delay"));
        assert!(url.wait_for_replica && !url.accept_data_loss);
    }

    #[test]
    fn every_part_is_read() {
        let url = Url::parse(
            "rediss+sentinel://app:p%2Fw@s1,[::1]:5000/main/3\
             ?prefix=shop&timeout=250ms&accept_data_loss&sentinel-password=s%40&tls-ca=/ca.pem",
        )
        .unwrap();
        assert_eq!(hosts(&url), ["s1:26379", "[::1]:5000"]);
        assert_eq!((url.service.as_deref(), url.database), (Some("main"), 3));
        assert_eq!(url.login.user.as_deref(), Some("app"));
        assert_eq!(url.login.password.as_deref(), Some("p/w"));
        assert_eq!(url.sentinel_login.password.as_deref(), Some("s@"));
        assert_eq!(
            (url.prefix.as_str(), url.timeout),
            ("shop", Duration::from_millis(250))
        );
        assert!(url.accept_data_loss);
        assert_eq!(url.tls.unwrap().authority, Some("/ca.pem".into()));
    }

    #[rstest]
    #[case("redis://:a:b@c#d@host", "a:b@c#d")]
    #[case("redis://alone@host/", "alone")]
    #[case(" VALKEY://:100%@host\n", "100%")]
    fn passwords_are_read_as_people_type_them(#[case] text: &str, #[case] password: &str) {
        let url = Url::parse(text).unwrap();
        assert_eq!(url.login.password.as_deref(), Some(password));
        assert_eq!(hosts(&url), ["host:6379"]);
        assert!(!format!("{url:?}").contains(password));
    }

    #[rstest]
    #[case("redis://:hunter/2@host", "%2F")]
    #[case("redis://user:hunter", "HOST:PORT")]
    #[case("redis://:hunter@", "HOST:PORT")]
    #[case("redis://host/hunter", "database number")]
    #[case("redis://host?sentinel-password=a&hunter", "option 2: unknown")]
    #[case("redis://host?prefix={hunter}", "contain {")]
    #[case("redis://host?timeout=hunter", "500ms")]
    #[case("redis://host?accept-data-loss=hunter", "true or false")]
    #[case("redis://host?tls-ca=hunter", "rediss://")]
    #[case("rediss://host?tls-key=hunter", "go together")]
    #[case("redis+sentinel://:hunter@host", "name the primary")]
    #[case("redis+unix://:hunter@host", "scheme")]
    fn a_mistake_is_named_and_not_quoted(#[case] text: &str, #[case] cause: &str) {
        let error = Url::parse(text).unwrap_err();
        assert!(
            error.contains(cause) && !error.contains("hunter"),
            "{error}"
        );
    }
}
