//! The index and its query language, and `mailweir search` with and without the daemon.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use mailweir::internals::features::ParsedMessage;
use mailweir::internals::message::Message;
use mailweir::internals::model::Class;
use mailweir::internals::search::{Entry, Found, Highlighter, Index, Query};
use mailweir::internals::store::{Database, MailboxName, NewVerdict, PackedMessage, Store};
use proptest::prelude::*;
use serde_json::Value;

use crate::console::invoice;
use crate::support::{Kind, Site, feed, invent, message_id, succeeded, wait_for};

/// 2026-03-05, at noon.
const NOW: i64 = 1_772_712_000;
const DAY: i64 = 86_400;

fn parse(query: &str) -> Result<Query, String> {
    Query::parse(query, NOW, &str::to_lowercase).map_err(|cause| cause.0)
}

/// An index in which message `n` came `n` days ago, and the odd ones are `bo`'s spam.
struct Indexed(Index, #[allow(dead_code)] Site);

impl Indexed {
    fn new(messages: &[impl AsRef<str>]) -> Self {
        let site = Site::new();
        std::fs::create_dir(site.path("index")).unwrap();
        let index = Index::open(&site.path("index")).unwrap();
        let documents = (0..).zip(messages).map(|(id, message)| {
            let (mailbox, class) = [("ana", Class::Ham), ("bo", Class::Spam)][id as usize % 2];
            let entry = Entry { id, mailbox, arrived: NOW - id * DAY, class, stamp: 0 };
            index.prepare(entry, &Message::read(message.as_ref().as_bytes())).unwrap()
        });
        index.change(&[], documents.collect()).and_then(|()| index.commit("")).unwrap();
        Self(index, site)
    }

    fn find(&self, query: &str) -> Found {
        self.0.find(&parse(query).unwrap(), 0..100, &[]).unwrap()
    }

    fn ids(&self, query: &str) -> Vec<i64> {
        self.find(query).hits.iter().map(|hit| hit.id).collect()
    }

    /// Each tuple's texts, and its messages.
    fn tuples(&self, query: &str) -> Vec<(String, Vec<i64>)> {
        let texts = |values: Vec<mailweir::internals::search::Value>| {
            values.into_iter().map(|value| value.text).collect::<Vec<_>>()
        };
        self.find(query)
            .tuples
            .into_iter()
            .map(|tuple| (texts(tuple.values).join(" | "), tuple.messages))
            .collect()
    }
}

const MAIL: [&str; 4] = [
    "From: Ines <ines@works.example>\nTo: ana@example.test\nSubject: Lunch\nMessage-ID: <A1@works.example>\n\nThe invoice is paid. Café at 10:30?",
    "From: billing@pay.example\nCc: bo@example.test\nSubject: Invoices overdue\nContent-Type: text/html\n\n\
     P\u{430}yP\u{430}l wire transfer <a href='https://evil.example/Login?x=1'>here</a>",
    "From: tomas@works.example\nSubject: Re: transfer\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nA wire, and a transfer #4711.\n\
     --b\nContent-Type: application/pdf; name=statement.pdf\n\n%PDF\n--b--",
    "Subject: 通知\nContent-Type: text/plain; charset=utf-8\n\n我公司代开发票",
];

#[test]
fn words_fields_and_dates_find_their_messages() {
    let index = Indexed::new(&MAIL);
    for (query, expected) in [
        ("invoice", &[1, 0][..]),
        ("\u{feff} INVOICING AND overdue\r\n", &[1]),
        ("cafe 10:30", &[0]),
        ("paypal", &[1]),
        ("\"wire transfer\"", &[1]),
        ("“wire transfer”", &[1]),
        ("\"lunch the invoice\"", &[]),
        ("Re: transfer #4711", &[2]),
        ("发票", &[3]),
        ("票发", &[]),
        ("paid OR paypal lunch", &[0]),
        ("invoice -paid", &[1]),
        ("NOT invoice", &[2, 3]),
        ("from:works.example", &[0, 2]),
        ("From: ines@works.example", &[0]),
        ("ines@works.example", &[0]),
        ("to:bo", &[1]),
        ("subject:transfer", &[2]),
        ("link:evil.example/login", &[1]),
        ("evil.example", &[1]),
        ("https://evil.example/Login", &[1]),
        ("file:statement.pdf", &[2]),
        ("mailbox:BO", &[1, 3]),
        ("id:a1@works.example", &[0]),
        ("is:ham -from:ines", &[2]),
        ("on:2026-03-04", &[1]),
        ("after:2026/3/4", &[0, 1]),
        ("before:2026-03-04", &[2, 3]),
        ("after:36h", &[0, 1]),
        ("on:2026 on:2026-03 unlike:1,2", &[0, 3]),
        ("before:2026", &[]),
    ] {
        assert_eq!(index.ids(query), expected, "{query}");
    }
}

#[test]
fn a_bad_query_is_refused_with_its_cause() {
    for (query, cause) in [
        (" ... ", "no word"),
        ("\"wire transfer", "not closed"),
        ("form:ana", "no field form; the fields are from,"),
        ("from:", "from: needs a word"),
        ("#firm", "no entity type #firm; the types are #person,"),
        ("#org #org #org #org #org", "4 entity types"),
        ("after:03/05/2026", "is no date; write 2026-03-05"),
        ("on:2026-02-30", "is no date"),
        ("is:junk", "spam or ham"),
        ("OR bill", "OR must stand between"),
        ("bill OR", "OR must stand between"),
        ("bill OR -paid", "OR must stand between"),
        ("a OR (b c)", "brackets"),
        ("invoic*", "no wildcards"),
        ("like:this", "numbers"),
        ("like:1 unlike:1", "both"),
        ("-#org", "cannot be excluded"),
        (&"word ".repeat(65), "64 words"),
    ] {
        assert!(parse(query).unwrap_err().contains(cause), "{query}: {:?}", parse(query));
    }
}

#[test]
fn tuples_are_near_the_words_and_ranked_by_their_support() {
    let filler = "and so on ".repeat(30);
    let index = Indexed::new(&[
        "\nThe overdue invoices: a@one.example owes $100. b@two.example owes $2,500.00, as agreed.".to_owned(),
        "\nAn overdue invoice of $2500 from B@two.example".to_owned(),
        format!("\nAn overdue invoice. {filler} c@far.example won $7."),
        "\nd@other.example paid $9 for lunch.".to_owned(),
        "Content-Type: text/html\n\nAn overdue invoice of $30: <a href='https://pay.example/x'>pay now</a>".to_owned(),
    ]);
    let [both, first] = [("B@two.example | $2500", vec![1, 0]), ("a@one.example | $100", vec![0])]
        .map(|(a, b)| (a.to_owned(), b));
    assert_eq!(index.tuples("overdue invoice #address #money"), [both, first.clone()]);
    assert_eq!(index.tuples("#email:one.example #money")[0], first);
    assert_eq!(
        index.tuples("invoice #link #money"),
        [("https://pay.example/x | $30".to_owned(), vec![4])]
    );
    assert_eq!(
        index.tuples("#address #address"),
        [("a@one.example | b@two.example".to_owned(), vec![0])]
    );
    assert_eq!(index.ids("#money:2500"), [0, 1]);
}

#[test]
fn one_message_finds_its_campaign_and_judgements_move_the_line() {
    let kinds = [Kind::Campaign, Kind::Letter, Kind::Offer, Kind::Newsletter, Kind::Letter];
    let mut mail: Vec<_> = (0..300).map(|id| invent(kinds[id % 5])).collect();
    mail.extend((0..6).map(|id| invoice(["Acme Inc", "Globex Ltd"][id % 2], "$5")));
    let index = Indexed::new(&mail);
    let relevant = |query: &str| {
        let mut ids: Vec<_> = index.find(query).relevant.iter().map(|hit| hit.id).collect();
        ids.sort_unstable();
        ids
    };
    assert_eq!(relevant("like:0"), (5..300).step_by(5).collect::<Vec<_>>());
    assert_eq!(relevant("like:0 mailbox:ana"), (10..300).step_by(10).collect::<Vec<_>>());
    assert_eq!(relevant("like:300"), [301, 302, 303, 304, 305]);
    assert_eq!(
        [index.ids("like:300,302 unlike:301,303")[0], index.ids("like:301,303 unlike:300,302")[0]],
        [304, 305]
    );
    assert!(!relevant("like:300,302 unlike:301,303").contains(&305));
    let to_judge = index.find("like:0").to_judge;
    assert!(to_judge.len() == 10 && to_judge[0].score > 0.0 && to_judge[9].score < 0.0);
    assert_eq!(
        Indexed::new(&mail[300..]).find("like:0").relevant.len(),
        5,
        "with nothing else to compare"
    );
}

#[test]
fn any_query_and_any_text_are_answered() {
    let index = Indexed::new(&MAIL);
    let pieces = "invoice|wire| | |\"|“|-|:|#|org|#money|from:|like:|1|,|OR|NOT|on:|2026|9999|after:|é|发|\u{200b}|\u{a0}|\n|\0|*|(|$";
    let text =
        prop::collection::vec(prop::sample::select(pieces.split('|').collect::<Vec<_>>()), 0..12);
    let seed = prop::test_runner::RngSeed::Fixed(1);
    proptest!(ProptestConfig { rng_seed: seed, cases: 2000, failure_persistence: None, ..Default::default() }, |(text in text)| {
        let text = text.concat();
        if let Ok(query) = parse(&text) {
            let (found, words) = (index.0.find(&query, 0..9, &[]).unwrap(), Highlighter::of_query(&query));
            prop_assert_eq!(found.hits.len(), found.total);
            let long = text.repeat(30);
            prop_assert_eq!(words.mark(&long).into_iter().map(|piece| piece.text).collect::<String>(), &*long);
            prop_assert!(words.passage(&long).iter().map(|piece| piece.text.len()).sum::<usize>() < 260);
        }
    });
}

fn found(site: &Site, query: &str) -> Value {
    serde_json::from_str(&site.run(&["search", "--json", query])).unwrap()
}

/// Whether any file of the index holds this word.
pub fn index_holds(site: &Site, word: &str) -> bool {
    let files = std::fs::read_dir(site.path("state/search")).into_iter().flatten().flatten();
    let mut contents = files.filter_map(|file| std::fs::read(file.path()).ok());
    contents.any(|bytes| memchr::memmem::find(&bytes, word.as_bytes()).is_some())
}

#[test]
fn the_command_follows_lessons_and_verdicts_with_and_without_the_daemon() {
    let (site, first, second) =
        (Site::trained(), invoice("Acme Inc", "$1,250"), invoice("Acme Inc", "$1250.00"));
    assert_eq!(found(&site, "overdue")["total"], 0);
    site.learn(&first, &["--ham", "--mailbox", "ana"]);
    let hit = &found(&site, "overdue is:ham mailbox:ana")["messages"][0];
    assert!(
        hit["message_id"] == message_id(&first)
            && hit["passage"].as_str().unwrap().contains("overdue")
    );
    site.learn(&first, &["--spam", "--mailbox", "ana"]);
    assert_eq!(
        [&found(&site, "overdue is:ham")["total"], &found(&site, "overdue is:spam")["total"]],
        [0, 1]
    );

    let daemon = site.start(&[]);
    daemon.check(&second, &["Deliver-To: bo"]);
    let query = "overdue invoice #org #money";
    let tuple = &found(&site, query)["tuples"][0];
    assert_eq!([&tuple["entities"][0]["normal"], &tuple["entities"][1]["type"]], ["acme", "money"]);
    assert_eq!(tuple["messages"].as_array().unwrap().len(), 2);
    let similar = found(&site, &format!("like:{}", hit["id"]));
    assert_eq!(similar["relevant"][0]["message_id"], message_id(&second));
    assert!(site.refusal(&["search", "form:ana"]).contains("no field form"));
    let printed = site.run(&["search", query]);
    daemon.stop();
    assert_eq!(site.run(&["search", query]), printed);
    assert!(
        printed.contains("  |  $1") && printed.ends_with("matching messages: 2\n"),
        "{printed}"
    );

    site.learn(&first, &["--forget", "--mailbox", "ana"]);
    assert_eq!(found(&site, "overdue")["total"], 1);
    let files =
        std::fs::read_dir(site.path("state/search")).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([site.path("state/search")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn the_index_is_fed_in_the_background_and_erased_with_its_mailbox() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    assert_eq!(site.run(&["search", "--rebuild"]), "indexed 120 messages\n");
    daemon.check("Subject: zqxjkvw\n\nhello", &["Deliver-To: ana"]);
    daemon.check("Subject: other\n\nzebra", &["Deliver-To: bo"]);
    wait_for("the index to be fed", || index_holds(&site, "qxjkvw").then_some(()));
    daemon.check("Subject: zqxjkvw\n\nnot yet stored", &["Deliver-To: ana"]);
    site.run(&["erase", "ana"]);
    assert!(!index_holds(&site, "qxjkvw"));
    assert_eq!([&found(&site, "zqxjkvw")["total"], &found(&site, "zebra")["total"]], [0, 1]);
}

#[test]
fn a_verdict_of_the_pipe_is_kept_without_a_daemon() {
    let site = Site::trained();
    succeeded(feed(site.command().arg("filter"), b"Subject: zebra\n\nthrough the pipe"));
    assert!(found(&site, "zebra")["messages"][0]["score"].is_f64());
}

#[test]
fn a_damaged_index_is_built_again() {
    let site = Site::trained();
    let expected = found(&site, "budget")["total"].clone();
    site.write("state/search/meta.json", "{");
    assert!(expected != 0 && found(&site, "budget")["total"] == expected);
    // As a power cut may leave it.
    for file in
        glob::glob(&format!("{}/*.idx", site.path("state/search").display())).unwrap().flatten()
    {
        let mut bytes = std::fs::read(&file).unwrap();
        let middle = bytes.len() / 2;
        bytes[8..middle].fill(0);
        std::fs::write(file, bytes).unwrap();
    }
    assert_eq!(found(&site, "budget")["total"], expected);
}

#[test]
fn verdicts_are_not_kept_for_old_mail_or_when_that_is_turned_off() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    ana.put("", None, "Subject: zebra\n\nthere before the first scan");
    let daemon = site.watch(&[]);
    daemon.check("Subject: zebra\n\nin transit", &[]);
    assert_eq!(found(&site, "zebra")["total"], 1);
    daemon.stop();
    site.configure("[store]\nverdict_days = 0");
    let daemon = site.start(&[]);
    daemon.check("Subject: zebra\n\nagain", &[]);
    wait_for("the verdict to expire", || (found(&site, "zebra")["total"] == 0).then_some(()));
}

#[tokio::test]
async fn verdicts_are_bounded_by_age_count_and_bytes_and_do_not_outlive_an_erasure() {
    let site = Site::new();
    let store = Store::new(Database::File(site.write("store", "").into())).unwrap();
    store.reach().await.unwrap();
    let parsed = PackedMessage::new(&ParsedMessage::default()).unwrap();
    let verdict = |day: u8| {
        Arc::new(NewVerdict {
            counted: None,
            mailbox: MailboxName::new("ana"),
            digest: mailweir::internals::message::Digest([day; 16]),
            fingerprint: day.into(),
            arrived: i64::from(day) * DAY,
            given: 0,
            score: mailweir::internals::model::Score::of(0.0, 0.0),
            entrance: "http",
            in_transit: true,
            parsed: parsed.clone(),
        })
    };
    let verdicts: Vec<_> = (1..=9).map(verdict).collect();
    let days = async || {
        let kept = store.recent_verdicts(&Default::default(), 99).await.unwrap();
        kept.iter().map(|mail| mail.arrived / DAY).collect::<Vec<_>>()
    };
    store.keep_verdicts(&verdicts, |_| 7).await.unwrap();
    let size = parsed.bytes().len() as i64;
    for (horizon, limits, oldest) in [
        (0, [9, 9 * size], 1),
        (3, [9, 9 * size], 3),
        (0, [5, 9 * size], 5),
        (0, [9, 3 * size - 1], 8),
    ] {
        store.prune_to(horizon * DAY, limits).await.unwrap();
        assert_eq!(days().await, (oldest..=9).rev().collect::<Vec<_>>());
    }
    store.erase("ana", 7, 1).await.unwrap().unwrap();
    // As another node would, which had them waiting.
    store.keep_verdicts(&verdicts, |_| 7).await.unwrap();
    assert_eq!(days().await, [0; 0]);
}
