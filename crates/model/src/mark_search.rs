//! Finds the marks of other filters that nobody has listed.
//!
//! Lessons come from where mail was filed. A subject tag or a banner that put it there predicts the label
//! perfectly, and is missing on the spam that got through. So a token that alone nearly separates the two
//! classes is ignored, whatever it is. Honest tokens of that kind are no loss, since others say the same.
//!
//! Three things are exempt. Evidence that the site has verified is not the work of another filter, and nor
//! is a ham's being a reply. And a token that only near-copies share is what those messages are about, and is
//! needed to catch the next one.

use std::collections::HashSet;
use std::sync::Arc;

use mailweir_features::{Field, Key, Tokens, signs_of_reply};

use crate::class::Class;
use crate::lesson::Examples;
use crate::marks::{Findings, Mark, Marks, Wrappers, has_attached};
use crate::tuning::MarkTuning;

/// A field, and the fields to ignore whole when much of it is marks. A gateway that relays mail or rewrites
/// its links replaces what those fields describe. The text is not listed: a banner only adds to it.
const REPLACEABLE: [(Field, &[Field]); 3] = [
    (Field::Sender, &[Field::Sender, Field::Headers, Field::Facts]),
    (Field::Headers, &[Field::Headers]),
    (Field::Links, &[Field::Links]),
];
/// No more tokens of one field than this are tried as variants of a mark.
const MAX_VARIANT_CANDIDATES: usize = 40;
/// With fewer spam lessons, finding no wrappers does not show that there are none.
const MIN_BARE_SPAM: usize = 10;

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
    fn new(messages: &[Arc<Tokens>], field: Field) -> Self {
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
pub(crate) fn find_marks(examples: &Examples, key: Key, tuning: &MarkTuning) -> Marks {
    let of_class = |class: Class| {
        examples.iter().filter(move |(lesson, _)| lesson.class == class).map(|(_, tokens)| tokens)
    };
    let [ham, spam] = Class::BOTH.map(|class| {
        Share::new(
            of_class(class).filter(|tokens| has_attached(tokens)).count(),
            of_class(class).count(),
        )
    });
    let wrappers = if spam.over(ham, tuning) >= tuning.wrapped_gap {
        Wrappers::Found
    } else if of_class(Class::Spam).count() >= MIN_BARE_SPAM {
        Wrappers::Absent
    } else {
        Wrappers::Unknown
    };
    let mut found = Findings { wrappers, ..Findings::default() };
    let unwrapping = Marks::from(found.clone());
    let classes = Class::BOTH.map(|class| {
        Vec::from_iter(of_class(class).map(|tokens| unwrapping.for_teaching(tokens, class)))
    });
    for class in Class::BOTH {
        let (own, other) = (&classes[class as usize], &classes[class.other() as usize]);
        let search = Search { class, own, unrelated: &unrelated(own, tuning), other, tuning };
        let exempt = if class == Class::Ham { signs_of_reply(key) } else { Vec::new() };
        let is_mark = |mark: &Mark| !exempt.contains(&(mark.field, mark.token));
        let mut marks: Vec<_> =
            marked_fields().flat_map(|field| search.separating(field)).filter(is_mark).collect();
        let mut plainest =
            Vec::from_iter(marks.iter().copied().max_by(|a, b| a.gap.total_cmp(&b.gap)));
        if plainest.iter().all(|mark| mark.gap < tuning.plain_gap) {
            // Word pairs and character n-grams are left out. They are so many that some would look like
            // variants of one mark by chance.
            let fields = [Field::Subject, Field::Headers, Field::Sender, Field::Words];
            let variants =
                fields.into_iter().find_map(|field| search.variants(field)).unwrap_or_default();
            marks.extend(&variants);
            plainest.extend(variants);
        }
        for mark in plainest {
            let field_gap = tuning.field_gaps[class as usize];
            let marked: Vec<_> = own.iter().filter(|tokens| mark.is_on(tokens)).cloned().collect();
            for (field, described) in REPLACEABLE {
                if mark.gap >= field_gap
                    && marked_share(&marked, field, &marks) >= tuning.field_share
                {
                    found.fields.extend(described);
                }
            }
            marks.extend(search.implied(&marked, &marks));
        }
        found.tokens.extend(marks.into_iter().filter(is_mark));
    }
    found.fields = Field::ALL.into_iter().filter(|field| found.fields.contains(field)).collect();
    found.tokens.sort_by(|a, b| b.gap.total_cmp(&a.gap));
    found.into()
}

/// The search for the marks on one class.
struct Search<'a> {
    class: Class,
    /// Its messages.
    own: &'a [Arc<Tokens>],
    /// Those of them that are no near-copies.
    unrelated: &'a [Arc<Tokens>],
    /// The other class's messages.
    other: &'a [Arc<Tokens>],
    tuning: &'a MarkTuning,
}

