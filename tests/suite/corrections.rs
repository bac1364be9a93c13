//! A correction in the console owns every move that it causes, spares wanted mail, and is made once.

use crate::console::Office;
use crate::support::visitor::{Answer, Visitor};
use crate::support::{Daemon, Kind, Maildir, Postgres, Site, invent, message_id, wait_for};

type Form = Vec<(String, String)>;

fn deliver(maildir: &Maildir, daemon: &Daemon, messages: Vec<String>) -> Vec<String> {
    messages.iter().for_each(|message| _ = maildir.put("", None, message));
    messages.iter().for_each(|message| _ = daemon.wait_until("verdict class=ham", message));
    maildir.settle(daemon);
    messages
}

fn campaign(maildir: &Maildir, daemon: &Daemon, count: usize) -> Vec<String> {
    deliver(maildir, daemon, (0..count).map(|_| invent(Kind::Campaign)).collect())
}

/// The campaign's very words, from somebody else.
fn original() -> String {
    invent(Kind::Campaign).replacen("apiary.example", "hives.example", 1)
}

fn in_junk(maildir: &Maildir, messages: &[String]) -> usize {
    messages.iter().filter(|message| maildir.folder_of(message) == ".Junk").count()
}

fn send(visitor: &Visitor, form: &Form, more: &[(&str, &str)]) -> Answer {
    let fields: Vec<_> = form.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    visitor.post("/console/decide", &[&fields, more].concat())
}

/// Presses "Junk the ticked", confirms, and returns the page that asked.
fn junk(visitor: &Visitor, form: &Form) -> Answer {
    let asked = send(visitor, form, &[("class", "spam")]);
    send(visitor, &asked.ticks(), &[("class", "spam")]);
    visitor.wait_for_moves();
    asked
}

fn outcome(visitor: &Visitor, decision: &str) -> String {
    visitor.get(&format!("/console/models?done={decision}")).notice().to_owned()
}

fn decisions(visitor: &Visitor) -> usize {
    visitor.get("/console").values("href=\"/console/decision/").len()
}

/// Has every rescoring that a retrain could set off run to its end.
fn retrain(site: &Site, maildirs: &[Maildir], daemon: &Daemon) {
    site.run(&["train"]);
    maildirs.iter().for_each(|maildir| maildir.settle(daemon));
}

#[test]
fn near_copies_that_follow_are_counted_listed_and_taken_back() {
    let Office { daemon, maildirs, site } = &Office::open();
    let (ana, visitor) = (&maildirs[0], Visitor::sign_in(daemon));
    let copies = campaign(ana, daemon, 9);
    ana.flag(&copies[8], "S");
    ana.settle(daemon);
    let decision = visitor.decide("spam", &[&copies[0]]);
    retrain(site, maildirs, daemon);
    assert_eq!((in_junk(ana, &copies), site.lessons()), (8, [60, 61, 121]));
    assert_eq!(
        outcome(&visitor, &decision),
        "1 message taught as spam; 8 moved to Junk, including 7 near-copies that followed."
    );
    let sorted = |mut ids: Vec<String>| (ids.sort(), ids).1;
    let ids: Vec<_> = copies[..8].iter().map(|copy| visitor.id_of(copy)).collect();
    let listed = |link: String| sorted(visitor.get(&link).ids());
    assert_eq!(listed(format!("/console/decision/{decision}")), sorted(ids.clone()));
    assert_eq!(listed(format!("/console/models?done={decision}")), sorted(ids[1..].to_vec()));

    visitor.undo(&decision);
    assert_eq!(outcome(&visitor, &decision), "Undone: 1 message taught as spam; 8 moved back.");
    retrain(site, maildirs, daemon);
    assert_eq!((in_junk(ana, &copies), site.lessons()), (0, [60, 60, 120]));

    // The owner's own correction files a new copy, and none of those that were moved back.
    let later = campaign(ana, daemon, 2);
    ana.move_to(&later[0], ".Junk", Some("S"));
    daemon.wait_until("moved to=junk", &later[1]);
    ana.settle(daemon);
    assert_eq!(in_junk(ana, &copies), 0);
}

#[test]
fn the_undo_command_reaches_near_copies() {
    let Office { daemon, maildirs: [ana, ..], site } = &Office::open();
    let copies = campaign(ana, daemon, 3);
    Visitor::sign_in(daemon).decide("spam", &[&copies[0]]);
    assert_eq!(in_junk(ana, &copies), 3);
    let undone = site.run(&["undo", "--since", "1h"]);
    assert!(undone.contains(message_id(&copies[2])), "{undone}");
    assert_eq!((in_junk(ana, &copies[1..]), site.lessons()), (0, [60, 61, 121]));
}

