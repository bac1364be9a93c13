//! Files as mail programs and people save them.

use std::io::Write;

use crate::support::{Kind, Site, invent, mbox, succeeded};

fn scores(site: &Site, path: &str) -> Vec<String> {
    site.run(&["check", path]).lines().map(|line| line[..10].to_owned()).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

#[test]
fn an_mbox_scores_alike_however_it_was_saved() {
    let (site, plain) = (Site::trained(), mbox(Kind::Letter, 2) + &mbox(Kind::Offer, 2));
    let expected = scores(&site, &site.write("plain", &plain));
    let deleted = mbox(Kind::Offer, 1).replacen("2027\n", "2027\nX-Mozilla-Status: 0009\n", 1);
    let note = "From MAILER_DAEMON Sat Jan  2 10:00:00 2027\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\n\nText\n\n";
    for (name, content) in [
        ("packed", gzip(&plain)),
        ("utf-16", format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("status-first", plain.replace("10:00:00 2027\n", "10:00:00 2027\nStatus: RO\n").into()),
        ("with-bookkeeping", format!("{note}{plain}{deleted}").into()),
        ("exports/new/box", plain.clone().into()),
    ] {
        assert_eq!(scores(&site, &site.write(name, content)), expected, "{name}");
    }
}

#[test]
fn an_emlx_file_scores_as_its_message_does() {
    let (site, message) = (Site::trained(), invent(Kind::Offer));
    let emlx = format!(
        "{}      \n{message}<?xml version=\"1.0\"?>\n<plist>flags remote-id</plist>\n",
        message.len()
    );
    assert_eq!(site.score(&emlx, &[]), site.score(&message, &[]));
}

#[test]
fn a_small_packed_mbox_is_read_to_its_end_and_a_cut_one_says_so() {
    let site = Site::new();
    let long = format!(
        "From cron Sat Jan  2 10:00:00 2027\nSubject: Log\n\n{}\n",
        "all is well\n".repeat(90_000)
    );
    let packed = zstd::encode_all(long.repeat(45).as_bytes(), 1).unwrap();
    assert_eq!(scores(&site, &site.write("logs", packed)).len(), 45);
    let packed = gzip(&mbox(Kind::Letter, 50));
    assert!(
        site.refusal(&["check", &site.write("cut", &packed[..packed.len() / 2])])
            .contains("cannot read")
    );
}

#[test]
fn what_is_not_mail_is_refused_by_name() {
    let site = Site::new();
    for (content, cause) in [
        (&b"PK\x03\x04rest"[..], "zip archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1rest", "save the message as .eml"),
        (&[&[0; 257][..], b"ustar"].concat(), "tar archive"),
    ] {
        assert!(site.refusal(&["learn", "--spam", &site.write("file", content)]).contains(cause));
    }
    assert_eq!(site.lessons(), [0, 0, 0]);
    assert!(
        site.refusal(&["eval", &site.write("box", mbox(Kind::Letter, 2))])
            .contains("--ham and --spam")
    );
    assert!(site.refusal(&["eval", "/dev/zero"]).contains("not text"));
}

#[test]
fn learning_an_account_as_ham_leaves_out_its_junk() {
    let site = Site::new();
    site.configure("[watch.folders]\njunk = ['Quarantine']");
    for folder in ["INBOX", "Work", "Spam", "Trash", "Quarantine", "Junk.mbox"] {
        site.write(&format!("account/{folder}/1.eml"), invent(Kind::Letter));
    }
    for file in ["Junk", "Sent.mbox", "Friends", "Friends.msf"] {
        site.write(&format!("account/{file}"), mbox(Kind::Letter, 2));
    }
    assert!(site.run(&["learn", "--ham", "account"]).starts_with("ham: 4 new"));
}

#[test]
fn a_named_pipe_is_read_once() {
    let (site, plain) = (Site::new(), mbox(Kind::Letter, 3));
    succeeded(std::process::Command::new("mkfifo").arg(site.path("pipe")).output().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| site.write("pipe", &plain));
        assert_eq!(scores(&site, "pipe").len(), 3);
    });
}

#[test]
fn a_slip_in_the_configuration_is_named_with_its_remedy() {
    let site = Site::new();
    for (config, remedy) in [
        (
            "[watch]\nmaildirs = '/srv/mail'",
            "line 2: invalid type: string \"/srv/mail\", expected a sequence; write a list",
        ),
        ("[listen]\nmilter = 11332", "127.0.0.1:11332"),
        ("[rules]\nblock = ['https://pests.example/']", "a domain like example.org"),
        ("[listen]\nmilter = '127.0.0.1:11380'", "`http` and `milter`"),
    ] {
        site.configure(config);
        let complaint = site.refusal(&["run"]);
        assert!(complaint.contains(remedy), "{complaint}");
    }
}