impl Search<'_> {
    fn mark(&self, field: Field, token: usize, gap: f32) -> Mark {
        Mark { field, token: token as u32, class: self.class, gap }
    }

    /// The tokens of a field that each nearly separate the classes.
    fn separating(&self, field: Field) -> Vec<Mark> {
        let [own, unrelated, other] =
            [self.own, self.unrelated, self.other].map(|some| Counts::new(some, field));
        let judge = |token: usize| {
            let gap = |some: &Counts| some.share(token).over(other.share(token), self.tuning);
            let gap = gap(&own).min(gap(&unrelated));
            (gap >= self.tuning.gap).then(|| self.mark(field, token, gap))
        };
        own.common(self.tuning.gap).filter_map(judge).collect()
    }

    /// Tokens of a field that nearly separate the classes together, though no message has two of them. Those
    /// are the grades of one filter, or the tags of several.
    fn variants(&self, field: Field) -> Option<Vec<Mark>> {
        let MarkTuning { variant_share, variant_overlap, plain_gap, .. } = *self.tuning;
        let [own, other] = [self.unrelated, self.other].map(|some| Counts::new(some, field));
        let is_exclusive =
            |&token: &usize| other.having[token] as f32 <= variant_overlap * other.messages as f32;
        let mut tokens: Vec<_> = own.common(variant_share).filter(is_exclusive).collect();
        tokens.retain(|&token| own.having[token] >= self.tuning.variant_messages);
        tokens.sort_by_key(|&token| std::cmp::Reverse(own.having[token]));
        tokens.truncate(MAX_VARIANT_CANDIDATES);
        let carriers = |&token: &usize| {
            let mark = self.mark(field, token, 0.0);
            (token, Vec::from_iter((0..own.messages).filter(|&at| mark.is_on(&self.unrelated[at]))))
        };
        let candidates: Vec<_> = tokens.iter().map(carriers).collect();
        (0..candidates.len()).find_map(|first| {
            let (mut is_covered, mut chosen, mut counts) =
                (vec![false; own.messages], Vec::new(), [0; 2]);
            for (token, carriers) in &candidates[first..] {
                let overlap = carriers.iter().filter(|&&at| is_covered[at]).count();
                if overlap as f32 <= variant_overlap * carriers.len() as f32 {
                    carriers.iter().for_each(|&at| is_covered[at] = true);
                    counts = [
                        counts[0] + carriers.len() - overlap,
                        counts[1] + other.having[*token] as usize,
                    ];
                    chosen.push(*token);
                }
            }
            let gap = Share::new(counts[0], own.messages)
                .over(Share::new(counts[1], other.messages), self.tuning);
            (gap >= plain_gap)
                .then(|| chosen.into_iter().map(|token| self.mark(field, token, gap)).collect())
        })
    }

    /// The further tokens that next to all of the marked messages have, and fewer of the other class's.
    fn implied(&self, marked: &[Arc<Tokens>], known: &[Mark]) -> Vec<Mark> {
        let known: HashSet<_> =
            known.iter().map(|mark| (mark.field, mark.token as usize)).collect();
        let mut marks = Vec::new();
        for field in marked_fields() {
            let [marked, other] = [marked, self.other].map(|some| Counts::new(some, field));
            let is_implied = |&token: &usize| {
                marked.share(token).over(other.share(token), self.tuning) >= self.tuning.implied_gap
                    && !known.contains(&(field, token))
            };
            let tokens = marked.common(self.tuning.implied_share).filter(is_implied);
            marks.extend(tokens.map(|token| self.mark(field, token, 0.0)));
        }
        marks
    }
}

/// Those of a class's messages that say something of their own, and so are not near-copies of the rest.
fn unrelated(messages: &[Arc<Tokens>], tuning: &MarkTuning) -> Vec<Arc<Tokens>> {
    let pairs = Counts::new(messages, Field::Pairs);
    let rare = ((tuning.own_pair_share * messages.len() as f32) as u32).max(1);
    let is_unrelated = |tokens: &&Arc<Tokens>| {
        let all = tokens.get(Field::Pairs as usize).tokens.iter();
        all.filter(|&&pair| pairs.having[pair as usize] <= rare).count() >= tuning.own_pairs
    };
    messages.iter().filter(is_unrelated).cloned().collect()
}

/// The share of these messages' tokens in a field that are marks.
fn marked_share(messages: &[Arc<Tokens>], field: Field, marks: &[Mark]) -> f32 {
    let having = Counts::new(messages, field).having;
    let in_field = marks.iter().filter(|mark| mark.field == field);
    in_field.map(|mark| having[mark.token as usize]).sum::<u32>() as f32
        / having.iter().sum::<u32>().max(1) as f32
}
