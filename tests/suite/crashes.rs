//! Kills the daemon at random moments while mail is delivered, moved, taught and retrained on.
//!
//! With `--nocapture` the long run prints the figures of docs/production.md.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;

use crate::support::{
    Daemon, Kind, Maildir, PASSWORD, Site, invent, message_id, text, try_http, wait_for,
};

/// What was done to the daemon, as those who did it saw it.
#[derive(Default)]
struct Ledger {
    delivered: Vec<(Kind, String)>,
    /// The folder in which its owner last put a message.
    placed: HashMap<String, &'static str>,
    acknowledged: Vec<String>,
}

/// Each message's folder and text, by its `Message-ID`. None may be there twice.
fn census(maildir: &Maildir) -> HashMap<String, (&'static str, String)> {
    let mut found = HashMap::new();
    for folder in ["", ".Junk"] {
        for file in files(&maildir.root.join(folder)) {
            let message = std::fs::read_to_string(&file).unwrap();
            assert!(
                found.insert(message_id(&message).to_owned(), (folder, message)).is_none(),
                "{file:?} is doubled"
            );
        }
    }
    found
}

fn files(folder: &Path) -> Vec<PathBuf> {
    glob::glob(&format!("{}/[nc][eu][wr]/*", text(folder))).unwrap().flatten().collect()
}

/// A person moves a message between the Inbox and Junk, unless the daemon gets there first.
fn move_one(maildir: &Maildir, ledger: &mut Ledger, rng: &mut Rng) -> Option<()> {
    let [from, to] = if rng.u8(..4) == 0 { [".Junk", ""] } else { ["", ".Junk"] };
    let file = rng.choice(files(&maildir.root.join(from)))?;
    let message = std::fs::read_to_string(&file).ok()?;
    // Newsletters are the disputed mail, so that letters and offers keep their meaning.
    ledger.delivered.iter().find(|(kind, other)| *kind == Kind::Newsletter && *other == message)?;
    let name = format!("cur/{}.moved:2,S", rng.u64(..));
    std::fs::rename(file, maildir.root.join(to).join(name)).ok()?;
    ledger.placed.insert(message_id(&message).to_owned(), to);
    Some(())
}

