//! Random URLs for the parser.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::url::Url;

const JUNK: &str =
    r"([:/?@,&=%\[\]#é ]|%[0-9a-f]{2}|[0-9]{1,21}|timeout=|prefix=|tls-ca|ms|s){0,5}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mistake_shows_the_password(
        scheme in r"rediss?(\+sentinel|\+cluster)?", before in JUNK, after in JUNK, rest in JUNK,
    ) {
        let shown = match Url::parse(&format!("{scheme}://user:{before}hunter{after}@host{rest}")) {
            Ok(url) => format!("{url} {url:?}"),
            Err(reason) => reason,
        };
        prop_assert!(!shown.contains("hunter"), "{shown}");
    }

    #[test]
    fn any_escaped_password_is_read_exactly(password in "(?s).{1,20}") {
        let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC);
        let url = Url::parse(&format!("redis://:{escaped}@host")).unwrap();
        prop_assert_eq!(url.login.password, Some(password));
    }
}
