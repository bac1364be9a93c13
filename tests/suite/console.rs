//! The console over HTTP: what it shows, what a correction does, and whom it keeps out.

use rustix::process::Signal;

use crate::support::visitor::{FORM, Visitor, encoded, exchange};
use crate::support::{Daemon, Kind, Maildir, PASSWORD, Site, invent, message_id, wait_for};

/// A trained site with three watched mailboxes.
pub struct Office {
    pub daemon: Daemon,
    pub maildirs: [Maildir; 3],
    pub site: Site,
}

impl Office {
    pub fn open() -> Self {
        Self::with("", &[])
    }

    pub fn with(config: &str, options: &[&str]) -> Self {
        let site = Site::trained();
        site.configure(config);
        let maildirs = ["ana", "bo", "cy"].map(|user| site.maildir(user));
        Self { daemon: site.watch(options), maildirs, site }
    }

    /// Delivers a message to each Inbox, and waits until the mailbox's records have it.
    pub fn deliver_to_all(&self, message: impl Fn(usize) -> String) -> [String; 3] {
        let verdicts = || self.daemon.log().matches("entrance=maildir").count();
        let (before, messages) = (verdicts(), [0, 1, 2].map(message));
        self.maildirs
            .iter()
            .zip(&messages)
            .for_each(|(maildir, message)| _ = maildir.put("", None, message));
        wait_for("three verdicts", || (verdicts() >= before + 3).then_some(()));
        messages
    }

    pub fn folders(&self, messages: &[String; 3]) -> Vec<String> {
        self.maildirs
            .iter()
            .zip(messages)
            .map(|(maildir, message)| maildir.folder_of(message))
            .collect()
    }
}

/// Made-up phishing.
pub fn invoice(firm: &str, sum: &str) -> String {
    let serial = message_id(&invent(Kind::Letter))[1..6].to_owned();
    format!(
        "From: Account Team <billing@pay-portal.example>\nReply-To: desk@remit.example\nTo: reader@example.test\n\
         Subject: Overdue invoice {serial}: verify your account today\nMessage-ID: <{serial}@pay-portal.example>\n\n\
         Dear customer,\nOur records show an overdue invoice from {firm} for {sum}, which was due on 5 March 2026.\n\
         Act today, or your account will be closed at midnight. Verify your account to release your order.\n\
         Click here and send your bank details: https://pay-portal.example/verify?id={serial}\n\
         For questions, call Marta Keller in London on +44 20 7946 0321.\nNo risk, 100% guaranteed.\nAccount Team\n"
    )
}

#[test]
fn a_verdict_is_listed_with_the_words_behind_it_and_the_least_sure_is_reviewed_first() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    let [letter, unsure, offer] = [Kind::Letter, Kind::Newsletter, Kind::Offer].map(invent);
    for (message, user) in
        [(&letter, "ana"), (&unsure, "ana"), (&offer, "bo"), (&offer, "cy"), (&offer, "cy")]
    {
        daemon.check(message, &[&format!("Deliver-To: {user}")]);
    }
    let visitor = Visitor::sign_in(&daemon);
    let recent = visitor.get("/console/verdicts").ids();
    assert_eq!(recent.len(), 4);
    assert_eq!(visitor.get("/console/verdicts?class=spam").ids(), recent[..2]);
    assert_eq!(visitor.get("/console/verdicts?mailbox=ANA&class=").ids(), recent[2..]);
    assert!(visitor.get("/console").body.contains("Spam in 24 hours</small><b>2<"));
    assert!(!site.path("state/search").exists(), "the index costs nothing until it is used");

    let page = visitor.get(&format!("/console/message/{}", recent[0]));
    let explained =
        site.run(&["explain", "--json", "--mailbox", "cy", &site.write("offer", &offer)]);
    let explained: serde_json::Value = serde_json::from_str(&explained).unwrap();
    let points = format!("{:+.2}", explained["reasons"][0]["points"].as_f64().unwrap());
    assert!(page.body.contains(&points) && page.body.contains("<mark class=\"spam\">"));
    assert_eq!(page.ids(), [recent[1].as_str()], "who else got it");

    assert_eq!(visitor.get("/console/review").ids()[0], visitor.id_of(&unsure));
    visitor.decide("ham", &[&unsure]);
    assert!(!visitor.get("/console/review").ids().contains(&visitor.id_of(&unsure)));
    assert_eq!(site.lessons(), [61, 60, 121]);
    daemon.stop();
    assert_eq!(Visitor::sign_in(&site.start(&[])).get("/console/verdicts").ids(), recent);
}

