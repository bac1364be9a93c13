//! Answers a query from the index.

use std::ops::Range;

use anyhow::Result;
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{AllQuery, BooleanQuery, Occur};
use tantivy::{DocAddress, Order, Searcher};

use super::matching::{Clauses, Ranked, filter, id_at, word};
use super::query::Part;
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

fn hits(searcher: &Searcher, ranked: &[(f32, DocAddress)]) -> Result<Vec<Hit>> {
    ranked
        .iter()
        .map(|&(score, address)| Ok(Hit { id: id_at(searcher, address)?, score }))
        .collect()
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
