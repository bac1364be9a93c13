//! The console with an IMAP account on real Dovecot, and with two nodes on real PostgreSQL.

use crate::imap::{configure, with_tls};
use crate::search::index_holds;
use crate::support::servers::{Imap, send};
use crate::support::visitor::Visitor;
use crate::support::{Kind, Postgres, Site, invent, wait_for};

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_correction_moves_read_mail_in_an_imap_account_and_undoing_moves_it_back() {
    with_tls("", |certificate| {
        let (site, mut imap, message) =
            (Site::trained(), Imap::login("ana"), invent(Kind::Campaign));
        imap.run("CREATE Bees");
        configure(&site, certificate, 1993);
        let daemon = site.start(&[]);
        daemon.wait_for_log("scan complete");
        send("ana", &message);
        daemon.wait_until("entrance=imap", &message);
        let (visitor, uid) = (Visitor::sign_in(&daemon), imap.find("INBOX", &message));
        imap.run(&format!("UID STORE {uid} +FLAGS (\\Seen)"));
        imap.move_to("INBOX", &message, "Bees");
        let page = format!(
            "/console/message/{}",
            wait_for("the message", || visitor.search("honey").ids().pop())
        );
        wait_for("the move to be seen", || {
            visitor.get(&page).body.contains("in a kept folder").then_some(())
        });

        let decision = visitor.decide("spam", &[&message]);
        assert_eq!(imap.search("Junk", "SEEN"), [imap.find("Junk", &message)]);
        assert_eq!(site.lessons(), [60, 61, 121]);
        visitor.undo(&decision);
        assert_eq!([imap.search("Bees", "SEEN").len(), imap.search("Junk", "ALL").len()], [1, 0]);
        assert_eq!(site.lessons(), [60, 60, 120]);

        imap.delete("Bees", &message);
        send("ana", &invent(Kind::Letter));
        wait_for("the deletion to be seen", || (visitor.get(&page).status == 404).then_some(()));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_share_verdicts_moves_and_erasures_and_keep_verdicts_through_an_outage() {
    let server = Postgres::new();
    let [one, other] = [(); 2].map(|()| server.join(Site::new()));
    let (ana, campaign) = (one.maildir("ana"), invent(Kind::Campaign));
    ana.fill("", "S", Kind::Letter, 3);
    let (watching, serving) = (one.watch(&[]), other.start(&[]));
    let visitor = Visitor::sign_in(&serving);
    assert_eq!(visitor.search("hello is:ham after:1d").ids().len(), 3);
    serving.check(&campaign, &[]);
    ana.put("", None, format!("Received: by mx.example\n{campaign}"));
    wait_for("the other node's verdict", || visitor.search("honey mailbox:ana").ids().pop());
    let id = visitor.id_of(&campaign);
    for page in ["", "/verdicts?class=ham&mailbox=ana", "/review"] {
        assert_eq!(visitor.get(&format!("/console{page}")).ids(), [id.as_str()], "{page}");
    }
    assert!(visitor.get(&format!("/console/message/{id}")).body.contains("in the Inbox"));

    let decision = visitor.decide("spam", &[&campaign]);
    assert_eq!((ana.folder_of(&campaign).as_str(), one.lessons()), (".Junk", [3, 1, 1]));
    visitor.undo(&decision);
    assert_eq!((ana.folder_of(&campaign).as_str(), one.lessons()), ("", [3, 0, 0]));

    server.crash();
    serving.check("Subject: zebra\n\nduring the outage", &["Deliver-To: bo"]);
    assert_eq!(visitor.get("/console/verdicts").status, 503);
    server.start();
    wait_for("the verdict to be stored", || visitor.search("zebra").ids().pop());

    assert!(index_holds(&other, "apiary"));
    wait_for("the watching node's return", || {
        (watching.metric("mailweir_store_up") == 1.0).then_some(())
    });
    one.run(&["erase", "ana"]);
    wait_for("the erasure to reach the index", || (!index_holds(&other, "apiary")).then_some(()));
    assert_eq!([visitor.search("honey").ids().len(), visitor.search("zebra").ids().len()], [0, 1]);
}
