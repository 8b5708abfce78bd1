/// Why a rule was refused.
///
/// The `text` in a variant is the start of the offending input. It prints quoted and escaped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not a window, a cron expression, a duration or a rule.
    #[error("invalid {what} {text:?}: {reason}")]
    Invalid {
        /// What the text should have been.
        what: &'static str,
        /// The text.
        text: String,
        /// What is wrong with it, and what to write instead.
        reason: String,
    },
    /// The name is not in the IANA time zone database.
    #[error("unknown time zone {text:?}: use an IANA name, such as Europe/Berlin or UTC")]
    UnknownZone {
        /// The name.
        text: String,
    },
    /// The windows leave no minute of the week free.
    #[error("these quiet hours cover the whole week, so nothing would ever be allowed")]
    NeverAllows,
    /// The cron expression names no time that exists, such as 30 February.
    #[error("the cron expression {text:?} never fires: no such date and time exists in its zone")]
    NeverFires {
        /// The expression.
        text: String,
    },
    /// There are more than [`QuietHours::MAX_WINDOWS`](crate::QuietHours::MAX_WINDOWS) windows.
    #[error(
        "quiet hours can have at most {} windows",
        crate::QuietHours::MAX_WINDOWS
    )]
    TooManyWindows,
}

impl Error {
    pub(crate) fn invalid(what: &'static str, text: &str, reason: impl Into<String>) -> Self {
        Self::Invalid {
            what,
            text: excerpt(text),
            reason: reason.into(),
        }
    }

    /// Refuses text that is far longer than any real window, expression or duration.
    pub(crate) fn check_length(what: &'static str, text: &str) -> Result<(), Self> {
        const MAX_BYTES: usize = 1024;
        if text.len() > MAX_BYTES {
            return Err(Self::invalid(
                what,
                text,
                format!("it is longer than {MAX_BYTES} bytes"),
            ));
        }
        Ok(())
    }
}

/// Enough of `text` to recognise it by.
pub(crate) fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