#[test]
fn older_verdicts_are_on_further_pages_and_a_flood_is_only_counted() {
    let site = Site::new();
    let daemon = site.start(&[]);
    let unkept = || daemon.metric("mailweir_verdicts_unkept_total");
    let mut sent = 0.0;
    while unkept() == 0.0 {
        (0..100).for_each(|_| _ = daemon.check(&invent(Kind::Letter), &[]));
        sent += 100.0;
    }
    let (visitor, mut ids, mut link) =
        (Visitor::sign_in(&daemon), Vec::new(), "/console/verdicts".to_owned());
    loop {
        let page = visitor.get(&link);
        ids.extend(page.ids());
        let Some(older) = page.values("class=\"button\" href=\"").pop() else { break };
        link = older.to_owned();
    }
    ids.dedup();
    assert_eq!(ids.len() as f64 + unkept(), sent);
    assert!(ids.len() >= 500 && visitor.get("/console").body.contains("too fast to be kept"));
}

#[test]
fn a_campaign_is_junked_after_a_confirmation_and_undoing_restores_lessons_and_folders() {
    let office = Office::open();
    let campaign = office.deliver_to_all(|_| invent(Kind::Campaign));
    let (visitor, [_, bo, cy]) = (Visitor::sign_in(&office.daemon), &office.maildirs);
    bo.move_to(&campaign[1], ".Bees", Some("S"));
    office.maildirs.iter().for_each(|maildir| maildir.settle(&office.daemon));

    let similar = visitor.get(&format!("/console/search?{}=like", visitor.id_of(&campaign[0])));
    let ticked = similar.body.lines().filter(|line| line.contains("data-key=\"x\" checked"));
    let mut ticked: Vec<_> = ticked.map(|line| line.split('"').nth(7).unwrap()).collect();
    let mut expected = campaign.each_ref().map(|message| visitor.id_of(message));
    ticked.sort_unstable();
    expected.sort();
    assert_eq!(ticked, expected);
    let asked =
        visitor.post("/console/decide", &[("class", "spam"), ("id", ticked[0]), ("id", ticked[1])]);
    assert!(asked.body.contains("Junk 2 messages in 2 mailboxes?"));
    assert_eq!(office.site.lessons(), [60, 60, 120]);

    let decision = visitor.decide("spam", &campaign.each_ref());
    assert_eq!(office.folders(&campaign), [".Junk"; 3]);
    assert!(
        visitor
            .get("/console")
            .body
            .contains("3 messages in 3 mailboxes taught as spam; 3 moved to Junk.")
    );
    cy.move_to(&campaign[2], ".Mine", Some("S"));
    office.daemon.wait_until("lesson class=ham", &campaign[2]);
    office.maildirs.iter().for_each(|maildir| maildir.settle(&office.daemon));
    assert_eq!(office.site.lessons(), [61, 62, 123]);

    visitor.undo(&decision);
    office.maildirs.iter().for_each(|maildir| maildir.settle(&office.daemon));
    assert_eq!(office.folders(&campaign), ["", ".Bees", ".Mine"]);
    assert_eq!(office.site.lessons(), [61, 60, 121], "only the owner's own correction stays");
    assert!(bo.find(&campaign[1])[0].ends_with(":2,S"));
}

#[test]
fn a_rescue_moves_a_message_out_of_junk_and_its_undoing_restores_the_weak_lesson() {
    let site = Site::new();
    let ana = site.maildir("ana");
    let junk = ana.fill(".Junk", "S", Kind::Newsletter, 2);
    let daemon = site.watch(&[]);
    let visitor = Visitor::sign_in(&daemon);
    let decision = visitor.decide("ham", &[&junk[0]]);
    assert_eq!((ana.folder_of(&junk[0]).as_str(), site.lessons()), ("", [1, 1, 1]));
    visitor.undo(&decision);
    ana.settle(&daemon);
    assert_eq!((ana.folder_of(&junk[0]).as_str(), site.lessons()), (".Junk", [0, 2, 0]));

    let first = visitor.decide("ham", &[&junk[1]]);
    let between = visitor.decide("spam", &[&junk[1]]);
    let second = visitor.decide("ham", &[&junk[1]]);
    visitor.undo(&between);
    visitor.undo(&first);
    assert_eq!(
        (ana.folder_of(&junk[1]).as_str(), site.lessons()),
        ("", [1, 1, 1]),
        "the later decision stands"
    );
    visitor.undo(&second);
    assert_eq!((ana.folder_of(&junk[1]).as_str(), site.lessons()), (".Junk", [0, 2, 0]));
}

