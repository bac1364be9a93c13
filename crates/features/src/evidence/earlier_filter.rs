//! Reads the score and the findings of a filter that stands before us, and that the admin trusts.
//!
//! A sender can write the same headers. So of several scores the highest counts.

use mailweir_message::Message;
use mailweir_message::verdict_headers::original_name;
use serde::{Deserialize, Serialize};

use super::signs::Sign;

/// Later findings give no tokens.
const MAX_FINDINGS: usize = 40;
/// Rspamd's headers name the score at which it rejects. It tags mail from this share of that.
const RSPAMD_TAG_SHARE: f64 = 0.4;

/// The filters whose headers can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum EarlierFilter {
    /// `X-Spamd-Result`, or the shorter headers that Rspamd can write in its place.
    Rspamd,
    /// `X-Spam-Status`, as SpamAssassin and Amavis write it.
    SpamAssassin,
    /// The spam confidence level of Exchange and Microsoft 365.
    Microsoft,
}

impl TryFrom<String> for EarlierFilter {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "rspamd" => Ok(Self::Rspamd),
            "spamassassin" | "amavis" => Ok(Self::SpamAssassin),
            "microsoft" => Ok(Self::Microsoft),
            _ => Err(format!("{name:?} is not one of rspamd, spamassassin and microsoft")),
        }
    }
}

/// What the earlier filter made of a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierVerdict {
    /// Its score, in percent of the score at which it calls mail spam.
    pub percent: i32,
    /// The names of its rules that matched.
    pub findings: Vec<String>,
}

impl EarlierVerdict {
    fn new(score: f64, threshold: f64) -> Self {
        Self { percent: (100.0 * score / threshold.max(1.0)) as i32, findings: Vec::new() }
    }

    fn with<'a>(self, names: impl Iterator<Item = &'a str>) -> Self {
        let is_name = |name: &&str| {
            (2..=60).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        };
        let findings = names.map(str::trim).filter(is_name).take(MAX_FINDINGS);
        Self { findings: findings.map(Into::into).collect(), ..self }
    }

    pub(crate) fn sign(&self) -> Option<Sign> {
        match self.percent {
            200.. => Some(Sign::EarlierFilterIsSure),
            100.. => Some(Sign::EarlierFilterSaysSpam),
            50.. => Some(Sign::EarlierFilterDoubts),
            1.. => None,
            _ => Some(Sign::EarlierFilterSaysHam),
        }
    }
}

/// The number at the start of a text.
fn number(text: &str) -> Option<f64> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len());
    text[..end].parse().ok()
}

fn number_after(text: &str, label: &str) -> Option<f64> {
    number(text.split_once(label)?.1)
}

/// Reads `default: True [12.30 / 15.00]; PHISHING(7.00)[a.example]; R_SPF_ALLOW(-0.20)[]`.
fn spamd_result(value: &str) -> Option<EarlierVerdict> {
    let (score, limit) = (number_after(value, "[")?, number_after(value, "/")?);
    let scored = value.split(';').skip(1).filter_map(|symbol| symbol.split_once('('));
    let against = scored.filter(|(_, rest)| number(rest) > Some(0.0)).map(|(name, _)| name);
    Some(EarlierVerdict::new(score, RSPAMD_TAG_SHARE * limit).with(against))
}

/// Reads `Yes, score=7.3 required=5.0 tests=URIBL_BLACK,HTML_MESSAGE autolearn=no`.
fn spam_status(value: &str, usual_threshold: f64) -> Option<EarlierVerdict> {
    let score = number_after(value, "score=").or_else(|| number_after(value, "hits="))?;
    let threshold = number_after(value, "required=").unwrap_or(usual_threshold);
    let tests = value.split_once("tests=").map_or("", |(_, tests)| tests);
    Some(EarlierVerdict::new(score, threshold).with(tests.split([',', ' ', '\t', '[', ']', '='])))
}

