//! Measures relevance feedback with each kernel, beside tantivy's more-like-this.
//!
//!     cargo bench --bench feedback -- INDEX [FIRST LAST]
//!
//! INDEX has `LABEL PATH` lines, of which those from FIRST up to LAST are used, counting from 0. Each
//! trial takes one label for relevant, starts from 2 relevant and 3 other messages, judges what is
//! offered in three rounds of 10, and counts the relevant among the first 20 that are left unjudged.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use mailweir::internals::learning::kernel::Kernel;
use mailweir::internals::message::Message;
use mailweir::internals::model::Class;
use mailweir::internals::search::{Entry, Hit, Id, Index, Query};
use tantivy::collector::TopDocs;
use tantivy::query::MoreLikeThisQuery;
use tantivy::schema::{FAST, Schema, TextFieldIndexing, TextOptions};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{Searcher, doc};

const TRIALS_PER_LABEL: usize = 5;
const ROUNDS: usize = 3;
const TOP: usize = 20;

/// From the relevant and the other judged messages: the unjudged in order, and those to judge next.
type Method<'a> = Box<dyn Fn(&[Id], &[Id]) -> Result<(Vec<Id>, Vec<Id>)> + 'a>;

/// The mean precision in percent before each round and after the last, and the milliseconds of a step.
fn measure(labels: &[&str], method: &Method<'_>) -> Result<([f64; ROUNDS + 1], f64)> {
    let mut topics = labels.to_vec();
    topics.sort_unstable();
    topics.dedup();
    let (mut precisions, trials) = ([0.0; ROUNDS + 1], topics.len() * TRIALS_PER_LABEL);
    let started = Instant::now();
    for (seed, topic) in (0..).zip(topics.iter().cycle().take(trials)) {
        let is_relevant = |id: &Id| labels[*id as usize] == *topic;
        let mut all: Vec<Id> = (0..labels.len() as Id).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut all);
        let mut like: Vec<_> = all.iter().copied().filter(is_relevant).take(2).collect();
        let mut unlike: Vec<_> =
            all.iter().copied().filter(|id| !is_relevant(id)).take(3).collect();
        for precision in &mut precisions {
            let (ranked, offered) = method(&like, &unlike)?;
            let found = ranked.iter().take(TOP).filter(|id| is_relevant(id)).count();
            *precision += 100.0 * found as f64 / (TOP * trials) as f64;
            offered
                .into_iter()
                .for_each(|id| if is_relevant(&id) { like.push(id) } else { unlike.push(id) });
        }
    }
    Ok((precisions, 1000.0 * started.elapsed().as_secs_f64() / (trials * (ROUNDS + 1)) as f64))
}

fn first_ten(ranked: &[Id], step: usize) -> Vec<Id> {
    ranked.iter().copied().step_by(step).take(10).collect()
}

fn svm(index: &Index, kernel: Kernel, offers_top: bool) -> Method<'_> {
    Box::new(move |like, unlike| {
        let mut query = Query::default();
        (query.like, query.unlike) = (like.to_vec(), unlike.to_vec());
        let found = index.find_with(kernel, &query, 0..TOP, &[])?;
        let [ranked, offered] = [found.hits, found.to_judge]
            .map(|hits: Vec<Hit>| Vec::from_iter(hits.iter().map(|hit| hit.id)));
        let offered = if offers_top { first_ten(&ranked, 1) } else { offered };
        Ok((ranked, offered))
    })
}

/// tantivy on its own, with its English stemmer.
struct Peer {
    searcher: Searcher,
    field: Field,
    texts: Vec<String>,
}

impl Peer {
    fn new(messages: &[Message]) -> Result<Self> {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("en_stem")
            .set_index_option(IndexRecordOption::WithFreqs);
        let field =
            schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
        let id = schema.add_i64_field("id", FAST);
        let index = tantivy::Index::create_in_ram(schema.build());
        let mut writer = index.writer_with_num_threads(1, 200 << 20)?;
        let text = |one: &Message| {
            [one.header("from").unwrap_or_default(), one.subject(), &one.text].join("\n")
        };
        let texts: Vec<_> = messages.iter().map(text).collect();
        for (number, text) in (0..).zip(&texts) {
            writer.add_document(doc!(id => number as Id, field => text.as_str()))?;
        }
        writer.commit()?;
        Ok(Self { searcher: index.reader()?.searcher(), field, texts })
    }

