//! What the milter tells the mail server, and keeps from a person on the same host.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use mailweir::internals::store::Place;
use rustix::process::Uid;

use crate::service::NOBODY;
use crate::sorting::{CHOIR, about, filled};
use crate::support::{Site, text, wait_for};
use crate::wire::frames;

const A_SERVICE: u32 = 101;

/// What the milter answers to a user who sends it this mail.
fn answer(user: u32, address: &str, envelope: &[(u8, &[u8])], message: &str) -> String {
    fn talk(mut stream: impl Read + Write, talk: &[u8]) -> Vec<u8> {
        let mut reply = Vec::new();
        stream.write_all(talk).and_then(|()| stream.read_to_end(&mut reply)).unwrap();
        reply
    }
    let offer = [(b'O', &b"\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff"[..])];
    let body = message.split_once("\n\n").unwrap().1.as_bytes();
    let rest = [(b'L', &b"Subject\0Hello\0"[..]), (b'B', body), (b'E', b""), (b'Q', b"")];
    let all = frames(&[&offer[..], envelope, &rest].concat());
    let as_user = || {
        rustix::thread::set_thread_res_uid(None, Uid::from_raw(user), None).unwrap();
        match address.starts_with('/') {
            true => talk(UnixStream::connect(address).unwrap(), &all),
            false => talk(TcpStream::connect(address).unwrap(), &all),
        }
    };
    let reply = std::thread::scope(|scope| scope.spawn(as_user).join().unwrap());
    String::from_utf8_lossy(&reply).into_owned()
}

#[test]
#[ignore = "needs root"]
fn a_person_gets_a_verdict_but_no_folder_name() {
    let site = Site::new();
    std::fs::set_permissions(site.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    filled(&site, "ana");
    let envelope = [(b'M', &b"<a@b.example>\0"[..]), (b'R', b"<ana@example.test>\0")];
    for address in ["127.0.0.1:0", &text(&site.path("milter"))] {
        let daemon = site.watch(&["--milter", address]);
        let ask = |user| answer(user, &daemon.address("milter"), &envelope, &about(CHOIR));
        wait_for("a suggestion", || ask(A_SERVICE).contains("X-Mailweir-Folder").then_some(()));
        let told = ask(NOBODY);
        assert!(told.contains("X-Spam-Status") && !told.contains("X-Mailweir-Folder"), "{told}");
        daemon.stop();
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_person_cannot_give_a_mailbox_correspondents() {
    let site = Site::new();
    let daemon = site.start(&["--milter", "127.0.0.1:0"]);
    for (user, recipient) in [(NOBODY, "<x@pests.example>\0"), (A_SERVICE, "<jo@far.example>\0")] {
        let envelope = [
            (b'D', &b"M{auth_authen}\0ana\0"[..]),
            (b'M', b"<ana@example.test>\0"),
            (b'R', recipient.as_bytes()),
        ];
        answer(user, &daemon.address("milter"), &envelope, "\n\nHello\n");
    }
    daemon.stop();
    let store = crate::store::open(Place::File(site.path("state/store.sqlite"))).await;
    assert_eq!(store.correspondents(0).await.unwrap().len(), 1);
}
