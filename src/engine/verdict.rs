//! What a score means for a message in transit, once the admin's own rules have had their say.

use serde::{Deserialize, Serialize};

use crate::message::folder_header;
use crate::model::sorter::Suggestion;
use crate::model::{SPAM_POINTS, Score};

/// `X-Spam-Level` has at most this many stars, as SpamAssassin's does.
const MAX_STARS: usize = 50;

/// What the engine says of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// Its score.
    pub score: Score,
    /// Whether that rests on enough to overrule another filter.
    pub ready: bool,
    /// Whether the admin wants it refused.
    pub reject: bool,
    /// The folder for it, if it is ham in transit to a mailbox that has a sorter.
    pub suggestion: Option<Suggestion>,
}

impl Verdict {
    /// The headers that take the place of a message's verdict headers. They give no verdict on spam if it
    /// has another filter's and that is to stay. Some rules match "yes" anywhere, so none quotes the message.
    pub fn headers(&self, has_verdict: bool) -> Vec<(&'static str, String)> {
        let folder = self
            .suggestion
            .as_ref()
            .and_then(|one| folder_header::value(&one.folder, one.folder_sure));
        let folder = folder.map(|value| (folder_header::NAME, value));
        if has_verdict && !self.ready {
            return folder.into_iter().collect();
        }
        let (is_spam, points) = (self.score.is_spam(), self.score.rounded());
        let mut headers = Vec::new();
        if is_spam {
            headers.extend([("X-Spam-Flag", "YES".into()), ("X-Spam", "Yes".into())]);
        }
        headers.push((
            "X-Spam-Status",
            format!(
                "{}, score={points:.1} required={SPAM_POINTS:.1}",
                if is_spam { "Yes" } else { "No" }
            ),
        ));
        headers.extend(
            (points >= 1.0).then(|| ("X-Spam-Level", "*".repeat(MAX_STARS.min(points as usize)))),
        );
        headers.extend(folder);
        headers
    }
}
