//! Entities in text, both taggers, and `eval` on labelled words.

use fastrand::Rng;
use mailweir::internals::entities::labelled::{Sentence, is_labelled, parse};
use mailweir::internals::entities::{Kind, TaggerKind, Tally, find};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::{Site, mutated};

const LETTER: &str = "Dear Mr. Okafor,\nMaria Gonzalez of Northwind Corp. flew to Lisbon on 5 March 2026.\n\
    She owes $1,250.50. Call +44 20 7946 0000, write to maria@example.org or see https://example.org/Pay#top.";

#[test]
fn a_letter_gives_every_kind_in_order() {
    let found: Vec<_> =
        find(LETTER).into_iter().map(|e| (e.kind.name(), &LETTER[e.range], e.normal)).collect();
    let expected = [
        ("person", "Okafor", "okafor"),
        ("person", "Maria Gonzalez", "maria gonzalez"),
        ("org", "Northwind Corp.", "northwind"),
        ("place", "Lisbon", "lisbon"),
        ("date", "5 March 2026", "2026-03-05"),
        ("money", "$1,250.50", "1250.50 USD"),
        ("phone", "+44 20 7946 0000", "+442079460000"),
        ("address", "maria@example.org", "maria@example.org"),
        ("link", "https://example.org/Pay#top", "example.org/Pay"),
    ];
    assert_eq!(found, expected.map(|(kind, written, normal)| (kind, written, normal.to_owned())));
}

fn normal_forms(text: &str) -> Vec<String> {
    let entities = find(&format!("it is {text}, they say")).into_iter();
    entities
        .filter(|entity| !mailweir::internals::entities::NAMES.contains(&entity.kind))
        .map(|entity| entity.normal)
        .collect()
}

#[test]
fn spellings_of_one_thing_share_a_normal_form() {
    for (normal, spellings) in [
        ("1250.50 EUR", "€1,250.50|1.250,50 €|EUR 1250.5|1\u{202f}250,50\u{a0}€|1'250.50 euros"),
        ("2500000 USD", "$2.5m|US$2,500,000.00|2.5 million dollars|USD$2500k|$2.500 Million"),
        ("20 CAD", "C$20|$20 CAD"),
        ("0.005 BTC", "0.005 BTC|₿0.00500"),
        (
            "2026-03-14",
            "March 14th, 2026|14 MAR 2026|14th of March 2026|14-Mar-26|3/14/26|14/03/2026|14.3.2026|2026-03-14T10:00|Mar. 14\n2026",
        ),
        ("2026-03-04", "3/4/2026|4.3.2026"),
        ("--02-29", "Feb 29|29 february"),
        ("2001-06", "June 2001|June of 2001"),
        (
            "7135550134",
            "(713) 555-0134|713.555.0134|1-713-555-0134|+1 713 555 0134|tel: 7135550134",
        ),
        ("+442079460000", "+44 (0)20 7946 0000|+442079460000"),
        ("1400 smith street suite 200", "1400 Smith St., Suite 200|1400 SMITH STREET Ste. 200"),
        ("po box 12", "P.O. Box 12|PO BOX 12"),
        ("ana@example.org", "Ana@Example.ORG|<ana@example.org>"),
        (
            "example.com",
            "www.Example.com|http://example.com/|(example.com)|https://bank.test@example.com",
        ),
    ] {
        for written in spellings.split('|') {
            assert_eq!(normal_forms(written), [normal], "{written}");
        }
    }
}

#[test]
fn numbers_and_words_that_only_look_like_entities_are_none() {
    for text in [
        "February 30",
        "13/13/2026",
        "version 1.2.2003.4",
        "192.168.100.2000",
        "order 7135550134",
        "4111-111-222-3333-44",
        "what 5 may do",
        "setup.py",
        "+1 2",
        "+773685.797480",
        "20 pounds of flour",
        "3 good ways",
    ] {
        assert_eq!(normal_forms(text), [""; 0], "{text}");
    }
    assert!(find("我们明天在北京见面。 你好 世界").is_empty());
}

#[test]
fn a_kind_is_known_by_its_name_and_by_other_words() {
    assert!(Kind::ALL.into_iter().all(|kind| Kind::named(kind.name()) == Some(kind)));
    assert!(Kind::ALL.into_iter().all(|kind| serde_json::json!(kind) == kind.name()));
    assert_eq!(
        (Kind::named("Organization"), Kind::named("thing")),
        (Some(Kind::Organisation), None)
    );
}

#[test]
fn the_built_in_tagger_is_under_three_megabytes() {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/crates/entities/model")).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 3_000_000);
}

#[test]
fn labelled_text_is_read_alike_in_every_scheme_and_layout() {
    let clean =
        parse("Ana\tB-PER\nRuiz\tI-PER\nBo\tB-PER\n#\tO\nOslo\tB-LOC\n\nAcme\tB-ORG\n").unwrap();
    assert_eq!(clean[0].names, [(Kind::Person, 0..2), (Kind::Person, 2..3), (Kind::Place, 4..5)]);
    for text in [
        "-DOCSTART- -X- O\n\nAna NNP I-PER\nRuiz NNP I-PER\nBo NNP B-PER\n# # I-MISC\nOslo NNP I-LOC\n\n\nAcme NNP I-ORG",
        "# id = 1\r\nAna\tb-person\r\nRuiz\te-person \r\nBo\tI-person\r\n#\to\r\nOslo\tS-GPE\r\n\t\r\nAcme\tU-corporation\r\n",
    ] {
        assert!(is_labelled(text));
        assert_eq!(parse(text).unwrap(), clean);
    }
    assert!(!is_labelled("spam mail/1\nham\tB-side.eml\nham mail/3\n"));
}

