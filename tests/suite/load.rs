//! One client's load costs a bounded amount, and changes nothing for another.

use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use image::{ImageFormat, Rgb, RgbImage};
use rustix::process::{Pid, Resource, Rlimit, Signal};

use crate::clients::*;
use crate::service::NOBODY;
use crate::support::{Daemon, Kind, PASSWORD, Site, invent, try_http, wait_for};
use crate::wire::frames;

/// A number from the daemon's `/proc/PID/status`.
fn status_of(site: &Site, key: &str) -> usize {
    let daemon: serde_json::Value =
        serde_json::from_slice(&std::fs::read(site.path("state/daemon")).unwrap()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon["pid"])).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_hundred_pages_at_once_take_bounded_memory_and_threads() {
    let site = Site::trained();
    let daemon = site.start(&["--milter", "127.0.0.1:0"]);
    let mut page = Cursor::new(Vec::new());
    RgbImage::from_pixel(2480, 3508, Rgb([250; 3])).write_to(&mut page, ImageFormat::Png).unwrap();
    let unlabelled = crate::pictures::mail(&[page.into_inner()]);
    let labelled = unlabelled.replace("application/octet-stream", "image/png");
    let (http, milter, idle) =
        (daemon.address("http"), daemon.address("milter"), status_of(&site, "Threads:"));
    let learn = format!("POST /learnham HTTP/1.0\r\nPassword: {PASSWORD}");
    let ask = |number: usize| match number % 10 {
        0 => exchange(&http, &request(&learn, &labelled)).starts_with("HTTP/1.0 20"),
        1 => exchange(&milter, &milter_talk("ana", &unlabelled)).contains("X-Spam-Status"),
        2 => site.score(&labelled, &["--mailbox", "ana"]).is_finite(),
        _ => {
            exchange(&http, &request("POST /checkv2 HTTP/1.0", &labelled)).contains("X-Spam-Status")
        }
    };
    let mut threads = 0;
    std::thread::scope(|scope| {
        let clients: Vec<_> =
            (0..100).map(|number| scope.spawn(move || assert!(ask(number)))).collect();
        while !clients.iter().all(|client| client.is_finished()) {
            threads = threads.max(status_of(&site, "Threads:"));
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let peak = status_of(&site, "VmHWM:") >> 10;
    println!("{peak} MiB, and {threads} threads against {idle} when idle");
    assert!(peak < 300 && threads <= idle + 16);
}

#[test]
fn stalled_uploads_change_no_other_verdict() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    let offer = invent(Kind::Offer);
    let filler = "AAAA".repeat(19) + "\n";
    let spam = format!(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/pdf\n\n{}--b\n\n{}--b--\n",
        filler.repeat(40_000),
        offer.split_once("\n\n").unwrap().1
    );
    let alone = daemon.check(&spam, &[])["score"].clone();
    let stall = |_| {
        let mut stream = TcpStream::connect(daemon.address("http")).unwrap();
        stream.write_all(b"POST /checkv2 HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n").unwrap();
        std::io::copy(&mut std::io::repeat(b'x').take(45 << 20), &mut stream).unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..14).map(stall).collect();
    let (crowded, peak) =
        (daemon.check(&spam, &[])["score"].clone(), status_of(&site, "VmHWM:") >> 10);
    println!("{alone} points alone, {crowded} beside stalled uploads, in {peak} MiB");
    assert!(crowded == alone && peak < 300);
}

/// Opens more connections than a listener has places.
fn crowd(address: &str) -> Vec<TcpStream> {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .unwrap();
    (0..2100).map(|_| TcpStream::connect(address).unwrap()).collect()
}

/// A connection that gives up on a blocked listener, so that a failing test ends.
fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

/// A milter connection whose sender is slow.
fn negotiated(daemon: &Daemon) -> TcpStream {
    let mut stream = connect(&daemon.address("milter"));
    stream
        .write_all(&frames(&[MILTER_OFFER]))
        .and_then(|()| stream.read_exact(&mut [0; 17]))
        .unwrap();
    stream
}

#[test]
fn silent_connections_block_no_listener_and_monitoring_tells_of_them() {
    let (site, (hop, _handed_on)) = (Site::trained(), next_hop());
    site.configure(&all_listeners(&hop));
    let (daemon, spam) = (site.start(&[]), invent(Kind::Offer));
    let slow = negotiated(&daemon);
    for (listener, talk, answer) in [
        ("milter", milter_talk("ana", &spam), "X-Spam-Flag"),
        ("spamd", request("CHECK SPAMC/1.5", &spam), "Spam: True"),
        ("smtp", smtp_talk("ana", &spam), "221 bye"),
        ("http", request("POST /checkv2 HTTP/1.0", &spam), "add header"),
    ] {
        let silent = crowd(&daemon.address(listener));
        assert!(finish(connect(&daemon.address(listener)), &talk).contains(answer), "{listener}");
        daemon.wait_for_trouble("listener", &format!("the {listener} listener"));
        let series = |name: &str| {
            daemon.metric(&format!("mailweir_listener_{name}{{listener=\"{listener}\"}}"))
        };
        assert!(series("saturated") == 1.0 && series("shed_total") >= 100.0);
        drop(silent);
        daemon.wait_for_health();
    }
    assert!(finish(slow, &milter_mail(&[], &spam)).contains("X-Spam-Flag"));
}

#[test]
#[ignore = "needs root"]
fn the_mail_servers_connection_is_never_closed_for_anothers() {
    let site = Site::trained();
    let (daemon, spam) = (site.start(&["--milter", "127.0.0.1:0"]), invent(Kind::Offer));
    let address = daemon.address("milter");
    let (unused, slow) = (connect(&address), negotiated(&daemon));
    let _silent = as_user(NOBODY, || crowd(&address));
    for stream in [connect(&address), unused] {
        assert!(finish(stream, &milter_talk("ana", &spam)).contains("X-Spam-Flag"));
    }
    assert!(finish(slow, &milter_mail(&[], &spam)).contains("X-Spam-Flag"));
}

#[test]
fn a_stalled_log_reader_holds_up_nothing_and_is_told_what_it_missed() {
    let site = Site::new();
    let mut command = site.command();
    let mut child =
        command.args(["run", "--http", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = log.find(|line| line.contains("listening on=http")).unwrap();
    let address = line.rsplit_once("address=").unwrap().1;
    let message = format!("Message-ID: <{}>\n\nHello\n", "\x7f".repeat(2000));
    let send = |count: usize| {
        for _ in 0..count {
            assert!(
                finish(connect(address), &request("POST /checkv2 HTTP/1.0", &message))
                    .contains("score")
            );
        }
    };
    let dropped = || {
        let page = try_http(address, "GET /metrics", &[], b"").unwrap().1;
        let count =
            page.lines().find_map(|line| line.strip_prefix("mailweir_log_lines_dropped_total "));
        count.unwrap().parse::<usize>().unwrap()
    };
    send(50);
    assert_eq!(
        (log.by_ref().filter(|line| line.contains("verdict")).take(50).count(), dropped()),
        (50, 0)
    );

    let mut sent = 0;
    while dropped() == 0 {
        send(100);
        sent += 100;
    }
    let (dropped, mut kept) = (dropped(), 0);
    let report = log
        .by_ref()
        .inspect(|line| kept += usize::from(line.contains("verdict")))
        .find(|line| line.contains("were dropped"));
    assert!(report.unwrap().contains(&format!(" {dropped} lines")));
    assert_eq!(kept + dropped, sent);

    send(100);
    rustix::process::kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(wait_for("the daemon to stop", || child.try_wait().unwrap()).success());
    child.wait().unwrap();
}
