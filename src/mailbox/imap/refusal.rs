//! The ways in which a server says no. They differ in when we may ask again.
//!
//! IMAP has no code for throttling, so the providers' own words are looked for.

use std::fmt;
use std::time::Duration;

/// A server that throttles us and names no time is left alone for this long,
const USUAL_WAIT: Duration = Duration::from_mins(5);
/// and one that names a time for at most this long.
const MAX_WAIT: Duration = Duration::from_hours(24);

/// How Microsoft, Gmail and Yahoo say that they throttle.
const THROTTLING: [&str; 6] = [
    "is throttled",
    "[throttled]",
    "backoff time",
    "rate limit",
    "bandwidth limit",
    "too many requests",
];
/// The codes of RFC 5530 with which a login may be refused whatever the password.
const UNAVAILABLE: [&str; 4] = ["[unavailable]", "[limit]", "[inuse]", "[serverbug]"];

/// The server refused a command. The connection is still good.
#[derive(Debug)]
pub(super) struct Refused(pub String);

/// The server wants no command for a while.
#[derive(Clone, Debug)]
pub(super) struct Throttled {
    words: String,
    pub wait: Duration,
}

/// The server turned the user or the secret down. Trying again at once could get the account locked.
#[derive(Debug)]
pub(super) struct LoginRefused(String);

impl Throttled {
    /// What a server's words ask for, if they throttle. They may repeat a folder's name from the command.
    pub fn from_words(words: &str, command: &str) -> Option<Self> {
        let (text, command) = (words.to_lowercase(), command.to_lowercase());
        THROTTLING.iter().find(|phrase| text.contains(**phrase) && !command.contains(**phrase))?;
        let named = text.split_once("backoff time:").and_then(|(_, rest)| {
            Some(Duration::from_millis(rest.split_whitespace().next()?.parse().ok()?))
        });
        Some(Self { words: words.into(), wait: named.unwrap_or(USUAL_WAIT).min(MAX_WAIT) })
    }
}

/// Why a server did not let us in, given its words. `is_denial` says that they were a NO to the login itself.
pub(super) fn login_failure(words: &str, is_denial: bool) -> anyhow::Error {
    let text = words.to_lowercase();
    let is_crowded = (text.contains("connections") || text.contains("sessions"))
        && ["too many", "maximum", "limit"].iter().any(|phrase| text.contains(phrase));
    if let Some(throttled) = Throttled::from_words(words, "") {
        throttled.into()
    } else if is_crowded {
        anyhow::anyhow!(
            "the account has too many connections ({words}); close some mail clients (trying again meanwhile)"
        )
    } else if is_denial && !UNAVAILABLE.iter().any(|code| text.contains(code)) {
        LoginRefused(words.into()).into()
    } else {
        anyhow::anyhow!("the server takes no login just now ({words})")
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Display for Throttled {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.wait.as_millis().div_ceil(1000);
        write!(out, "the server is throttling us ({}); waiting {seconds} s", self.words)
    }
}

impl fmt::Display for LoginRefused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = &self.0;
        write!(
            out,
            "the server refused the login ({words}); check the user and the password, and reload"
        )
    }
}

impl std::error::Error for Refused {}
impl std::error::Error for Throttled {}
impl std::error::Error for LoginRefused {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_the_one_that_the_server_names() {
        let wait = |words: &str| Throttled::from_words(words, "UID FETCH 1").map(|it| it.wait);
        let microsoft = "Request is throttled. Suggested Backoff Time: 299910 milliseconds";
        assert_eq!(wait(microsoft), Some(Duration::from_millis(299_910)));
        assert_eq!(wait(&microsoft.replace("299910", "99999999999999")), Some(MAX_WAIT));
        assert_eq!(
            wait("[OVERQUOTA] Account exceeded command or bandwidth limits"),
            Some(USUAL_WAIT)
        );
        assert_eq!(wait("[UNAVAILABLE] Server error while fetching messages"), None);
    }

    #[test]
    fn a_folders_name_is_not_taken_for_throttling() {
        assert!(
            Throttled::from_words("No such folder: Rate limits", "EXAMINE \"Rate limits\"")
                .is_none()
        );
    }

    #[test]
    fn only_a_denial_without_another_cause_blames_the_password() {
        for (words, is_blamed) in [
            ("[AUTHENTICATIONFAILED] Invalid credentials (Failure)", true),
            ("LOGIN failed.", true),
            ("[ALERT] Too many simultaneous connections. (Failure)", false),
            ("Maximum number of connections from user+IP exceeded", false),
            ("[LIMIT] LOGIN Rate limit hit.", false),
            ("[UNAVAILABLE] Temporary authentication failure.", false),
        ] {
            assert_eq!(login_failure(words, true).is::<LoginRefused>(), is_blamed, "{words}");
        }
    }
}