#[test]
fn the_measures_are_those_worked_out_by_hand() {
    let sentence = &parse("a B-PER\nb I-PER\nc O\nd B-LOC\ne O\nf B-LOC\ng O\nh O").unwrap()[0];
    let mut tally = Tally::default();
    tally.add(
        sentence,
        &[
            (Kind::Person, 0..1),
            (Kind::Place, 3..4),
            (Kind::Organisation, 4..5),
            (Kind::Person, 5..6),
        ],
    );
    let measures = tally.measures();
    assert_eq!(
        (measures.precision, measures.false_acceptance, measures.false_rejection),
        (25.0, 25.0, 25.0)
    );
    let thirds = [measures.recall, measures.macro_f, measures.micro_f].map(|figure| figure.round());
    assert_eq!(thirds, [33.0, 33.0, 29.0]);
}

/// Labelled lines in which only a name's neighbours tell its kind. Each kind has `names` made-up names.
fn made_up(seed: u64, names: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut name = || format!("Xq{}zzzz", (0..5).map(|_| rng.lowercase()).collect::<String>());
    let frames = [("met", "PER"), ("sued", "ORG"), ("toured", "LOC")];
    let known = frames.map(|_| (0..names).map(|_| name()).collect::<Vec<_>>());
    let sentence = |number: usize| {
        let ((verb, kind), name) = (frames[number % 3], rng.choice(&known[number % 3]).unwrap());
        let more = if rng.bool() { format!("Xqzzzz\tI-{kind}\n") } else { String::new() };
        format!("we\tO\n{verb}\tO\n{name}\tB-{kind}\n{more}today\tO\n\n")
    };
    (0..600).map(sentence).collect()
}

#[test]
fn both_taggers_learn_to_find_names_that_they_never_saw_and_repeat_themselves() {
    let (taught, unseen) = (parse(&made_up(1, 20)).unwrap(), parse(&made_up(2, 100)).unwrap());
    let taught: Vec<&Sentence> = taught.iter().collect();
    for learner in TaggerKind::BOTH {
        let (tagger, mut tally) = (learner.train(&taught, true), Tally::default());
        unseen.iter().for_each(|sentence| tally.add(sentence, &tagger.names(sentence.words())));
        assert!(tally.measures().micro_f > 97.0, "{learner:?}: {:?}", tally.measures());
        let file = tagger.to_bytes().unwrap();
        assert!(file == learner.train(&taught, true).to_bytes().unwrap());
        assert!(file != learner.train(&taught, false).to_bytes().unwrap());
    }
}

#[test]
fn eval_measures_the_built_in_tagger_or_compares_the_two() {
    let site = Site::new();
    site.write("train", made_up(1, 20));
    site.write("test", format!("\u{feff}{}", made_up(2, 20).replace('\n', "\r\n")));
    let eval = |options: &[&str]| -> Value {
        serde_json::from_str(&site.run(&[&["eval", "--json", "test"], options].concat())).unwrap()
    };
    let built_in = eval(&[]);
    assert!(
        built_in["names"] == 600 && built_in["compared"].is_null() && built_in["micro_f"].is_f64()
    );
    let trained = eval(&["--save", "best", "--train", "train"]);
    let [best, other] = [&trained, &trained["compared"][0]];
    assert!(
        best["macro_f"].as_f64() >= other["macro_f"].as_f64() && best["tagger"] != other["tagger"]
    );
    assert!(best["micro_f"].as_f64() > built_in["micro_f"].as_f64() && site.path("best").exists());
    assert_eq!(eval(&["--split", "500"])["names"], 100);
    let table = site.run(&["eval", "test", "--compare", "--folds", "2"]);
    assert!(table.contains("600 names") && table.contains("network, no mask"), "{table}");

    site.write("broken", made_up(1, 1) + "a stray line\n");
    let complaint = site.refusal(&["eval", "broken"]);
    assert!(
        complaint.contains("broken: line ") && complaint.contains("a stray line"),
        "{complaint}"
    );
    assert!(
        site.refusal(&["eval", "test", "--folds", "601"]).contains("601 folds of 600 sentences")
    );
    assert!(site.refusal(&["eval", "test", "--mistakes-only"]).contains("for mail"));
    // Too little to learn from is no crash.
    site.write("tiny", "Ana\tB-PER\n");
    assert_eq!(eval(&["--train", "tiny"])["recall"], 0.0);
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_gives_ordered_entities_that_lie_within_it(
        bytes in mutated(LETTER.into(), 25),
        noise in "([0-9]{1,4}|[-$€+.,/'’n@ \n\u{a0}\u{301}]|May|k|St|://|www|İ|\\PC){0,40}",
    ) {
        let text = String::from_utf8_lossy(&bytes) + noise.as_str();
        let mut end = 0;
        for entity in find(&text) {
            prop_assert!(entity.range.start >= end && text.get(entity.range.clone()).is_some_and(|s| !s.is_empty()));
            prop_assert!(!entity.normal.is_empty() && !entity.normal.contains('\n'), "{entity:?}");
            end = entity.range.end;
        }
    }
}
