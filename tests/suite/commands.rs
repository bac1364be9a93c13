//! The commands, with and without a daemon.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Kind, Site, feed, invent, mbox, succeeded, text, wait_for};

#[test]
fn the_demo_shows_a_correction_at_work() {
    let story = Site::new().run(&["demo"]);
    assert!(story.starts_with("All mail in this demo is made up"));
    let campaign: Vec<_> =
        story.lines().filter(|line| line.contains("  About the beekeeping")).collect();
    assert!(
        campaign[0].contains("stays in the Inbox") && campaign[1].contains("moved to Junk"),
        "{story}"
    );
}

#[test]
fn check_reads_files_maildirs_and_mboxes_and_goes_on_after_a_bad_one() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 1);
    ana.fill(".Junk", "S", Kind::Offer, 5);
    site.write("one.eml", invent(Kind::Offer));
    site.write(
        "box",
        mbox(Kind::Offer, 2) + "From here on, 10:30 is the time.\nAnd this is no new message.\n",
    );
    let output = site
        .command()
        .args(["check", "--json", "one.eml", "missing", "box", &text(&ana.root)])
        .output()
        .unwrap();
    let lines: Vec<Value> =
        output.stdout.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect();
    assert_eq!(
        lines.iter().map(|line| line["spam"] == true).collect::<Vec<_>>(),
        [true, true, true, false]
    );
    assert_eq!([&lines[0]["path"], &lines[2]["path"]], ["one.eml", "box:2"]);
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("cannot read missing")
    );
}

#[test]
fn a_large_mbox_is_read_in_order() {
    let site = Site::new();
    site.write("box", mbox(Kind::Letter, 4000));
    let lines = site.run(&["check", "box"]);
    assert!(
        lines
            .lines()
            .map(|line| line.rsplit(':').next().unwrap().parse::<usize>().unwrap())
            .eq(1..=4000)
    );
}

#[test]
fn without_a_state_the_starter_scores_and_no_state_is_made() {
    let site = Site::new();
    assert!(site.score(&invent(Kind::Offer), &[]) > site.score(&invent(Kind::Letter), &[]));
    assert!(site.run(&["status"]).contains("50 more spam lessons"));
    assert!(site.refusal(&["train"]).contains("there is no state"));
    assert!(!site.path("state").exists());
}

#[test]
fn a_lesson_can_be_repeated_changed_and_withdrawn() {
    for with_daemon in [false, true] {
        let (site, spam) = (Site::trained(), invent(Kind::Campaign));
        let _daemon = with_daemon.then(|| site.start(&[]));
        assert_eq!(site.learn(&spam, &["--ham"]), "ham: 1 new, 0 relabelled, 0 known already\n");
        assert_eq!(site.learn(&spam, &["--spam"]), "spam: 0 new, 1 relabelled, 0 known already\n");
        let saved_by_a_client =
            format!("Status: RO\nX-Spam-Flag: YES\n{spam}").replace('\n', "\r\n");
        assert_eq!(
            site.learn(&saved_by_a_client, &["--spam"]),
            "spam: 0 new, 0 relabelled, 1 known already\n"
        );
        assert!(site.score(&spam, &[]) >= 5.0);
        assert_eq!(site.learn(&spam, &["--forget"]), "1 forgotten\n");
        assert!(site.score(&spam, &[]) < 0.0);
        assert_eq!(site.lessons(), [60, 60, 120]);
    }
}

#[test]
fn check_follows_a_new_budget_of_lost_ham_at_once() {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    let before = site.score(&spam, &[]);
    site.configure("[model]\nlost_ham_percent = 5.0");
    let after = site.score(&spam, &[]);
    assert_ne!(after, before);
    assert_eq!([site.score(&spam, &[]), site.score(&spam, &["--mailbox", "ana"])], [after; 2]);
}