#[test]
fn the_retrain_that_a_decision_or_its_undoing_sets_off_moves_nothing() {
    let Office { daemon, maildirs, site } = &Office::open();
    let ([ana, bo, _], visitor) = (maildirs, Visitor::sign_in(daemon));
    let copies = campaign(ana, daemon, 70);
    let wanted = deliver(ana, daemon, vec![original(), original()]);
    let elsewhere = campaign(bo, daemon, 2);
    let decision = visitor.decide("spam", &Vec::from_iter(&copies));
    retrain(site, maildirs, daemon);
    for (message, mailbox) in [(&wanted[0], "ana"), (&elsewhere[0], "bo")] {
        let score = site.score(message, &["--mailbox", mailbox]);
        assert!(score >= 5.0, "the model was not pushed far enough for {mailbox}: {score}");
    }
    assert_eq!([in_junk(ana, &copies), in_junk(ana, &wanted), in_junk(bo, &elsewhere)], [70, 0, 0]);
    visitor.undo(&decision);
    retrain(site, maildirs, daemon);
    assert_eq!(daemon.log().matches("moved to=junk").count(), 70);
    assert_eq!((in_junk(ana, &copies), site.lessons()), (0, [60, 60, 120]));
}

#[test]
fn a_retrain_on_new_lessons_files_recent_spam_unless_an_owner_has_just_junked_mail() {
    for is_junked_by_owner in [false, true] {
        let Office { daemon, maildirs, site } = &Office::open();
        let [ana, bo, _] = maildirs;
        let wanted = campaign(bo, daemon, 1);
        if is_junked_by_owner {
            let copies = campaign(ana, daemon, 1);
            ana.move_to(&copies[0], ".Junk", Some("S"));
            daemon.wait_until("lesson class=spam", &copies[0]);
        }
        site.learn(&crate::support::mbox(Kind::Campaign, 200), &["--spam"]);
        retrain(site, maildirs, daemon);
        assert!(site.score(&wanted[0], &["--mailbox", "bo"]) >= 5.0);
        if is_junked_by_owner {
            assert_eq!(in_junk(bo, &wanted), 0);
        } else {
            daemon.wait_until("moved to=junk", &wanted[0]);
        }
    }
}

