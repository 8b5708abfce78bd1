//! Random lines for the import parser.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::read::draft;

const FIELD: &str = "payload|payload_base64|after|at|key|group|id|repeat";
const VALUE: &str = r#"null|-?[0-9.e]{1,22}|\[\]|"([0-9]{1,20}|ms|[smhd ]|-|\\ud800|\\n|=|é|9999-12-31|2030-02-30|T24:00:00|T23:59:60|Z|\+25:00){0,4}"?"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_line_is_refused_with_a_reason_or_has_one_payload(fields in prop::collection::vec((FIELD, VALUE), 0..4)) {
        let members: Vec<_> = fields.iter().map(|(name, value)| format!("{name:?}:{value}")).collect();
        let payloads = fields.iter().filter(|(name, value)| name.starts_with("payload") && value != "null");
        match draft(format!("{{{}}}", members.join(",")).as_bytes()) {
            Ok(draft) => prop_assert!(draft.is_some() && payloads.count() == 1),
            Err(reason) => prop_assert!((1..400).contains(&reason.len()), "{reason}"),
        }
    }

    #[test]
    fn any_text_is_kept_exactly(payload in "(?s).{0,20}", key in "(?s).{0,20}") {
        let line = serde_json::json!({ "payload": payload, "key": key }).to_string();
        let draft = draft(line.as_bytes()).unwrap().unwrap();
        prop_assert_eq!((draft.payload, draft.key), (payload.into_bytes(), Some(key)));
    }
}
