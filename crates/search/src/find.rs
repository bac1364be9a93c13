//! Answers a query from the index.

use std::ops::{Bound, Range};

use anyhow::{Context, Result};
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{
    AllQuery, BooleanQuery, ConstScoreQuery, Occur, PhraseQuery, Query as Matcher, RangeQuery,
    TermQuery, TermSetQuery,
};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocAddress, Order, Searcher, TantivyDocument, Term};

use super::document::{Fields, bare_id, entity_term};
use super::query::{Condition, Part};
use super::{Id, Index, KERNEL, Query, Tuple, tuples};

/// A message that was found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// Its number.
    pub id: Id,
    /// BM25, or 0 if no word was asked for. With feedback it is the SVM's margin: positive for relevant.
    pub score: f32,
}

/// The answer to a query.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// How many messages match. With feedback, how many were ranked.
    pub total: usize,
    /// Those at the ranks that were asked for.
    pub hits: Vec<Hit>,
    /// The best tuples, if entity types were asked for.
    pub tuples: Vec<Tuple>,
    /// With feedback: all that the SVM takes for relevant, best first.
    pub relevant: Vec<Hit>,
    /// With feedback: the messages whose judgement would help it most.
    pub to_judge: Vec<Hit>,
}

pub(super) type Ranked = Vec<(f32, DocAddress)>;
pub(super) type Clauses = Vec<(Occur, Box<dyn Matcher>)>;

pub(super) fn word(field: Field, stem: &str) -> Box<dyn Matcher> {
    Box::new(TermQuery::new(Term::from_field_text(field, stem), IndexRecordOption::WithFreqs))
}

fn phrase(field: Field, stems: &[String]) -> Box<dyn Matcher> {
    match stems {
        [stem] => word(field, stem),
        _ => Box::new(PhraseQuery::new(
            stems.iter().map(|stem| Term::from_field_text(field, stem)).collect(),
        )),
    }
}

/// Matches, and adds nothing to the score.
pub(super) fn filter(matcher: impl Matcher) -> Box<dyn Matcher> {
    Box::new(ConstScoreQuery::new(Box::new(matcher), 0.0))
}

fn exactly(term: Term) -> Box<dyn Matcher> {
    filter(TermQuery::new(term, IndexRecordOption::Basic))
}

impl Fields {
    fn matcher(&self, condition: &Condition) -> Box<dyn Matcher> {
        match condition {
            Condition::Words(part, stems) => phrase(self.part(*part), stems),
            Condition::Mailbox(name) => exactly(Term::from_field_text(self.mailbox, name)),
            Condition::MessageId(id) => {
                exactly(Term::from_field_text(self.message_id, &bare_id(id)))
            }
            Condition::Class(class) => exactly(Term::from_field_u64(self.class, *class as u64)),
            Condition::Period(Range { start, end }) => {
                let [start, end] = [start, end].map(|&at| Term::from_field_i64(self.arrived, at));
                filter(RangeQuery::new(Bound::Included(start), Bound::Excluded(end)))
            }
        }
    }

    pub(super) fn numbered(&self, ids: &[Id]) -> TermSetQuery {
        TermSetQuery::new(ids.iter().map(|&id| Term::from_field_i64(self.id, id)))
    }

    /// What a message must and must not have.
    fn clauses(&self, query: &Query, without: &[Id]) -> Clauses {
        let mut clauses = Clauses::new();
        for choices in &query.required {
            let matchers = choices.iter().map(|choice| self.matcher(choice));
            clauses.push(match &choices[..] {
                [only] => (Occur::Must, self.matcher(only)),
                _ => (Occur::Must, Box::new(BooleanQuery::union(matchers.collect()))),
            });
        }
        for slot in &query.slots {
            for stem in slot.stems.iter().map(|stem| Some(stem.as_str())).chain([None]) {
                let term = Term::from_field_text(self.entities, &entity_term(slot.kind, stem));
                clauses.push((Occur::Must, exactly(term)));
            }
        }
        clauses.extend(query.excluded.iter().map(|barred| (Occur::MustNot, self.matcher(barred))));
        let left_out = [without, &query.like, &query.unlike].concat();
        if !left_out.is_empty() {
            clauses.push((Occur::MustNot, Box::new(self.numbered(&left_out))));
        }
        clauses
    }
}

