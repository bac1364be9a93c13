//! The console in real Chromium. Screenshots of every page, wide and narrow, are left in `target/tmp/console`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::console::{Office, invoice};
use crate::support::browser::{Browser, REBOUND};
use crate::support::visitor::Visitor;
use crate::support::{Daemon, Kind, PASSWORD, Site, invent, wait_for};

/// Signs in, and returns the console's link.
fn sign_in(browser: &Browser, daemon: &Daemon) -> String {
    let home = format!("http://{}", daemon.address("http"));
    browser.go(&home);
    wait_for("the focus", || {
        (browser.value("document.activeElement.name") == "password").then_some(())
    });
    browser.press(&format!("{PASSWORD}\n"));
    browser.wait_for_text("Latest verdicts");
    // The page that asks for the password has the status 401.
    browser.complaints();
    home + "/console"
}

/// Serves one page on another port, and notes the requests.
fn other_site(page: String) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (port, noted) = (listener.local_addr().unwrap().port(), Arc::clone(&requests));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (page, noted) = (page.clone(), Arc::clone(&noted));
            std::thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                noted.lock().push(lines.take_while(|line| !line.is_empty()).collect::<String>());
                let _ = write!(&stream, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
            });
        }
    });
    (port, requests)
}

#[test]
#[ignore = "needs Chromium"]
fn the_queue_is_worked_with_keys_and_a_campaign_is_found_junked_and_brought_back() {
    let (office, browser) = (Office::open(), Browser::start());
    let campaign = office.deliver_to_all(|_| invent(Kind::Campaign));
    let letters = office.deliver_to_all(|_| invent(Kind::Letter));
    let home = sign_in(&browser, &office.daemon);

    browser.go(&format!("{home}/review"));
    let focused = || browser.value("document.activeElement.innerText").to_string();
    assert!(focused().contains("beekeeping"), "{}", focused());
    browser.press("jjj");
    assert!(!focused().contains("beekeeping"), "{}", focused());
    browser.press("h");
    browser.wait_for_text("1 message taught as ham.");
    assert_eq!(
        browser.value("[...document.querySelectorAll('.row')].indexOf(document.activeElement)"),
        3
    );
    browser.press("u");
    browser.wait_for_text("Undone: 1 message");
    assert_eq!(office.site.lessons()[2], 120);

    browser.press("o");
    browser.wait_for_text("Why it scores");
    browser.press("f");
    browser.wait_for_text("Judge these next");
    browser.press("jyr");
    wait_for("the new ranking", || {
        (browser.value("location.search.split('=like').length") == 3).then_some(())
    });
    browser.wait_for_text("Judged");
    browser.click("Junk the ticked");
    browser.wait_for_text("Junk 3 messages in 3 mailboxes?");
    assert_eq!(office.folders(&campaign), ["", "", ""]);
    browser.click("Yes, junk them");
    browser.wait_for_text("3 messages in 3 mailboxes taught as spam");
    wait_for("the moves", || {
        (office.daemon.log().matches("moved to=junk").count() == 3).then_some(())
    });
    assert_eq!([office.folders(&campaign), office.folders(&letters)], [[".Junk"; 3], [""; 3]]);
    browser.click("Undo");
    browser.wait_for_text("Undone: 3 messages");
    wait_for("the moves back", || {
        (office.daemon.log().matches("moved to=inbox").count() == 3).then_some(())
    });
    assert_eq!(
        (office.folders(&campaign), office.site.lessons()[2]),
        (vec![String::new(); 3], 120)
    );
    assert_eq!(browser.complaints(), [""; 0]);

    browser.click("Sign out");
    browser.wait_for_text("MAILWEIR_PASSWORD");
    browser.go(&format!("{home}/review"));
    assert!(!browser.wait_for_text("Sign in").contains("beekeeping"));
}

#[test]
#[ignore = "needs Chromium"]
fn mail_stays_text_and_loads_nothing() {
    let (site, browser, (port, requests)) =
        (Site::trained(), Browser::start(), other_site(String::new()));
    let daemon = site.start(&[]);
    let link = format!("http://127.0.0.1:{port}/beacon");
    let markup =
        format!("\"><img src={link} onerror=document.title='owned'><script src={link}></script>");
    let head = format!(
        "From: {markup} <a@b.example>\nSubject: {markup}\u{202e}fdp.exe\nContent-Type: text"
    );
    let html = format!(
        "<link rel=stylesheet href={link}><img src={link}><a href={link}>zebra</a><iframe src={link}>"
    );
    daemon.check(&format!("{head}/html\n\n{html}"), &[&format!("Deliver-To: x{markup}x")]);
    daemon.check(&format!("{head}/plain\n\nzebra {markup} {link}"), &[]);
    let home = sign_in(&browser, &daemon);
    let ids = Visitor::sign_in(&daemon).search("zebra").ids();
    let pages = ["", "/verdicts", "/review", "/search?q=zebra", "/search?q=zebra+%23link"]
        .map(str::to_owned);
    for page in pages.into_iter().chain([0, 1].map(|at| format!("/message/{}", ids[at]))) {
        browser.go(&format!("{home}{page}"));
        assert!(browser.wait_for_text("<img src=").contains("\u{fffd}fdp.exe"));
        let foreign = "document.querySelectorAll('main :is(img, script, iframe, link, a:not([href^=\"/console\"]))').length";
        assert_eq!(browser.value(foreign), 0, "{page}");
    }
    assert_eq!((browser.complaints(), requests.lock().clone()), (vec![], vec![]));
}