#[test]
fn undoing_leaves_a_correction_that_the_owner_has_made_too() {
    let office = Office::with("[watch]\nnever_move = ['*']", &[]);
    let (ana, daemon) = (&office.maildirs[0], &office.daemon);
    let (message, visitor) = (ana.deliver(daemon, Kind::Campaign), Visitor::sign_in(daemon));
    let decision = visitor.decide("spam", &[&message]);
    ana.move_to(&message, ".Junk", Some("S"));
    wait_for("the move to be seen", || {
        visitor
            .get(&format!("/console/message/{}", visitor.id_of(&message)))
            .body
            .contains(", in Junk")
            .then_some(())
    });
    visitor.undo(&decision);
    assert_eq!(office.site.lessons(), [60, 61, 121]);
}

#[test]
fn deleted_mail_without_a_message_id_is_hidden_and_other_such_mail_is_not() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let [deleted, kept] = ["xylophone", "marimba"]
        .map(|word| format!("From: jo@example.test\nSubject: Hi\n\n{word}\n"));
    [&deleted, &kept].iter().for_each(|message| _ = site.learn(message, &["--ham"]));
    let found = |word: &str| site.run(&["search", word]).contains(word);
    assert!(found("xylophone"));
    ana.put(".Trash", Some("S"), format!("Received: by mx.example.test id 1\n{deleted}"));
    wait_for("it to be hidden", || (!found("xylophone")).then_some(()));
    assert!(found("marimba") && daemon.has_logged(&["scan complete"]));
}

#[test]
fn a_lesson_for_no_mailbox_is_hidden_and_erased_with_the_message_that_it_is_a_copy_of() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let message = ana.deliver(&daemon, Kind::Letter);
    site.learn(&format!("{message}Xylophone\n"), &["--ham"]);
    let is_found = || {
        site.command()
            .args(["search", "--json", "xylophone"])
            .output()
            .is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("Xylophone"))
    };
    assert!(is_found());
    std::fs::remove_file(ana.file_of(&message)).unwrap();
    crate::support::wait_for("it to be hidden", || (!is_found()).then_some(()));
    site.run(&["erase", "ana"]);
    assert!(!is_found() && site.lessons() == [60, 60, 120]);
}

#[test]
fn where_nothing_may_be_moved_a_correction_only_teaches() {
    for (config, options) in [("[watch]\nnever_move = ['*']", &[][..]), ("", &["--dry-run"])] {
        let office = Office::with(config, options);
        let campaign = office.deliver_to_all(|_| invent(Kind::Campaign));
        Visitor::sign_in(&office.daemon).decide("spam", &campaign.each_ref());
        assert_eq!(
            (office.folders(&campaign), office.site.lessons()[1]),
            (vec![String::new(); 3], 63)
        );
    }
}

#[test]
fn a_move_waits_until_its_mailbox_is_watched_again() {
    let office = Office::open();
    let campaign = office.deliver_to_all(|_| invent(Kind::Campaign));
    let Office { daemon, maildirs: [ana, ..], site } = office;
    daemon.stop();
    let daemon = site.start(&[]);
    let visitor = Visitor::sign_in(&daemon);
    let fields =
        [("id", &visitor.id_of(&campaign[0])[..]), ("class", "spam"), ("confirmed", "yes")];
    assert!(visitor.post("/console/decide", &fields).body.contains("1 waiting to be moved"));
    drop(daemon);
    site.watch(&[]).wait_until("moved to=junk", &campaign[0]);
    assert_eq!(ana.folder_of(&campaign[0]), ".Junk");
}