#[test]
fn explain_speaks_in_the_messages_own_words_and_keeps_the_terminal_safe() {
    let site = Site::trained();
    let file = site.write(
        "spam.eml",
        "Subject: \x1b[2Jcongratulations\n\nCongratulations, dear winner! Click here.\n",
    );
    let explanation = site.run(&["explain", &file]);
    assert!(
        explanation.split("Toward ham").next().unwrap().contains("congratulations")
            && !explanation.contains('\x1b'),
        "{explanation}"
    );
}

#[test]
fn a_rollback_holds_until_it_is_released() {
    let site = Site::trained();
    let (good, probe) = (site.status()["model"].to_string(), invent(Kind::Campaign));
    site.learn(&mbox(Kind::Campaign, 40), &["--spam"]);
    assert!(site.score(&probe, &[]) >= 5.0);
    site.run(&["models", "--rollback", &good]);
    std::fs::remove_file(site.path("state/model")).unwrap();
    let _daemon = site.start(&[]);
    assert!(site.score(&probe, &[]) < 5.0);
    assert!(
        site.run(&["models"]).contains("live, held")
            && site.refusal(&["train"]).contains("--release")
    );
    site.run(&["models", "--release"]);
    assert!(site.score(&probe, &[]) >= 5.0);
    assert!(site.refusal(&["models", "--rollback", "999"]).contains("no model 999"));
}

#[test]
fn a_lost_or_damaged_model_file_is_rebuilt_from_the_store() {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    let (score, mut bytes) =
        (site.score(&spam, &[]), std::fs::read(site.path("state/model")).unwrap());
    site.write("state/model", &bytes[..bytes.len() / 2]);
    assert_eq!(site.score(&spam, &[]), score);
    std::fs::remove_file(site.path("state/model")).unwrap();
    assert_eq!(site.score(&spam, &[]), score);
    bytes[100_000..4_000_000].fill(0x7f);
    site.write("state/model", bytes);
    let daemon = site.start(&[]);
    assert!(daemon.has_logged(&["checksum"]) && daemon.check(&spam, &[])["score"] == score);
}

#[test]
fn retention_drops_weak_lessons_before_corrections() {
    let site = Site::new();
    site.learn(&mbox(Kind::Offer, 8), &["--spam"]);
    site.maildir("ana").fill(".Junk", "", Kind::Offer, 30);
    site.configure("[store]\nlessons_per_class = 10");
    site.watch(&[]).stop();
    site.run(&["train"]);
    assert_eq!(site.lessons(), [0, 10, 8]);
}

fn index(site: &Site) -> String {
    let line = |number: usize| {
        // The first spam is one that an untrained filter misses.
        let spam = if number < 30 { Kind::Campaign } else { Kind::Offer };
        let (label, kind) =
            if number.is_multiple_of(3) { ("spam", spam) } else { ("ham", Kind::Letter) };
        site.write(
            &format!("mail/{number}"),
            format!("Subject: <script>alert({number})</script>\n{}", invent(kind)),
        );
        format!("{label} mail/{number}\n")
    };
    (0..90).map(line).collect()
}

#[test]
fn eval_measures_an_index_however_it_was_saved_and_touches_no_state() {
    let site = Site::new();
    let lines = index(&site);
    let eval = |options: &[&str]| {
        serde_json::from_str::<Value>(&site.run(&[&["eval", "--json", "index"], options].concat()))
            .unwrap()
    };
    site.write("index", &lines);
    let replay = eval(&[]);
    assert_eq!((&replay["messages"], &replay["spam"]), (&90.into(), &30.into()));
    assert!(
        replay["1-roca"].as_f64().unwrap() < 5.0 && replay["spam_missed"].as_f64().unwrap() > 0.0
    );
    assert_eq!(
        [&eval(&["--split", "60"])["messages"], &eval(&["--folds", "3"])["macro_f"]],
        [30.0, 100.0]
    );
    site.write(
        "index",
        format!(
            "\u{feff}# saved on Windows\n\n{}",
            lines.replace("spam ", "SPAM\t").replace('/', "\\")
        )
        .replace('\n', "\r\n"),
    );
    assert_eq!(eval(&[]), replay);
    site.write("index", lines.replacen("ham", "hma", 1));
    assert!(site.refusal(&["eval", "index"]).contains("line 2"));
    assert!(!site.path("state").exists());
}

