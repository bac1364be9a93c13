//! Translates a query into tantivy's queries, and reads the fields of the documents that match.

use std::ops::{Bound, Range};

use anyhow::{Context, Result};
use tantivy::query::{
    BooleanQuery, ConstScoreQuery, Occur, PhraseQuery, Query as Matcher, RangeQuery, TermQuery,
    TermSetQuery,
};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocAddress, Searcher, TantivyDocument, Term};

use super::Id;
use super::document::{Fields, bare_id, entity_term};
use super::query::{Condition, Query};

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
    pub(super) fn clauses(&self, query: &Query, without: &[Id]) -> Clauses {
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

pub(super) fn stored(searcher: &Searcher, address: DocAddress, field: Field) -> Result<Vec<u8>> {
    let document: TantivyDocument = searcher.doc(address)?;
    let bytes = document.get_first(field).and_then(|value| value.as_bytes());
    Ok(bytes.context("the index is damaged")?.to_vec())
}