#[test]
fn mail_that_its_owner_deleted_is_neither_shown_nor_found() {
    let office = Office::open();
    let (visitor, daemon) = (Visitor::sign_in(&office.daemon), &office.daemon);
    // Each is seen in transit, where it has other headers, and then in a mailbox.
    let sent = [0, 1, 2].map(|_| invent(Kind::Campaign));
    sent.iter().for_each(|message| _ = daemon.check(message, &[]));
    let campaign = office.deliver_to_all(|at| format!("Received: by mx.example\n{}", sent[at]));
    let ids = campaign.each_ref().map(|message| visitor.id_of(message));
    assert_eq!(visitor.get("/console/verdicts").ids().len(), 3);
    visitor.decide("ham", &[&campaign[0]]);

    let [ana, bo, cy] = &office.maildirs;
    ana.move_to(&campaign[0], ".Trash", Some("S"));
    bo.flag(&campaign[1], "ST");
    std::fs::remove_file(cy.file_of(&campaign[2])).unwrap();
    daemon.check(&sent[2], &["Deliver-To: cy"]);
    wait_for("the deletions", || visitor.search("beekeeping").ids().is_empty().then_some(()));
    for page in ["", "/verdicts", "/review", "/search?q=after:1d", "/search?q=honey+%23address"] {
        let body = visitor.get(&format!("/console{page}")).body;
        assert!(!body.contains("beekeeping") && !body.contains("apiary"), "{page}");
    }
    for id in &ids {
        assert_eq!(visitor.get(&format!("/console/message/{id}")).status, 404);
        assert_eq!(visitor.search(&format!("like:{id}")).status, 400);
        assert_eq!(visitor.post("/console/decide", &[("id", id), ("class", "spam")]).status, 404);
    }
    ana.move_to(&campaign[0], "", Some("S"));
    wait_for("the restored message", || {
        (visitor.search("beekeeping").ids() == ids[..1]).then_some(())
    });
}

#[test]
fn a_folder_that_is_put_in_trash_takes_its_mail_out_of_sight() {
    let site = Site::new();
    let ana = site.maildir("ana");
    ana.fill(".Bees", "S", Kind::Campaign, 2);
    let daemon = site.watch(&[]);
    let visitor = Visitor::sign_in(&daemon);
    for (from, to, found) in [(".Bees", ".Trash.Bees", 0), (".Trash.Bees", ".Bees", 2)] {
        assert_eq!(visitor.search("honey").ids().len(), 2 - found);
        std::fs::rename(ana.root.join(from), ana.root.join(to)).unwrap();
        wait_for(to, || (visitor.search("honey").ids().len() == found).then_some(()));
    }
}

#[test]
fn a_model_is_rolled_back_and_released() {
    let site = Site::trained();
    let (daemon, first) = (site.start(&[]), site.status()["model"].to_string());
    let visitor = Visitor::sign_in(&daemon);
    let page = visitor.post("/console/models", &[("do", "retrain")]);
    assert!(page.values("name=\"version\" value=\"").contains(&first.as_str()));
    let page = visitor.post("/console/models", &[("version", &first)]);
    assert!(page.body.contains(&format!("A rollback holds model {first}")));
    assert_eq!(
        (site.status()["model"].to_string(), site.status()["held"].as_bool()),
        (first, Some(true))
    );
    visitor.post("/console/models", &[("do", "release")]);
    assert_eq!(site.status()["held"], false);
    assert!(visitor.post("/console/models", &[("version", "99")]).body.contains("no model 99"));
}

#[test]
fn every_page_needs_the_password_and_may_not_be_framed_or_cached() {
    let site = Site::new();
    let (daemon, message) = (site.start(&[]), invent(Kind::Campaign));
    daemon.check(&message, &[]);
    let visitor = Visitor::sign_in(&daemon);
    let (id, password) = (visitor.id_of(&message), format!("Password: {PASSWORD}"));
    let forged = format!("{}x", visitor.cookie);
    for page in
        ["", "/verdicts", "/review", "/models", "/search?q=honey", &format!("/message/{id}")]
    {
        let get = |headers: &[&str]| {
            exchange(&visitor.address, &format!("GET /console{page}"), headers, "")
        };
        for refused in [get(&[]), get(&[&forged]), get(&["Password: wrong"])] {
            assert!(refused.status == 401 && !refused.body.contains("beekeeping"), "{page}");
        }
        let shown = get(&[&password]);
        assert_eq!((shown.status, shown.header("cache-control")), (200, Some("no-store")));
        let policy = shown.header("content-security-policy").unwrap();
        assert!(
            policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'")
        );
    }
    for path in ["decide", "undo", "models"] {
        let form = format!("id={id}&class=spam&confirmed=1&do=retrain&token={}", visitor.token);
        assert_eq!(
            exchange(&visitor.address, &format!("POST /console/{path}"), &[FORM], &form).status,
            401
        );
    }
    assert_eq!(visitor.post("/console/sign-out", &[]).status, 401);
    assert_eq!((visitor.get("/console").status, site.lessons()), (401, [0; 3]));
}

