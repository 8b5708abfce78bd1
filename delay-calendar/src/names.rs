//! The English names of days and months, in full or cut short.

pub(crate) const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

pub(crate) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The position of the name that a lower-case `word` spells: `sat`, `satur`, `saturday` or `saturdays`.
pub(crate) fn position(names: &[&str], word: &str) -> Option<usize> {
    let word = word.strip_suffix('s').unwrap_or(word);
    names
        .iter()
        .position(|name| word.len() >= 3 && name.starts_with(word))
}

/// The three letters that a name prints as.
pub(crate) fn short(name: &str) -> &str {
    &name[..3]
}