#[test]
#[ignore = "needs Chromium"]
fn another_site_can_neither_read_nor_frame_nor_post() {
    let (site, browser) = (Site::trained(), Browser::start());
    let (daemon, letter) = (site.start(&[]), invent(Kind::Letter));
    daemon.check(&letter, &[]);
    let (home, id) = (sign_in(&browser, &daemon), Visitor::sign_in(&daemon).id_of(&letter));
    // Even the token is no use to it.
    let token = browser.value("document.querySelector('[name=token]').value");
    let (port, _) = other_site(format!(
        "<iframe src={home}></iframe><form method=post action={home}/decide><input name=id value={id}>\
         <input name=class value=spam><input name=confirmed value=1><input name=token value={token}><button>Go</button></form>"
    ));
    // To cookies, another port of the same host is the same site.
    for host in ["127.0.0.1", REBOUND] {
        browser.go(&format!("http://{host}:{port}/"));
        let read = format!(
            "fetch('{home}', {{ credentials: 'include' }}).then(() => 'read', () => 'refused')"
        );
        assert_eq!(browser.value(&read), "refused");
        assert!(browser.complaints().iter().any(|complaint| complaint.contains("frame-ancestors")));
        browser.click("Go");
        browser.wait_for_text("Another site may not use the console.");
    }
    browser.go(&home.replace("127.0.0.1", REBOUND));
    browser.wait_for_text("console_hosts");
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_fits_a_wide_and_a_narrow_window() {
    let (office, browser) = (Office::open(), Browser::start());
    let long = "w".repeat(300);
    office.deliver_to_all(|_| {
        format!("From: {long} <{long}@a.example>\nSubject: {long}\nMessage-ID: <{long}>\n\n{long}")
    });
    let visitor = Visitor::sign_in(&office.daemon);
    let unbroken = visitor.get("/console/verdicts").ids().remove(0);
    for kind in [Kind::Letter, Kind::Offer, Kind::Newsletter, Kind::Campaign] {
        office.deliver_to_all(|_| invent(kind));
    }
    let phishing = invoice("Northwind Traders Ltd", "$4,820.00");
    office.deliver_to_all(|_| phishing.clone());
    office.deliver_to_all(|_| invoice("Harbour Freight Inc", "€1,150"));
    let (home, id) =
        (sign_in(&browser, &office.daemon), visitor.search("northwind").ids().remove(0));
    office.deliver_to_all(|_| invent(Kind::Campaign));
    let decided = visitor.post(
        "/console/decide",
        &[("id", &visitor.search("beekeeping").ids()[0]), ("class", "spam"), ("confirmed", "1")],
    );
    let decision = decided.values("name=\"decision\" value=\"")[0];
    office.site.run(&["train"]);
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("console");
    std::fs::create_dir_all(&folder).unwrap();
    let look = |name: &str| {
        for (size, width, height) in [("narrow", 360, 900), ("wide", 1280, 800)] {
            browser.resize(width, height);
            std::fs::write(folder.join(format!("{name}-{size}.png")), browser.screenshot())
                .unwrap();
            assert_eq!(browser.value("document.documentElement.scrollWidth"), width, "{name}");
        }
    };
    for (name, page) in [
        ("overview", ""),
        ("verdicts", "/verdicts"),
        ("review", "/review"),
        ("message", &format!("/message/{id}")),
        ("unbroken", &format!("/message/{unbroken}")),
        ("help", "/search"),
        ("tuples", "/search?q=overdue+invoice+%23org+%23money"),
        ("models", "/models"),
        ("decision", &format!("/decision/{decision}")),
        ("notice", &format!("/verdicts?done={decision}")),
        ("feedback", &format!("/search?{id}=like")),
    ] {
        browser.go(&format!("{home}{page}"));
        look(name);
    }
    // A message that is judged "Not" is left alone, even if it is ticked again.
    browser.press("jnx");
    browser.click("Junk the ticked");
    browser.wait_for_text("Left alone");
    look("confirm");
    assert_eq!(browser.complaints(), [""; 0]);
}
