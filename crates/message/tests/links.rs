//! Where a message's links lead, and the order in which its text is read.

use mailweir_message::limits::MAX_ITEMS;
use mailweir_message::{Message, host_of};

fn read(kind: &str, body: &str) -> Message {
    Message::read(format!("Content-Type: {kind}\n\n{body}").as_bytes())
}

fn html(body: &str) -> Message {
    read("text/html", body)
}

fn hosts(message: &Message) -> Vec<&str> {
    message.links.iter().filter_map(|(link, _)| Some(host_of(link)?.0)).collect()
}

#[test]
fn an_address_leads_where_a_browser_would_go() {
    let (padding, labels) = ("x".repeat(300), "abcdefgh.".repeat(25));
    for address in [
        "HTTPS://EVIL.test:443/a",
        " \u{1}https://evil.test/a ",
        r"https:\\evil.test\a",
        "http:////evil.test/a",
        "https:evil.test/a",
        "ht&#10;tps://ev&#9;il.test/a",
        "https://%65vil%2Etest/a",
        "https://\u{ff45}vil\u{3002}te\u{ad}st/a",
        r"https://evil.test\@bank.test/",
        &format!("https://bank.test:{padding}@evil.test/a"),
        &format!("https://{padding}@evil.test/a"),
        "//evil.test/a",
        "evil.test",
        "evil.test:8080/a",
    ] {
        assert_eq!(hosts(&html(&format!("<a href='{address}'>x</a>"))), ["evil.test"], "{address}");
    }
    assert_eq!(hosts(&html("<a href='http://0xC0.0.513/'>x</a>")), ["192.0.2.1"]);
    assert!(
        hosts(&html(&format!("<a href='https://{labels}evil.test/'>x</a>")))[0]
            .ends_with(".evil.test")
    );
    let local = html(
        "<a href=index.html></a><a href=#top></a><a href=mailto:a@b.test></a><a href=../a.b/c></a>",
    );
    assert_eq!((hosts(&local), local.links.len()), (vec![], 4));
}

#[test]
fn the_first_base_holds_wherever_it_stands() {
    let message = html(
        "<a href=../b>x</a><img src=c.png><base href='https://evil.test/a/a/'><base href=//bank.test>",
    );
    assert_eq!(Vec::from_iter(message.links.iter()), [("https://evil.test/a/b", "x")]);
    assert_eq!(Vec::from_iter(message.images.iter()), [("https://evil.test/a/a/c.png", "")]);
}

#[test]
fn links_are_taken_from_all_that_leads_somewhere() {
    for page in [
        "<form action=https://evil.test><input></form>",
        "<button formaction=https://evil.test>x</button>",
        "<iframe src=https://evil.test></iframe>",
        "<frameset><frame src=https://evil.test></frameset>",
        "<object data=https://evil.test></object>",
        "<map><area href=https://evil.test></map>",
        "<meta http-equiv=REFRESH content=\"1.5 , URL = 'https://evil.test'\">",
        "<meta http-equiv=refresh content=0;https://evil.test>",
        "<svg><a l:href=https://evil.test><text>x</text></a></svg>",
        "<svg><a><set attributeName=href to=https://evil.test /></a></svg>",
        "<svg><script><![CDATA[ if (1<2) location = 'https://evil.test' ]]></script></svg>",
        r#"<script>/* it's */ open("\x68ttps:\/\/ev" + 'il\u002etest')</script>"#,
        "<script>go(unescape('https%3A%2F%2Fevil.test'))</script>",
        "<body onload=\"location='//evil.test/'\">",
        "<a href=\"javascript:open('https://evil.test')\">x</a>",
        "Go to https://ev<b>il.te</b>st/a now",
        "<a href=https://evil.test/a>https://bank.test/a</a>",
        "<a href=https://evil.test hidden>x</a>",
    ] {
        assert_eq!(hosts(&html(page)), ["evil.test"], "{page}");
    }
    assert_eq!(
        hosts(&read("text/plain", "Go to www.evil.test, or to evil.test/a.")),
        ["www.evil.test", "evil.test"]
    );
}

#[test]
fn a_link_that_is_left_open_is_one_link_with_all_its_text() {
    let message = html(
        "<p><a href=https://evil.test>Go</p><p>to</p><p>bank.test</a> now<a href=https://evil.test>x",
    );
    let texts = Vec::from_iter(message.links.iter().map(|(_, text)| text));
    assert_eq!(texts, ["Go to bank.test", "x"]);
    assert_eq!(message.markup, "text/html <p <a a.href");
}

#[test]
fn a_link_ends_at_the_target_that_its_redirectors_carry() {
    let padding = "x".repeat(400);
    let inner = "https%3A%2F%2Ftwo.test%2Famp%2Fs%2Fevil.test%2Fa";
    let message = html(&format!("<a href='https://one.test/r?id={padding}&amp;q={inner}'>x</a>"));
    assert_eq!(Vec::from_iter(message.links.iter()), [("https://evil.test/a", "x")]);
    assert_eq!(message.redirectors, ["one.test", "two.test"]);

    let endless = html(&format!("<a href='{}evil.test'>x</a>", "https://one.test/".repeat(1000)));
    assert_eq!(hosts(&endless), ["one.test"]);
}

#[test]
fn repeated_or_hidden_links_do_not_crowd_out_the_one_that_matters() {
    let hidden: String =
        (0..3 * MAX_ITEMS).map(|n| format!("<a hidden href=//d{n}.test></a>")).collect();
    for decoys in [hidden, "<a href=https://bank.test>x</a>".repeat(3 * MAX_ITEMS)] {
        assert!(hosts(&html(&(decoys + "<a href=https://evil.test>x</a>"))).contains(&"evil.test"));
    }
}

#[test]
fn an_invitation_gives_its_text_and_links_in_either_form() {
    let message = read(
        "text/calendar",
        "BEGIN:VEVENT\r\nUID:1\r\nDESCRIPTION;ALTREP=\"cid:a\":Claim\\, at\\nhttps://one.t\r\n est/a\r\n\
         X-ALT-DESC;FMTTYPE=text/html:<p style=\"color:red\\;display:none\">padding<p><a href=//two.test>prize</a>\r\n\
         ATTACH:https://three.test/a\r\nEND:VEVENT\r\n",
    );
    assert_eq!(message.calendar, "Claim, at\nhttps://one.test/a\nprize\nhttps://three.test/a");
    assert_eq!(
        (hosts(&message), message.text.as_str()),
        (vec!["one.test", "two.test", "three.test"], "")
    );
}

#[test]
fn reversed_text_is_put_in_reading_order() {
    for page in [
        "<p>Go \u{202e}won\n<b>yu</b>b\u{202c} please<p>Thanks",
        "<p>Go <bdo dir=rtl>won <i>yub</i></bdo> please<p>Thanks",
        "<p>Go buy &#x202e;esaelp won<p>Thanks",
        "<p>\u{202e}esaelp \u{202d}buy now\u{202c} oG<br>Thanks",
    ] {
        assert_eq!(html(page).text, "Go buy now please\nThanks", "{page}");
    }
    assert_eq!(read("text/plain", "\u{202e}won yub\r\nplease").text, "buy now\nplease");
    assert_eq!(
        html("<a href=//evil.test><bdo dir=rtl>tset.knab</bdo></a>").links.iter().next().unwrap().1,
        "bank.test"
    );
    let hebrew = "\u{202e}\u{5e9}\u{5dc}\u{5d5}\u{5dd}";
    assert_eq!(read("text/plain", hebrew).text, hebrew);
}
