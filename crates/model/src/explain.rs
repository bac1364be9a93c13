//! Says which words and facts made a score, in the message's own words.

use std::collections::HashMap;

use mailweir_features::{Field, ParsedMessage};
use serde::{Deserialize, Serialize};

use crate::blend::TEXT;
use crate::layout::rows_of;
use crate::lesson::Owner;
use crate::model::{Assessment, Decided, Model};
use crate::score::Score;

/// A score and its reasons. The reasons' points and the baseline add up to the score.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    /// The score.
    pub score: Score,
    /// From the most spammy to the most hammy.
    pub reasons: Vec<Reason>,
    /// The points that come from the message's length and kind, and from no one token.
    pub baseline: f64,
    /// The part of the reasons' points that only this mailbox has taught.
    pub personal: f64,
}

/// One word, phrase or fact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reason {
    /// Where in the message it is.
    pub place: String,
    /// What it is.
    pub text: String,
    /// Its part of the score: positive for spam.
    pub points: f64,
}

pub(crate) fn place(field: Field) -> &'static str {
    match field {
        Field::Subject => "subject",
        Field::Sender => "sender",
        Field::Headers => "headers",
        Field::Words | Field::Pairs | Field::Grams => "text",
        Field::Links => "links",
        Field::Markup => "markup",
        Field::Facts | Field::Evidence => "facts",
        Field::Pictures => "pictures",
        Field::Files => "attachments",
    }
}

impl Model {
    /// Scores a message and says why.
    pub fn explain(&self, parsed: &ParsedMessage, owner: Option<Owner>) -> Explanation {
        let (tokens, names) = parsed.named_tokens(self.summary.key);
        let (fisher, Assessment { score, signs, familiarity, .. }) =
            (&self.fisher, self.assess(&tokens, owner));
        let (shares, starter) = (self.tuning().blend.shares(familiarity), tokens.starter);
        let Decided { tokens, share_of_text, .. } = self.deciding_view(&tokens, owner);
        let image = fisher.project(&tokens).0;
        let mut in_mixture = vec![0.0; fisher.shape.common_tokens + 1];
        for &(lane, projection) in &image.nearest {
            let (block, rows) =
                (&fisher.shape.components[lane].1, &fisher.rows[fisher.component_rows(lane)]);
            block
                .parts(rows, image.common.get(0), projection)
                .for_each(|(token, part)| in_mixture[token + 1] += part);
        }
        let mut parts: HashMap<(&str, &str), f32> = HashMap::new();
        let mut credit = |field: Field, token: u32, part: f32| {
            let share = shares.learned * if TEXT.contains(&field) { share_of_text } else { 1.0 };
            *parts.entry((place(field), names.get(field, token))).or_default() += share * part;
        };
        for (index, field) in Field::ALL.into_iter().enumerate() {
            let (rows, common_names) =
                (&fisher.rows[rows_of(field)], &fisher.common_names[rows_of(field)]);
            for (token, part) in
                fisher.shape.fields[index].parts(rows, tokens.get(index), image.fields[index])
            {
                credit(
                    field,
                    token as u32,
                    part + std::mem::take(&mut in_mixture[usize::from(common_names[token])]),
                );
            }
        }
        fisher
            .private
            .parts(fisher.private_vector(&tokens, owner))
            .for_each(|(field, token, part)| credit(field, token, part));
        for (place, name, weight) in names.starter.get(starter.view).into_iter().flatten() {
            *parts.entry((self::place(place.field()), name)).or_default() +=
                shares.starter * weight;
        }
        parts.extend(signs.iter().map(|sign| (("evidence", sign.statement()), self.weight(sign))));

        // Points are the margin stretched, so the reasons share them out alike.
        let stretch = score.points_per_margin(self.summary.threshold);
        let reason = |((place, text), margin): ((&str, &str), f32)| Reason {
            place: place.into(),
            text: text.into(),
            points: stretch * f64::from(margin),
        };
        let mut reasons: Vec<_> =
            parts.into_iter().filter(|&(_, margin)| margin != 0.0).map(reason).collect();
        reasons.sort_by(|a, b| b.points.total_cmp(&a.points).then_with(|| a.text.cmp(&b.text)));
        let baseline = score.points - reasons.iter().map(|reason| reason.points).sum::<f64>();
        Explanation {
            score,
            reasons,
            baseline,
            personal: stretch * f64::from(shares.learned * fisher.private_margin(&tokens, owner)),
        }
    }
}