fn survive(kills: usize) {
    let (site, mut rng, mut ledger) = (Site::trained(), Rng::with_seed(5), Ledger::default());
    let (ana, mut counts) = (site.maildir("ana"), BTreeMap::<&str, usize>::new());
    ana.add_folder(".Junk");
    site.watch(&[]).stop();
    let mut logs = String::new();
    for _ in 0..kills {
        let daemon = Daemon::spawn(
            &site,
            site.command().env("MAILWEIR_PASSWORD", PASSWORD),
            &["--maildir", &text(&ana.root)],
        );
        // One kill in five comes during the start, which is recovering from the last.
        let address = (rng.u8(..5) > 0).then(|| daemon.address("http"));
        let (life, is_dead) = (
            Duration::from_micros(rng.u64(..if address.is_some() { 400_000 } else { 60_000 })),
            AtomicBool::new(false),
        );
        std::thread::scope(|scope| {
            let retrains = address.is_some() && rng.bool();
            let retrain =
                retrains.then(|| scope.spawn(|| site.command().arg("train").output().unwrap()));
            scope.spawn(|| {
                std::thread::sleep(life);
                daemon.signal(rustix::process::Signal::KILL);
                is_dead.store(true, Ordering::Relaxed);
            });
            while !is_dead.load(Ordering::Relaxed) {
                let kind = rng.choice([Kind::Letter, Kind::Offer, Kind::Newsletter]).unwrap();
                ledger.delivered.push((kind, invent(kind)));
                ana.put("", None, &ledger.delivered.last().unwrap().1);
                *counts.entry("moves by the owner").or_default() +=
                    move_one(&ana, &mut ledger, &mut rng).iter().count();
                let (path, kind) = rng
                    .choice([("POST /learnspam", Kind::Offer), ("POST /learnham", Kind::Letter)])
                    .unwrap();
                let (lesson, password) = (invent(kind), format!("Password: {PASSWORD}"));
                match address
                    .as_ref()
                    .map(|address| try_http(address, path, &[&password], lesson.as_bytes()))
                {
                    Some(Ok((200, _))) => ledger.acknowledged.push(lesson),
                    Some(Ok(other)) => panic!("{other:?}"),
                    Some(Err(_)) => *counts.entry("lessons cut off").or_default() += 1,
                    None => {}
                }
                std::thread::sleep(Duration::from_millis(rng.u64(..15)));
            }
            let output = retrain.map(|thread| thread.join().unwrap());
            *counts.entry("retrains cut off").or_default() +=
                output.iter().filter(|output| !output.status.success()).count();
        });
        let log = daemon.log();
        logs += &log;
        for event in ["moved to=junk", " retrained "] {
            *counts.entry(event).or_default() += log.matches(event).count();
        }
        drop(daemon);
        let found = census(&ana);
        assert_eq!(found.len(), ledger.delivered.len());
        assert!(
            ledger.delivered.iter().all(|(_, message)| found[message_id(message)].1 == *message)
        );
    }

    // Whatever was left half done is finished now, and nothing that a person did is undone.
    let daemon = site.watch(&[]);
    ana.settle(&daemon);
    logs += &daemon.log();
    let verdicts = logs.lines().filter(|line| line.contains(" verdict "));
    let called_spam: HashMap<_, _> = verdicts
        .filter_map(|line| {
            Some((line.split_once("id=\"")?.1.trim_end_matches('"'), line.contains("class=spam")))
        })
        .collect();
    let undisputed = || ledger.delivered.iter().filter(|(kind, _)| *kind != Kind::Newsletter);
    // The owner's contradictions may cost a verdict or two. A damaged model would cost far more.
    let mistakes = undisputed()
        .filter(|(kind, message)| called_spam[message_id(message)] != (*kind == Kind::Offer))
        .count();
    assert!(mistakes <= 2 + kills / 20, "{mistakes} wrong verdicts");
    // A move that was stored and not made is tried again a minute later.
    wait_for("all spam to be filed", || {
        let mut inbox =
            files(&ana.root).into_iter().filter_map(|file| std::fs::read_to_string(file).ok());
        let waits =
            |message: String| message.contains("@deals") && called_spam[message_id(&message)];
        (!inbox.any(waits)).then_some(())
    });
    daemon.stop();
    let (found, daemon) = (census(&ana), site.start(&[]));
    for (kind, message) in &ledger.delivered {
        let id = message_id(message);
        let expected = match kind {
            Kind::Newsletter => ledger.placed.get(id).copied(),
            Kind::Offer => called_spam[id].then_some(".Junk"),
            _ => (!called_spam[id]).then_some(""),
        };
        assert!(
            expected.is_none_or(|folder| folder == found[id].0),
            "{kind:?}: {:#?}",
            logs.lines().filter(|line| line.contains(id)).collect::<Vec<_>>()
        );
    }
    counts.insert("wrong verdicts", mistakes);
    let as_mbox = |messages: Vec<&String>| {
        messages
            .iter()
            .map(|message| format!("From a@b Sat Jan  2 10:00:00 2027\n{message}\n"))
            .collect::<String>()
    };
    let filed: Vec<_> = ledger
        .delivered
        .iter()
        .filter(|(kind, _)| *kind == Kind::Offer)
        .map(|(_, message)| message)
        .collect();
    let own_verdicts = site.learn(&as_mbox(filed), &["--forget", "--mailbox", "ana"]);
    assert!(own_verdicts.starts_with("0 forgotten"), "{own_verdicts}");
    let [ham, spam, _] = site.lessons();
    assert_eq!(
        ["ham", "spam"]
            .map(|class| daemon.metric(&format!("mailweir_model_lessons{{class=\"{class}\"}}"))
                as u64)
            .iter()
            .sum::<u64>(),
        ham + spam
    );
    let kept = site.learn(&as_mbox(ledger.acknowledged.iter().collect()), &["--forget"]);
    assert_eq!(kept.trim(), format!("{} forgotten", ledger.acknowledged.len()));
    site.run(&["doctor"]);
    println!(
        "{kills} kills; {} messages, {} lessons acknowledged; {counts:?}",
        ledger.delivered.len(),
        ledger.acknowledged.len()
    );
}

#[test]
fn nothing_is_lost_in_ten_kills() {
    survive(10);
}

#[test]
#[ignore = "takes minutes"]
fn nothing_is_lost_in_two_hundred_kills() {
    survive(200);
}
