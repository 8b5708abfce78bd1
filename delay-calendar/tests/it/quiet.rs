use delay_calendar::{Error, QuietHours, Timestamp};
use rstest::rstest;

use crate::at;

fn quiet(text: &str) -> QuietHours {
    text.parse().unwrap()
}

#[rstest]
#[case("2025-01-03T21:59:59.999+08:00", "2025-01-03T21:59:59.999+08:00")]
#[case("2025-01-03T22:00+08:00", "2025-01-04T07:00+08:00")]
#[case("2025-01-04T00:00+08:00", "2025-01-04T07:00+08:00")]
#[case("2025-01-04T06:59:59.999+08:00", "2025-01-04T07:00+08:00")]
#[case("2025-01-04T07:00+08:00", "2025-01-04T07:00+08:00")]
#[case::before_1970("1969-01-04T06:59:59.999+08:00", "1969-01-04T07:00+08:00")]
#[case::before_1970("1969-01-04T21:59:59.999+08:00", "1969-01-04T21:59:59.999+08:00")]
fn a_window_includes_its_start_and_excludes_its_end(#[case] due: &str, #[case] allowed: &str) {
    let nights = quiet("22:00-07:00 in Asia/Shanghai");
    assert_eq!(nights.next_allowed(at(due)), at(allowed));
    assert_eq!(nights.is_quiet(at(due)), due != allowed);
}

// 2025-01-03 is a Friday.
#[rstest]
#[case::runs_into_the_next_day("fri 22:00-07:00", "2025-01-04T03:00Z", "2025-01-04T07:00Z")]
#[case::belongs_to_the_day_it_starts("fri 22:00-07:00", "2025-01-03T03:00Z", "2025-01-03T03:00Z")]
#[case::runs_into_the_next_week("sun 22:00-07:00", "2025-01-05T23:00Z", "2025-01-06T07:00Z")]
#[case::overlap_and_touch(
    "22:00-02:00; 01:00-06:00; 06:00-08:00",
    "2025-01-03T23:00Z",
    "2025-01-04T08:00Z"
)]
#[case::several_days("fri 18:00-mon 08:00", "2025-01-03T18:00Z", "2025-01-06T08:00Z")]
#[case::last_date_is_included("2025-01-03 to 2025-01-05", "2025-01-03T00:00Z", "2025-01-06T00:00Z")]
#[case::one_off_between_nights(
    "22:00-07:00; 2025-01-04 07:00-22:00",
    "2025-01-03T23:00Z",
    "2025-01-05T07:00Z"
)]
#[case::one_free_minute("mon 00:01-mon 00:00", "2025-01-06T00:01Z", "2025-01-13T00:00Z")]
#[case::no_windows("never", "2025-01-03T23:00Z", "2025-01-03T23:00Z")]
fn the_wait_ends_when_no_window_holds(
    #[case] windows: &str,
    #[case] due: &str,
    #[case] allowed: &str,
) {
    assert_eq!(
        quiet(&format!("{windows} in UTC")).next_allowed(at(due)),
        at(allowed)
    );
}

// New York skips 02:00-03:00 on 2025-03-09 and repeats 01:00-02:00 on 2025-11-02.
#[rstest]
#[case::end_is_skipped("22:00-02:30", "2025-03-09T01:00-05:00", "2025-03-09T03:00-04:00")]
#[case::first_pass("22:00-01:30", "2025-11-02T01:10-04:00", "2025-11-02T01:30-04:00")]
#[case::second_pass("22:00-01:30", "2025-11-02T01:10-05:00", "2025-11-02T01:30-05:00")]
#[case::clock_goes_back_out_of_it(
    "01:30-07:00",
    "2025-11-02T01:45-04:00",
    "2025-11-02T01:00-05:00"
)]
#[case::free_time_is_skipped("03:00-02:00", "2025-03-08T12:00-05:00", "2025-03-10T02:00-04:00")]
#[case::for_millennia(
    "2025-01-01 to 9000-06-30",
    "2025-01-03T00:00Z",
    "9000-07-01T00:00-04:00"
)]
fn windows_follow_the_clock_through_its_changes(
    #[case] windows: &str,
    #[case] due: &str,
    #[case] allowed: &str,
) {
    assert_eq!(
        quiet(&format!("{windows} in America/New_York")).next_allowed(at(due)),
        at(allowed)
    );
}

#[test]
fn a_past_one_off_window_returns_when_the_clock_goes_back() {
    let once = quiet("2025-11-02 01:00-01:30 in America/New_York");
    let periods: Vec<_> = once.periods_from(at("2020-01-01T00:00Z")).collect();
    let first = at("2025-11-02T01:00-04:00")..at("2025-11-02T01:30-04:00");
    let second = at("2025-11-02T01:00-05:00")..at("2025-11-02T01:30-05:00");
    assert_eq!(periods, [first, second]);
}

#[rstest]
#[case("00:00-12:00; 12:00-24:00")]
#[case("07:00-22:00; 22:00-07:00")]
#[case("weekdays; weekends")]
#[case("daily")]
fn hours_that_never_allow_are_refused(#[case] windows: &str) {
    assert_eq!(QuietHours::new("UTC", [windows]), Err(Error::NeverAllows));
}

#[test]
fn the_ends_of_the_calendar_are_answered() {
    let hours = quiet("9999-01-01 00:00 to 9999-12-31 23:59 in Europe/Berlin");
    assert_eq!(hours.next_allowed(at("9999-06-01T00:00Z")), Timestamp::MAX);
    assert_eq!(hours.next_allowed(Timestamp::MAX), Timestamp::MAX);
    assert_eq!(hours.next_allowed(Timestamp::MIN), Timestamp::MIN);
    assert_eq!(hours.periods_from(Timestamp::MIN).count(), 1);
}

#[test]
fn too_many_windows_are_refused_without_reading_them_all() {
    let endless = std::iter::repeat("22:00-07:00");
    assert!(QuietHours::new("UTC", endless.clone().take(QuietHours::MAX_WINDOWS)).is_ok());
    assert_eq!(QuietHours::new("UTC", endless), Err(Error::TooManyWindows));
}