impl EarlierFilter {
    /// The gravest verdict among a message's headers, under their own names or those that we gave them.
    pub(crate) fn verdict(self, message: &Message) -> Option<EarlierVerdict> {
        let verdicts = message.headers.iter().filter_map(|(name, value)| {
            let is_ours = name == "x-spam-status" && is_our_status(value);
            self.read(original_name(name), value).filter(|_| !is_ours)
        });
        verdicts.max_by_key(|verdict| (verdict.percent, verdict.findings.len()))
    }

    fn read(self, name: &str, value: &str) -> Option<EarlierVerdict> {
        match (self, name) {
            (Self::Rspamd, "x-spamd-result") => spamd_result(value),
            (Self::Rspamd, "x-rspamd-score") => Some(EarlierVerdict::new(number(value)?, 6.0)),
            (Self::Rspamd, "x-rspamd-action") if value.trim() == "add header" => {
                Some(EarlierVerdict::new(1.0, 1.0))
            }
            (Self::Rspamd, "x-spam-status") => spam_status(value, 6.0),
            (Self::SpamAssassin, "x-spam-status") => spam_status(value, 5.0),
            (Self::Microsoft, "x-ms-exchange-organization-scl") => confidence(number(value)?),
            (Self::Microsoft, "x-forefront-antispam-report") => {
                confidence(number_after(value, "SCL:")?)
            }
            _ => None,
        }
    }
}

/// Microsoft calls mail spam from level 5, and is sure at 9. Levels up to 1 are all plain ham.
fn confidence(level: f64) -> Option<EarlierVerdict> {
    Some(EarlierVerdict::new(level - 1.0, 4.0))
}

/// Whether an `X-Spam-Status` has the form that mailweir writes, which names no tests.
fn is_our_status(value: &str) -> bool {
    let words: Vec<_> = value.split_whitespace().collect();
    matches!(words[..], [_, score, last] if score.starts_with("score=") && last.starts_with("required="))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(filter: EarlierFilter, headers: &str) -> Option<(i32, String)> {
        let verdict = filter.verdict(&Message::read(format!("{headers}\n\n").as_bytes()))?;
        Some((verdict.percent, verdict.findings.join(" ")))
    }

    #[test]
    fn each_filters_score_is_put_on_one_scale() {
        let rspamd = "X-Spamd-Result: default: False [12.00 / 15.00];\n\tDBL_PHISH(7.00)[a.example:url];\n\tR_SPF_ALLOW(-0.20)[+a]";
        assert_eq!(read(EarlierFilter::Rspamd, rspamd), Some((200, "DBL_PHISH".into())));
        let amavis = "X-Spam-Status: Yes, score=6.5 tagged_above=2 required=5\n tests=[URIBL_BLACK=1.7,\n HTML_MESSAGE=0.001] autolearn=no";
        let expected = Some((130, "URIBL_BLACK HTML_MESSAGE".into()));
        assert_eq!(read(EarlierFilter::SpamAssassin, amavis), expected);
        let microsoft = "X-Forefront-Antispam-Report: CIP:192.0.2.1;SCL:9;SFV:SPM";
        assert_eq!(read(EarlierFilter::Microsoft, microsoft), Some((200, String::new())));
        assert_eq!(read(EarlierFilter::Microsoft, rspamd), None);
    }

    #[test]
    fn a_forged_low_score_hides_no_real_one_and_our_own_is_not_the_filters() {
        let forged = "X-Spam-Status: No, score=-99 required=5.0 tests=none";
        let real = "X-Mailweir-Earlier-X-Spam-Status: Yes, score=10 required=5.0 tests=none";
        let both = format!("{forged}\n{real}");
        assert_eq!(read(EarlierFilter::SpamAssassin, &both), Some((200, String::new())));
        let ours = "X-Spam-Status: Yes, score=9.0 required=5.0";
        assert_eq!(read(EarlierFilter::SpamAssassin, ours), None);
    }
}
