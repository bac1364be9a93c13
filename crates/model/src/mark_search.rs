//! Finds the marks of other filters that nobody has listed.
//!
//! Lessons come from where mail was filed. A subject tag or a banner that put it there predicts the label
//! perfectly, and is missing on the spam that got through. So a token that alone nearly separates the two
//! classes is ignored, whatever it is. Honest tokens of that kind are no loss, since others say the same.
//!
//! Two things are exempt. Evidence that the site has verified is not the work of another filter. And a
//! token that only near-copies share is what those messages are about, and is needed to catch the next one.

use std::sync::Arc;

use mailweir_features::Field;
use mailweir_learning::counts::Bags;

use crate::class::Class;
use crate::lesson::Examples;
use crate::marks::{Findings, Mark, Marks, has_attached};
use crate::tuning::MarkTuning;

/// The fields that a gateway can replace. A banner may be most of a short text, but leaves that as it is.
const REPLACEABLE: [Field; 3] = [Field::Sender, Field::Headers, Field::Links];

/// A share of some messages, and the variance of that estimate.
#[derive(Clone, Copy)]
struct Share(f32, f32);

impl Share {
    fn new(having: usize, messages: usize) -> Self {
        let share = (having as f32 + 0.5) / (messages as f32 + 1.0);
        Self(share, share * (1.0 - share) / (messages as f32 + 1.0))
    }

    /// By how much it surely exceeds another.
    fn over(self, other: Self, tuning: &MarkTuning) -> f32 {
        self.0 - other.0 - tuning.standard_errors * (self.1 + other.1).sqrt()
    }
}

/// How many of some messages have each token of a field.
struct Counts {
    having: Vec<u32>,
    messages: usize,
}

impl Counts {
    fn new(messages: &[Arc<Bags>], field: Field) -> Self {
        let mut having = vec![0; field.size()];
        for &token in messages.iter().flat_map(|tokens| tokens.get(field as usize).tokens) {
            having[token as usize] += 1;
        }
        Self { having, messages: messages.len() }
    }

    fn share(&self, token: usize) -> Share {
        Share::new(self.having[token] as usize, self.messages)
    }

    /// The tokens that more than this share of the messages have.
    fn common(&self, share: f32) -> impl Iterator<Item = usize> {
        let least = (share * self.messages as f32) as u32;
        (0..self.having.len()).filter(move |&token| self.having[token] > least.max(1))
    }
}

fn marked_fields() -> impl Iterator<Item = Field> {
    Field::ALL.into_iter().filter(|&field| field != Field::Evidence)
}

/// The marks on these lessons.
pub(crate) fn find_marks(examples: &Examples, tuning: &MarkTuning) -> Marks {
    let of_class = |class: Class| {
        examples.iter().filter(move |(lesson, _)| lesson.class == class).map(|(_, tokens)| tokens)
    };
    let [ham, spam] = Class::BOTH.map(|class| {
        Share::new(
            of_class(class).filter(|tokens| has_attached(tokens)).count(),
            of_class(class).count(),
        )
    });
    let mut found = Findings {
        has_wrappers: spam.over(ham, tuning) >= tuning.wrapped_gap,
        ..Findings::default()
    };
    let unwrapping = Marks::from(found.clone());
    let classes = Class::BOTH
        .map(|class| Vec::from_iter(of_class(class).map(|tokens| unwrapping.for_teaching(tokens))));
    for class in Class::BOTH {
        let (own, other) = (&classes[class as usize], &classes[class.other() as usize]);
        let mut marks = separating(class, own, other, tuning);
        let plainest = marks.iter().copied().max_by(|a, b| a.gap.total_cmp(&b.gap));
        if let Some(plainest) = plainest.filter(|mark| mark.gap >= tuning.gap) {
            let has_it = |tokens: &&Arc<Bags>| {
                tokens.get(plainest.field as usize).tokens.contains(&plainest.token)
            };
            let marked: Vec<_> = own.iter().filter(has_it).cloned().collect();
            let is_replaced =
                |&field: &Field| marked_share(&marked, field, &marks) >= tuning.field_share;
            found.fields.extend(REPLACEABLE.into_iter().filter(is_replaced));
            marks.extend(implied(class, &marked, other, &marks, tuning));
        }
        found.tokens.extend(marks);
    }
    found.tokens.sort_by(|a, b| b.gap.total_cmp(&a.gap));
    found.into()
}

/// The tokens that nearly separate one class's messages from the other's.
fn separating(
    class: Class,
    own: &[Arc<Bags>],
    other: &[Arc<Bags>],
    tuning: &MarkTuning,
) -> Vec<Mark> {
    let (unrelated, mut marks) = (unrelated(own, tuning), Vec::new());
    for field in marked_fields() {
        let [own, unrelated, other] = [own, &unrelated, other].map(|some| Counts::new(some, field));
        marks.extend(own.common(tuning.exclusive_gap.min(tuning.gap)).filter_map(|token| {
            let elsewhere = other.share(token);
            let [in_all, in_unrelated] =
                [&own, &unrelated].map(|some| some.share(token).over(elsewhere, tuning));
            let gap = in_all.min(in_unrelated);
            let is_exclusive = elsewhere.0 <= tuning.exclusive_ratio * gap;
            (gap >= if is_exclusive { tuning.exclusive_gap } else { tuning.gap }).then_some(Mark {
                field,
                token: token as u32,
                class,
                gap,
            })
        }));
    }
    marks
}

/// Those of a class's messages that say something of their own, and so are not near-copies of the rest.
fn unrelated(messages: &[Arc<Bags>], tuning: &MarkTuning) -> Vec<Arc<Bags>> {
    let pairs = Counts::new(messages, Field::Pairs);
    let rare = ((tuning.own_pair_share * messages.len() as f32) as u32).max(1);
    let is_unrelated = |tokens: &&Arc<Bags>| {
        let all = tokens.get(Field::Pairs as usize).tokens.iter();
        all.filter(|&&pair| pairs.having[pair as usize] <= rare).count() >= tuning.own_pairs
    };
    messages.iter().filter(is_unrelated).cloned().collect()
}

/// The further tokens that next to all of the marked messages have, and fewer of the other class's.
fn implied(
    class: Class,
    marked: &[Arc<Bags>],
    other: &[Arc<Bags>],
    known: &[Mark],
    tuning: &MarkTuning,
) -> Vec<Mark> {
    let mut marks = Vec::new();
    for field in marked_fields() {
        let [marked, other] = [marked, other].map(|some| Counts::new(some, field));
        marks.extend(marked.common(tuning.implied_share).filter_map(|token| {
            let gap = marked.share(token).over(other.share(token), tuning);
            let is_new = known.iter().all(|mark| (mark.field, mark.token) != (field, token as u32));
            // It is named after the marks that were found on their own.
            (gap >= tuning.implied_gap && is_new).then_some(Mark {
                field,
                token: token as u32,
                class,
                gap: 0.0,
            })
        }));
    }
    marks
}

/// The share of these messages' tokens in a field that are marks.
fn marked_share(messages: &[Arc<Bags>], field: Field, marks: &[Mark]) -> f32 {
    let having = Counts::new(messages, field).having;
    let in_field = marks.iter().filter(|mark| mark.field == field);
    in_field.map(|mark| having[mark.token as usize]).sum::<u32>() as f32
        / having.iter().sum::<u32>().max(1) as f32
}