pub(super) fn id_at(searcher: &Searcher, address: DocAddress) -> Result<Id> {
    let ids = searcher.segment_reader(address.segment_ord).fast_fields().i64("id")?;
    ids.first(address.doc_id).context("the index is damaged")
}

pub(super) fn hits(searcher: &Searcher, ranked: &[(f32, DocAddress)]) -> Result<Vec<Hit>> {
    ranked
        .iter()
        .map(|&(score, address)| Ok(Hit { id: id_at(searcher, address)?, score }))
        .collect()
}

pub(super) fn stored(searcher: &Searcher, address: DocAddress, field: Field) -> Result<Vec<u8>> {
    let document: TantivyDocument = searcher.doc(address)?;
    let bytes = document.get_first(field).and_then(|value| value.as_bytes());
    Ok(bytes.context("the index is damaged")?.to_vec())
}

impl Index {
    /// Answers a query as if the messages `without` were not there. Ranks count from 0.
    pub fn find(&self, query: &Query, ranks: Range<usize>, without: &[Id]) -> Result<Found> {
        self.find_with(KERNEL, query, ranks, without)
    }

    /// The same, with a kernel of choice for relevance feedback.
    pub fn find_with(
        &self,
        kernel: mailweir_learning::kernel::Kernel,
        query: &Query,
        ranks: Range<usize>,
        without: &[Id],
    ) -> Result<Found> {
        let (searcher, clauses) = (self.reader.searcher(), self.fields.clauses(query, without));
        let mut found = Found::default();
        let ranked = if query.like.is_empty() {
            let depth = ranks.end.max(if query.slots.is_empty() { 0 } else { tuples::SOURCES });
            let ranked;
            (found.total, ranked) = self.rank(&searcher, query, clauses, depth)?;
            ranked
        } else {
            let ranked = self.rerank(&searcher, kernel, query, clauses)?;
            let relevant = ranked.partition_point(|&(margin, _)| margin > 0.0);
            found.total = ranked.len();
            found.relevant = hits(&searcher, &ranked[..relevant])?;
            found.to_judge = hits(&searcher, &super::feedback::to_judge(&ranked, relevant))?;
            ranked
        };
        let [start, end] = [ranks.start, ranks.end].map(|rank| rank.min(ranked.len()));
        found.hits = hits(&searcher, &ranked[start..end])?;
        if !query.slots.is_empty() {
            found.tuples = tuples::find(&searcher, &self.fields, query, &ranked)?;
        }
        Ok(found)
    }

    /// How many match, and the first of them: by BM25, or the newest if no word is asked for.
    fn rank(
        &self,
        searcher: &Searcher,
        query: &Query,
        mut clauses: Clauses,
        depth: usize,
    ) -> Result<(usize, Ranked)> {
        let top = TopDocs::with_limit(depth.min(searcher.num_docs() as usize).max(1));
        if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
            clauses.push((Occur::Must, filter(AllQuery)));
        }
        let keywords = query.keywords();
        if keywords.is_empty() {
            let newest = top.order_by_fast_field::<i64>("arrived", Order::Desc);
            let (total, found) = searcher.search(&BooleanQuery::new(clauses), &(Count, newest))?;
            return Ok((total, found.into_iter().map(|(_, address)| (0.0, address)).collect()));
        }
        // A word counts again where the subject has it.
        let subject = self.fields.part(Part::Subject);
        clauses.extend(keywords.into_iter().map(|stem| (Occur::Should, word(subject, stem))));
        Ok(searcher.search(&BooleanQuery::new(clauses), &(Count, top.order_by_score()))?)
    }
}