    /// It is given all the relevant messages as one, and offers every `step`th result. With `words`, it
    /// takes so many, and also those that occur once; without, it has its defaults.
    fn method(&self, words: Option<usize>, step: usize) -> Method<'_> {
        Box::new(move |like, unlike| {
            let mut builder = MoreLikeThisQuery::builder();
            if let Some(words) = words {
                builder = builder
                    .with_max_query_terms(words)
                    .with_min_term_frequency(1)
                    .with_min_doc_frequency(2);
                builder = builder.with_max_doc_frequency(self.texts.len() as u64 / 10);
            }
            let texts = like.iter().map(|&id| self.texts[id as usize].as_str().into());
            let query = builder.with_document_fields(vec![(self.field, texts.collect())]);
            let mut ranked = Vec::new();
            for (_, at) in
                self.searcher.search(&query, &TopDocs::with_limit(100).order_by_score())?
            {
                ranked.extend(
                    self.searcher
                        .segment_reader(at.segment_ord)
                        .fast_fields()
                        .i64("id")?
                        .first(at.doc_id),
                );
            }
            ranked.retain(|id| !like.contains(id) && !unlike.contains(id));
            let offered = first_ten(&ranked, step);
            Ok((ranked, offered))
        })
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|one| one != "--bench").collect();
    let list = Path::new(arguments.first().context("usage: feedback INDEX [FIRST LAST]")?);
    let bound =
        |at: usize, default: usize| arguments.get(at).map_or(Ok(default), |text| text.parse());
    let lines = std::fs::read_to_string(list)?;
    let lines = lines.lines().take(bound(2, usize::MAX)?).skip(bound(1, 0)?);
    let (labels, paths): (Vec<_>, Vec<_>) = lines.filter_map(|line| line.split_once(' ')).unzip();
    let read = |path: &&str| Ok(Message::read(&std::fs::read(list.with_file_name(path))?));
    let messages = paths.iter().map(read).collect::<Result<Vec<_>>>()?;

    let folder = tempfile::tempdir()?;
    let (index, peer) = (Index::open(folder.path())?, Peer::new(&messages)?);
    for (id, message) in (0..).zip(&messages) {
        let entry = Entry { id, mailbox: "", arrived: 0, class: Class::Ham, stamp: 0 };
        index.change(&[], vec![index.prepare(entry, message)?])?;
    }
    index.commit("")?;
    index.settle()?;

    println!(
        "{} messages; precision in percent after 0 to {ROUNDS} rounds, and the time of a step",
        messages.len()
    );
    for (name, method) in [
        ("SVM, linear", svm(&index, Kernel::Linear, false)),
        ("SVM, RBF with γ = 0.1", svm(&index, Kernel::Rbf { gamma: 0.1 }, false)),
        ("SVM, RBF with γ = 0.5", svm(&index, Kernel::Rbf { gamma: 0.5 }, false)),
        (
            "SVM, quadratic",
            svm(&index, Kernel::Polynomial { gamma: 1.0, offset: 1.0, degree: 2 }, false),
        ),
        ("SVM, sigmoid", svm(&index, Kernel::Sigmoid { gamma: 1.0, offset: 0.0 }, false)),
        (
            "SVM as shipped, judging the top 10",
            svm(&index, mailweir::internals::search::KERNEL, true),
        ),
        ("more-like-this, defaults, judging the top 10", peer.method(None, 1)),
        ("more-like-this, 60 words, judging the top 10", peer.method(Some(60), 1)),
        ("more-like-this, 60 words, judging every fifth", peer.method(Some(60), 5)),
    ] {
        let (precisions, milliseconds) = measure(&labels, &method)?;
        println!("{name:<46} {precisions:5.1?} {milliseconds:5.1} ms");
    }
    Ok(())
}
