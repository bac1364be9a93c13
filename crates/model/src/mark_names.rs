//! Puts into words the marks of other filters that a model ignores, for `status`.

use std::collections::BTreeMap;

use mailweir_features::{Field, KnownMark, ParsedMessage};

use crate::class::Class;
use crate::explain::place;
use crate::marks::{Findings, Wrappers};
use crate::model::Model;

/// A known mark is named if this share of a class has it.
const MIN_SHARE: f32 = 0.1;
/// Most added headers say nothing of the class. One is named if its shares of the classes differ by this much.
const MIN_HEADER_GAP: f32 = 0.3;
/// No more tokens than this are named for one class and one part of the message.
const MAX_NAMED: usize = 12;

impl Model {
    /// Notes in the summary which marks are on this sample of the model's lessons.
    pub fn name_marks(&mut self, sample: &[(Class, ParsedMessage)]) {
        let Findings { fields, wrappers, .. } = &self.marks.found;
        let mut lines = [known_marks(sample), self.found_marks(sample)].concat();
        lines.extend(fields.iter().map(|&field| format!("all else about the {}", place(field))));
        lines.extend(
            (*wrappers == Wrappers::Found)
                .then(|| "the wrapper around spam that has the original attached".into()),
        );
        self.summary.marks = lines;
    }

    fn found_marks(&self, sample: &[(Class, ParsedMessage)]) -> Vec<String> {
        // Pairs and runs of characters only repeat the words.
        let mut marks = self.marks.found.tokens.clone();
        marks.retain(|mark| mark.gap > 0.0 && !matches!(mark.field, Field::Pairs | Field::Grams));
        let mut names = vec![String::new(); marks.len()];
        for (_, parsed) in sample {
            if names.iter().all(|name| !name.is_empty()) {
                break;
            }
            let known = parsed.named_tokens(self.summary.key).1;
            for (mark, name) in marks.iter().zip(&mut names).filter(|(_, name)| name.is_empty()) {
                known.get(mark.field, mark.token).clone_into(name);
            }
        }
        let mut groups: Vec<(Class, &str, Vec<&str>)> = Vec::new();
        for (mark, name) in marks.iter().zip(&names).filter(|(_, name)| !name.is_empty()) {
            let (place, name) = (place(mark.field), name.trim_start_matches("subject: "));
            match groups.iter_mut().find(|group| (group.0, group.1) == (mark.class, place)) {
                Some((.., names)) => names.push(name),
                None => groups.push((mark.class, place, vec![name])),
            }
        }
        let describe = |(class, place, names): (Class, &str, Vec<&str>)| {
            let more = if names.len() > MAX_NAMED { ", ..." } else { "" };
            let names = names[..names.len().min(MAX_NAMED)].join(", ");
            format!("in the {place} of {}: {names}{more}", class.name())
        };
        groups.into_iter().map(describe).collect()
    }
}

fn known_marks(sample: &[(Class, ParsedMessage)]) -> Vec<String> {
    let sizes = Class::BOTH.map(|class| sample.iter().filter(|(of, _)| *of == class).count());
    let mut shares = BTreeMap::<KnownMark, [f32; 2]>::new();
    for (class, parsed) in sample {
        for mark in parsed.known_marks() {
            shares.entry(mark).or_default()[*class as usize] += 1.0 / sizes[*class as usize] as f32;
        }
    }
    let (mut headers, mut lines) = (Vec::new(), Vec::new());
    for (mark, [ham, spam]) in shares.into_iter().filter(|(_, [a, b])| a.max(*b) >= MIN_SHARE) {
        match mark {
            KnownMark::Header { name, .. } => {
                headers.extend(((ham - spam).abs() >= MIN_HEADER_GAP).then_some(name))
            }
            KnownMark::SubjectTag(tag) => lines.push(format!("the subject tag {tag}")),
            KnownMark::Report => lines.push("another filter's report wrapper".into()),
            KnownMark::Banner => lines.push("warning banners around the text".into()),
            KnownMark::RewrittenLinks => lines.push("a gateway's rewriting of links".into()),
        }
    }
    headers.dedup();
    if !headers.is_empty() {
        lines.push(format!("headers added on arrival: {}", headers.join(", ")));
    }
    lines
}