#[test]
fn undoing_a_rescue_of_what_the_owner_junked_sets_off_no_rescoring() {
    let Office { daemon, maildirs: [ana, ..], .. } = &Office::open();
    let (first, visitor) = (campaign(ana, daemon, 1), Visitor::sign_in(daemon));
    ana.move_to(&first[0], ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam", &first[0]);
    let decision = visitor.decide("ham", &[&first[0]]);
    let later = campaign(ana, daemon, 2);
    visitor.undo(&decision);
    ana.settle(daemon);
    assert_eq!([in_junk(ana, &first), in_junk(ana, &later)], [1, 0]);
}

#[test]
fn a_campaign_never_takes_what_was_judged_unticked_corrected_or_rescued() {
    let Office { daemon, maildirs, site } = &Office::with("[watch]\nnever_learn = ['bo']", &[]);
    let ([ana, bo, _], visitor) = (maildirs, Visitor::sign_in(daemon));
    let (copies, rescued) = (campaign(ana, daemon, 12), campaign(bo, daemon, 1));
    let [judged, unticked, corrected] = [0, 1, 2].map(|at| visitor.id_of(&copies[at]));
    let link = format!("/console/search?{}=like", visitor.id_of(&copies[3]));
    let stale = visitor.get(&link).ticks();
    assert_eq!(stale.iter().filter(|(name, _)| name == "id").count(), 13);
    site.learn(&format!("Received: by mx.example\n{}", copies[2]), &["--ham"]);
    let page = format!("/console/message/{}", visitor.id_of(&rescued[0]));
    for (folder, place) in [(".Junk", ", in Junk"), ("", ", in the Inbox")] {
        bo.move_to(&rescued[0], folder, None);
        wait_for("the move to be seen", || visitor.get(&page).body.contains(place).then_some(()));
    }

    let mut form = stale.clone();
    form.retain(|field| *field != ("id".into(), unticked.clone()));
    form.push((judged.clone(), "unlike".into()));
    let asked = junk(&visitor, &form).body;
    assert!(asked.contains("Junk 9 messages in 1 mailbox?"), "{asked}");
    assert!(asked.contains("rescued by its owner"));
    let spared = || in_junk(ana, &copies[..3]) + in_junk(bo, &rescued);
    assert_eq!((spared(), in_junk(ana, &copies), site.lessons()), (0, 9, [61, 69, 130]));

    // Nor does the next search, a tab that still ticks them, the owner's correction or a retrain.
    let ticks = visitor.get(&link).ticks();
    assert!(
        [judged, unticked, corrected].iter().all(|id| !ticks.contains(&("id".into(), id.clone())))
    );
    junk(&visitor, &stale);
    let own = invent(Kind::Campaign);
    ana.put("", Some("S"), &own);
    daemon.wait_until("verdict", &own);
    ana.move_to(&own, ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam", &own);
    retrain(site, maildirs, daemon);
    assert_eq!((spared(), decisions(&visitor)), (0, 1));

    visitor.decide("spam", &[&copies[0]]);
    assert_eq!(spared(), 1, "a message's own button overrules");
}

#[test]
fn real_invoices_do_not_follow_fake_ones_whoever_junks_those() {
    let site = Site::new();
    site.configure("[rules]\nspam_score = 3.0\n");
    site.learn(&crate::support::mbox(Kind::Letter, 60), &["--ham"]);
    site.learn(&crate::support::mbox(Kind::Newsletter, 60), &["--spam"]);
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let bill = |number: usize| {
        format!(
            "From: Northwind Traders <billing@pay-portal.example>\nTo: reader@example.test\n\
             Subject: Invoice 70{number} for March\nMessage-ID: <70{number}@pay-portal.example>\n\n\
             Hello,\nThank you for your order. Here is the invoice from Northwind Traders for {number} crates of tea, \
             which we delivered on 5 March 2026. The details and our terms are at https://pay-portal.example/invoices\n\
             For questions about the delivery, call Marta Keller at our London office.\nKind regards\n"
        )
    };
    let real = |number| bill(number).replace("pay-portal", "northwind");
    let fakes = deliver(&ana, &daemon, (0..30).map(bill).collect());
    let reals = deliver(&ana, &daemon, (30..36).map(real).collect());
    let visitor = Visitor::sign_in(&daemon);
    ana.move_to(&fakes[0], ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam", &fakes[0]);
    ana.settle(&daemon);
    visitor.decide("spam", &Vec::from_iter(&fakes[1..20]));
    retrain(&site, std::slice::from_ref(&ana), &daemon);
    let points = site.score(&reals[0], &["--mailbox", "ana"]);
    assert!(points >= 3.0, "the model was pushed only to {points}");
    assert_eq!([in_junk(&ana, &fakes), in_junk(&ana, &reals)], [30, 0]);
}

#[test]
fn a_double_click_a_second_tab_and_a_replay_make_one_decision() {
    let Office { daemon, maildirs: [ana, ..], site } = &Office::open();
    let (copies, visitor) = (campaign(ana, daemon, 3), Visitor::sign_in(daemon));
    let page = format!("/console/message/{}", visitor.id_of(&copies[0]));
    let [tab, other_tab] = [(); 2].map(|()| visitor.get(&page).ticks());
    let press = |form: &Form| send(&visitor, form, &[("class", "spam")]);
    let answers = std::thread::scope(|scope| {
        [&tab, &tab, &other_tab]
            .map(|form| scope.spawn(|| press(form)))
            .map(|one| one.join().unwrap())
    });
    visitor.wait_for_moves();
    let repeats = answers.iter().filter(|answer| answer.notice().contains("done already")).count();
    assert_eq!((repeats, decisions(&visitor), in_junk(ana, &copies)), (2, 1, 3));

    let decision = answers[2].values("name=\"decision\" value=\"")[0];
    visitor.undo(decision);
    assert_eq!((in_junk(ana, &copies), site.lessons()), (0, [60, 60, 120]));
    let again = visitor.post("/console/undo", &[("decision", decision)]);
    for answer in [again, press(&tab), press(&other_tab)] {
        assert!(answer.notice().starts_with("Nothing changed"), "{}", answer.notice());
    }
    assert_eq!((in_junk(ana, &copies), site.lessons()), (0, [60, 60, 120]));
    press(&visitor.get(&page).ticks());
    assert_eq!(
        (decisions(&visitor), site.lessons()),
        (2, [60, 61, 121]),
        "a new page decides anew"
    );
}

#[test]
fn an_undo_that_finds_nothing_to_take_back_says_so() {
    let Office { daemon, maildirs: [ana, ..], .. } = &Office::open();
    let (copies, visitor) = (campaign(ana, daemon, 1), Visitor::sign_in(daemon));
    let decision = visitor.decide("spam", &[&copies[0]]);
    ana.move_to(&copies[0], ".Mine", Some("S"));
    daemon.wait_until("lesson class=ham", &copies[0]);
    ana.settle(daemon);
    visitor.undo(&decision);
    assert!(outcome(&visitor, &decision).starts_with("Nothing to take back"));
    assert_eq!(ana.folder_of(&copies[0]), ".Mine");
}

#[test]
fn a_decision_that_a_crash_cut_short_is_finished_and_has_no_final_count_until_then() {
    let Office { daemon, maildirs: [ana, ..], site } = Office::open();
    let copies = campaign(&ana, &daemon, 4);
    Visitor::sign_in(&daemon).id_of(&copies[3]);
    daemon.stop();
    // The store refuses lessons, so the decision gets no further than it would before a crash.
    let refusal =
        "CREATE TRIGGER refusal BEFORE INSERT ON lessons BEGIN SELECT RAISE(ABORT, 'no'); END";
    crate::faults::change_store(&site, refusal);
    let daemon = site.start(&[]);
    let visitor = Visitor::sign_in(&daemon);
    let fields = [("id", &visitor.id_of(&copies[0])[..]), ("class", "spam"), ("confirmed", "yes")];
    assert_eq!(visitor.post("/console/decide", &fields).status, 503);
    let overview =
        wait_for("the store", || Some(visitor.get("/console")).filter(|page| page.status == 200));
    assert!(overview.body.contains("Not finished yet"));
    let decision = overview.values("name=\"decision\" value=\"")[0];
    drop(daemon);

    crate::faults::change_store(&site, "DROP TRIGGER refusal");
    let daemon = site.watch(&[]);
    let visitor = Visitor::sign_in(&daemon);
    visitor.wait_for_moves();
    assert!(outcome(&visitor, decision).contains("4 moved to Junk, including 3 near-copies"));
    assert_eq!((in_junk(&ana, &copies), site.lessons()), (4, [60, 61, 121]));
    daemon.stop();

    // A crash between the moves and the note of their outcome.
    crate::faults::change_store(&site, "UPDATE decided SET pending_move = 1, outcome = 0");
    let daemon = site.watch(&[]);
    let visitor = Visitor::sign_in(&daemon);
    visitor.wait_for_moves();
    assert!(outcome(&visitor, decision).contains("4 moved to Junk"));
    visitor.undo(decision);
    assert_eq!((in_junk(&ana, &copies), site.lessons()), (0, [60, 60, 120]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn near_copies_on_another_node_belong_to_the_decision() {
    let server = Postgres::new();
    let [one, other] = [(); 2].map(|()| server.join(Site::new()));
    one.train();
    let ana = one.maildir("ana");
    let (watching, serving) = (one.watch(&[]), other.start(&[]));
    let (copies, visitor) = (campaign(&ana, &watching, 5), Visitor::sign_in(&serving));
    wait_for("the verdicts", || (visitor.search("honey").ids().len() == 5).then_some(()));
    let page = format!("/console/message/{}", visitor.id_of(&copies[0]));
    let form = visitor.get(&page).ticks();
    let answers = [(); 2].map(|()| send(&visitor, &form, &[("class", "spam")]));
    let decision = answers[1].values("name=\"decision\" value=\"")[0];
    assert_eq!(visitor.decide("spam", &[&copies[0]]), decision);
    assert!(outcome(&visitor, decision).contains("5 moved to Junk, including 4 near-copies"));
    assert_eq!(in_junk(&ana, &copies), 5);
    visitor.undo(decision);
    retrain(&one, std::slice::from_ref(&ana), &watching);
    assert_eq!((in_junk(&ana, &copies), one.lessons()), (0, [60, 60, 120]));

    // The queries behind an owner's correction work on PostgreSQL too.
    let later = campaign(&ana, &watching, 2);
    ana.move_to(&later[0], ".Junk", Some("S"));
    watching.wait_until("moved to=junk", &later[1]);
}
