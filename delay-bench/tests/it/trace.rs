//! Reading traces as people save them.

use delay_bench::timers::script::{Call, Counts};
use delay_bench::trace::read;
use rstest::rstest;

const CLEAN: &str = "\
at_us,op,key,delay_us
0,schedule,café,10
1,schedule,b,10
2,schedule,café,20
3,cancel,b,
4,cancel,unknown,
22,schedule,café,0
22,cancel,café,
";

fn calls(bytes: impl AsRef<[u8]>) -> Vec<Call> {
    read(bytes.as_ref()).unwrap().calls
}

#[test]
fn what_is_due_fires_before_each_row() {
    let script = read(CLEAN.as_bytes()).unwrap();
    assert_eq!(
        script.expected.counts,
        Counts {
            fired: 2,
            cancelled: 1,
            rescheduled: 1
        }
    );
    assert_eq!((script.keys, script.peak), (2, 2));
}

#[rstest]
#[case::crlf(CLEAN.replace('\n', "\r\n"))]
#[case::carriage_returns(CLEAN.replace('\n', "\r"))]
#[case::byte_order_mark(format!("\u{feff}{CLEAN}"))]
#[case::semicolons(CLEAN.replace(',', ";"))]
#[case::tabs(CLEAN.replace(',', "\t"))]
#[case::spaces(CLEAN.replace(',', " , "))]
#[case::capitals(CLEAN.to_uppercase())]
#[case::title(format!("Timers, exported today\n\n{CLEAN}"))]
#[case::empty_rows(CLEAN.replace('\n', "\n\n,,,\n"))]
#[case::short_rows(CLEAN.replace(",\n", "\n"))]
#[case::repeated_header(CLEAN.replace("3,cancel", "at_us,op,key,delay_us\n3,cancel"))]
#[case::extra_column(CLEAN.lines().map(|line| format!("note,{line}\n")).collect())]
#[case::quoted_key(CLEAN.replace(",b,", ",\"b, \"\"or\"\"\nc\","))]
#[case::whole_decimals(CLEAN.replace(",10\n", ",10.0\n"))]
fn a_file_saved_another_way_reads_the_same(#[case] text: String) {
    assert_eq!(calls(text), calls(CLEAN));
}

#[test]
fn utf_16_reads_the_same() {
    let text = format!("\u{feff}{CLEAN}");
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(calls(bytes), calls(CLEAN));
}

#[test]
fn unix_times_count_from_the_first_row() {
    let text = "key,op,delay_us,at_us\na,schedule,5,1800000000000000\n";
    assert_eq!(calls(text)[..2], [Call::Poll(0), Call::Set(0, 5_000)]);
}

#[rstest]
#[case("5,pause,a,1", r#"op is "pause""#)]
#[case("4,schedule,a,1", "at_us goes back from 5 to 4")]
#[case("5,schedule,a,", "delay_us is empty")]
#[case("5,schedule,,1", "key is empty")]
#[case("5,schedule,a,-1", r#"delay_us is "-1""#)]
#[case("5,schedule,a,1.000", r#"delay_us is "1.000""#)]
#[case("5,schedule,a,9000000000000001", r#"delay_us is "9000000000000001""#)]
#[case("5,schedule,a,1,000", "the row has 5 fields and the header 4")]
#[case("5,cancel,\"a,\n6,cancel,b,", "a quote is never closed")]
fn a_bad_row_gets_its_line_and_cause(#[case] row: &str, #[case] cause: &str) {
    let text = format!("Title\nat_us,op,key,delay_us\n5,schedule,\"two\nlines\",1\n\n{row}\n");
    let message = format!("{:#}", read(text.as_bytes()).unwrap_err());
    assert!(
        message.starts_with(&format!("line 6: {cause}")),
        "{message}"
    );
}

#[rstest]
#[case(b"", "there is no header row")]
#[case(b"0,schedule,a,1\n", "there is no header row")]
#[case(b"at_ms,op,key,delay_us\n", "line 1: the header has no column at_us")]
#[case(
    b"at_us,op,key,key,delay_us\n",
    "line 1: the header has more than one column key"
)]
#[case(b"at_us,op,key,delay_us\n", "no row schedules anything")]
#[case(
    b"at_us,op,key,delay_us\n0,schedule,caf\xe9,1\n",
    "it is not Unicode text"
)]
fn a_file_that_is_no_trace_is_refused(#[case] bytes: &[u8], #[case] cause: &str) {
    let message = format!("{:#}", read(bytes).unwrap_err());
    assert!(message.starts_with(cause), "{message}");
}