#[test]
fn eval_takes_folders_or_a_maildir() {
    let site = Site::new();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 20);
    ana.fill(".Spam", "", Kind::Offer, 10);
    let root = text(&ana.root);
    let whole = site.run(&["eval", &root]);
    assert!(whole.starts_with("30 messages scored, 10 of them spam"), "{whole}");
    assert_eq!(site.run(&["eval", "--ham", &root, "--spam", &format!("{root}/.Spam")]), whole);
}

#[test]
fn the_report_compares_kernels_and_shows_mail_as_text() {
    let site = Site::new();
    site.write("index", index(&site));
    site.run(&["eval", "index", "--compare", "--report", "report.html"]);
    let page = std::fs::read_to_string(site.path("report.html")).unwrap();
    assert!(
        ["textbook", "one-component", "tf-idf", "alert(0)"]
            .iter()
            .all(|piece| page.contains(piece))
    );
    assert!(
        !page.contains("<script") && !page.contains("NaN") && page.matches("<svg").count() == 3
    );
}

#[test]
fn a_mistyped_mailbox_is_pointed_out() {
    let site = Site::trained();
    site.configure("[site]\ndomains = ['example.test']");
    let _maildirs = ["ana", "ben"].map(|user| site.maildir(user));
    let (_daemon, message) = (site.watch(&[]), site.write("message", invent(Kind::Letter)));
    let complaint = |command: &[&str], name: &str| {
        let output =
            site.command().args(command).args([&message, "--mailbox", name]).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    for command in [&["check"][..], &["explain"], &["learn", "--ham"]] {
        assert!(complaint(command, "anna").contains("the nearest is \"ana\""));
        assert_eq!(complaint(command, "Ana+shop@example.test"), "");
    }
}

#[test]
fn a_start_that_fails_leaves_no_state_and_a_pattern_without_its_folder_stops_no_other() {
    let (site, taken) = (Site::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    site.refusal(&["run", "--http", &taken.local_addr().unwrap().to_string()]);
    assert!(!site.path("state").exists());
    let _ana = site.maildir("ana");
    let daemon = site.watch(&["--maildir", "nowhere/*/Maildir"]);
    daemon.wait_for_trouble("maildirs", "there is no folder");
    assert_eq!(site.status()["mailboxes"][0], "ana");
}

#[test]
fn the_pipe_scores_while_a_long_learn_has_the_state() {
    let site = Site::trained();
    let mut learning =
        site.command().args(["learn", "--ham"]).stdin(Stdio::piped()).spawn().unwrap();
    let is_open = || site.path("state/lock").metadata().unwrap().len() > 0;
    wait_for("learn to open the state", || is_open().then_some(()));
    let stamped = succeeded(feed(site.command().arg("filter"), invent(Kind::Offer).as_bytes()));
    assert!(stamped.starts_with("X-Spam-Flag: YES"));
    learning.kill().and_then(|()| learning.wait()).unwrap();
}

#[test]
fn several_mailboxes_are_erased_with_one_retrain_and_the_store_shrinks() {
    let site = Site::trained();
    for name in ["ana", "ben"] {
        site.learn(&mbox(Kind::Letter, 1500), &["--ham", "--mailbox", name]);
    }
    let size = || site.path("state/store.sqlite").metadata().unwrap().len();
    let (before, model) = (size(), site.status()["model"].as_i64().unwrap());
    assert!(site.refusal(&["erase", "ana", "nobody", "ben"]).contains("mailbox \"nobody\""));
    assert_eq!((site.lessons(), site.status()["model"].as_i64()), ([60, 60, 120], Some(model + 1)));
    assert!(size() < before / 2, "{} of {before}", size());
}