#[test]
fn other_sites_and_rebound_names_are_refused() {
    let site = Site::new();
    site.configure("[listen]\nconsole_hosts = ['Mail.example.org']");
    let (daemon, message) = (site.start(&[]), invent(Kind::Letter));
    daemon.check(&message, &[]);
    let visitor = Visitor::sign_in(&daemon);
    let (id, password) = (visitor.id_of(&message), format!("Password: {PASSWORD}"));
    for (host, status) in [
        ("evil.example", 403),
        ("localhost.evil.example", 403),
        ("mail.example.org:8", 200),
        ("[::1]:8", 200),
    ] {
        let headers = [&format!("Host: {host}"), password.as_str()];
        assert_eq!(
            exchange(&visitor.address, "GET /console", &headers, "").status,
            status,
            "{host}"
        );
    }
    let post = |header: &str, token: &str| {
        let form = format!("id={id}&class=spam&confirmed=1&token={token}");
        exchange(&visitor.address, "POST /console/decide", &[&visitor.cookie, FORM, header], &form)
            .status
    };
    for header in [
        "Origin: http://evil.example",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
        "Sec-Fetch-Site: same-site",
    ] {
        assert_eq!(post(header, &visitor.token), 403, "{header}");
    }
    let own = format!("Origin: http://{}", visitor.address);
    assert_eq!([post(&own, ""), post(&own, &Visitor::sign_in(&daemon).token)], [403; 2]);
    assert_eq!(site.lessons(), [0; 3]);
    assert_eq!(
        [post(&own, &visitor.token), post("Origin: https://mail.example.org", &visitor.token)],
        [303; 2]
    );

    for back in ["https://evil.example", "//evil.example/console", "/console\r\nSet-Cookie: a=b"] {
        let form = encoded(&[("password", PASSWORD), ("back", back)]);
        let answer = exchange(&visitor.address, "POST /console/sign-in", &[FORM], &form);
        assert_eq!(answer.header("location"), Some("/console"));
        assert!(answer.header("set-cookie").unwrap().ends_with("HttpOnly; SameSite=Strict"));
    }
    let large = "x".repeat(70_000);
    assert_eq!(exchange(&visitor.address, "POST /console/sign-in", &[FORM], &large).status, 413);
}

#[test]
fn guessing_is_slowed_at_every_door_and_a_new_password_ends_sessions() {
    let site = Site::new();
    site.write("state/password", PASSWORD);
    let daemon = Daemon::start(&site, &mut site.command(), &[]);
    let visitor = Visitor::sign_in(&daemon);
    let by_header =
        |guess: u32| daemon.http("POST /learnspam", &[&format!("Password: {guess}")], b"x").0;
    let by_form =
        |guess: u32| visitor.post("/console/sign-in", &[("password", &guess.to_string())]).status;
    assert_eq!([by_header(0), by_form(1)], [401; 2]);
    assert!(
        (2..100).any(|guess| by_header(guess) == 429)
            && (100..103).any(|guess| by_form(guess) == 429)
    );
    assert_eq!((visitor.get("/console").status, site.lessons()), (200, [0; 3]));
    site.write("state/password", "another");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert_eq!(visitor.get("/console").status, 401);
}

#[test]
fn text_from_mail_and_from_queries_stays_text() {
    let site = Site::new();
    let (daemon, hostile) = (site.start(&[]), "<b id='x'>\u{202e}\u{2066}\u{9b}\x7f</textarea>");
    let message = format!(
        "From: {hostile}\nSubject: {hostile}\nX-Note: {hostile}\n\nword {hostile} http://a.example/{hostile}"
    );
    daemon.check(&message, &["Deliver-To: x<b id='x'>x"]);
    let visitor = Visitor::sign_in(&daemon);
    let id = visitor.search("word").ids().remove(0);
    let confirmation = visitor.post("/console/decide", &[("id", &id), ("class", "ham")]);
    let pages = ["", "/verdicts", "/review", &format!("/message/{id}")]
        .map(|page| visitor.get(&format!("/console{page}")));
    let searches = ["word #link", hostile, &format!("\"{hostile}"), &format!("is:{hostile}")]
        .map(|query| visitor.search(query));
    for page in pages.iter().chain(&searches).chain([&confirmation]) {
        assert!(page.body.contains("&#60;b") && !page.body.contains("<b id"), "{}", page.body);
        assert!(!page.body.contains(['\u{202e}', '\u{2066}', '\u{9b}', '\x7f']));
    }
    assert!(!site.run(&["search", "word"]).contains(['\u{202e}', '\u{9b}']));
}
