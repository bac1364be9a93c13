//! `--dry-run` changes nothing anywhere.

use serde_json::json;

use crate::clients::*;
use crate::support::{Kind, Site, feed, invent, succeeded};

#[test]
fn no_entrance_rejects_tags_or_strips_and_no_verdict_counts_as_given() {
    let (site, (hop, handed_on)) = (Site::trained(), next_hop());
    site.configure(&(all_listeners(&hop) + "[rules]\nreject_score = 5"));
    let (ana, daemon) = (site.maildir("ana"), site.watch(&["--dry-run"]));
    let bare = invent(Kind::Offer);
    let spam = format!("X-Spam-Status: No\nX-Mailweir-Folder: sure; Bills\n{bare}");

    let reply = daemon.check(&spam, &["Rcpt: ana"]);
    assert_eq!((&reply["action"], &reply["score"]), (&json!("no action"), &json!(0.0)));
    assert_eq!(reply["milter"], json!({ "add_headers": {}, "remove_headers": {} }));
    let ask = |listener: &str, talk: Vec<u8>| exchange(&daemon.address(listener), &talk);
    assert!(
        ask("http", request("CHECK RSPAMC/1.3", &spam))
            .contains("False; 0.00 / 5.00 / 0.0\r\nAction: no action")
    );
    for verb in ["CHECK", "SYMBOLS", "REPORT", "PROCESS"] {
        let reply = ask("spamd", request(&format!("{verb} SPAMC/1.5"), &spam));
        assert!(reply.contains("Spam: False ; 0.0 / 5.0"), "{reply}");
        assert_eq!(verb == "PROCESS", reply.ends_with(&format!("\r\n\r\n{spam}")));
    }
    // After the 17 bytes of the negotiation comes only "continue".
    let reply = ask("milter", milter_talk("ana", &spam));
    assert!(reply.ends_with("\0\0\0\x01c") && reply.chars().count() <= 22, "{reply:?}");
    ask("smtp", smtp_talk("ana", &spam));
    assert_eq!(handed_on.recv().unwrap(), spam);
    assert_eq!(succeeded(feed(site.command().arg("filter"), spam.as_bytes())), spam);
    daemon.wait_until("would reject", &spam);
    daemon.wait_until("would tag as spam", &spam);
    assert!(site.score(&spam, &["--mailbox", "ana"]) >= 5.0);

    // Another filter files it, which is a lesson, since we did not tag it.
    ana.put(".Junk", None, &bare);
    daemon.wait_until("lesson class=spam", &bare);
}

#[test]
fn undo_moves_nothing() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    daemon.stop();
    let daemon = site.watch(&["--dry-run"]);
    assert!(site.refusal(&["undo"]).contains("--dry-run"));
    daemon.wait_until("would undo", &spam);
    assert_eq!(ana.folder_of(&spam), ".Junk");
    daemon.stop();
    site.run(&["undo"]);
    assert_eq!(ana.folder_of(&spam), "");
}
