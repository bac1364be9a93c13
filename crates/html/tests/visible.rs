//! Which text of a page is seen.

use mailweir_html::{Document, Event, Sight, Syntax};

const PAGES: &str = include_str!("pages.txt");

fn pages() -> impl Iterator<Item = &'static str> {
    PAGES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The words that are seen, and whether the page passed a limit.
fn render(html: &str) -> (Vec<String>, bool) {
    let (document, mut text) = (Document::parse(html, Syntax::Html), String::new());
    document.render(|event| match event {
        Event::Text(more, Sight::Seen) => text.push_str(more),
        Event::Text(more, Sight::Reversed) => text.extend(more.chars().rev()),
        Event::Text(_, Sight::Blank) => text.push(' '),
        Event::Open(_, layout) | Event::Close(layout) if layout.parts_words => text.push(' '),
        _ => {}
    });
    (text.split_whitespace().map(str::to_owned).collect(), document.is_past_limit())
}

fn seen(html: &str) -> String {
    render(html).0.join(" ")
}

#[test]
fn each_page_shows_what_a_browser_shows() {
    let is_wrong =
        |page: &&str| render(page) != (vec!["yes".into(); page.matches("yes").count()], false);
    let wrong: Vec<_> =
        pages().filter(is_wrong).map(|page| format!("{page}: {}", seen(page))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_word_is_parted_only_by_what_takes_room() {
    assert_eq!(
        seen("vi<b></b>a<i hidden> x </i>g<!-- -->r<u style='font-size:0'> </u>a"),
        "viagra"
    );
    assert_eq!(seen("via<div style='position:absolute;left:-9999px'>x</div>gra"), "viagra");
    assert_eq!(seen("<div style='display:inline'>via</div>gra"), "viagra");
    assert_eq!(
        seen("buy<font color=white>x</font>now<b style='display:block'>or</b>never"),
        "buy now or never"
    );
    assert_eq!(seen("<h1 style='float:left'>via</h1><h1 style='float:left'>gra</h1>"), "viagra");
    assert_eq!(
        seen("<a style='margin-right:1em'>buy</a>now<b style='padding:0 1px'>here</b>"),
        "buy nowhere"
    );
    assert_eq!(seen("buy</td> </td>now"), "buy now");
}

#[test]
fn text_that_a_style_sheet_adds_or_turns_round_is_seen() {
    assert_eq!(
        seen(
            "<style>p::before{content:'buy ' attr(data-w)}p:after{content:'!'}</style><p data-w=no>w"
        ),
        "buy now!"
    );
    assert_eq!(
        seen("<bdo dir=rtl>won yub</bdo> <bdo dir=ltr>or</bdo> <b dir=rtl>never</b>"),
        "buy now or never"
    );
    assert_eq!(seen("<p style='direction:rtl;unicode-bidi:bidi-override'>won yub"), "buy now");
    assert_eq!(seen("<input type=submit value=Buy><input type=hidden value=x>"), "Buy");
}

#[test]
fn a_page_that_asks_for_endless_work_keeps_its_text() {
    let numbered = |piece: fn(usize) -> String| (0..20_000).map(piece).collect::<String>();
    for trap in [
        "<div>".repeat(100_000),
        numbered(|n| format!("<b id={n}>")),
        numbered(|n| format!("<p><b id={n}></p>x")),
        numbered(|n| format!("<body a{n}>")),
        format!("<style>{}</style>{}", "* * p i~*{color:red}".repeat(5000), "<p><i>".repeat(5000)),
        format!("<style>{}i{{color:red}}</style><i>", "i+".repeat(50_000)),
        format!("<style>{}color:red</style><i>", "&,&,&,&,&,&{".repeat(100)),
    ] {
        let (words, is_past_limit) = render(&format!("first {trap} last"));
        assert!(is_past_limit, "{}", &trap[..40]);
        assert_eq!([&words[0], &words[words.len() - 1]], ["first", "last"], "{}", &trap[..40]);
    }
}

#[test]
fn the_longest_selectors_fit_half_of_a_threads_stack() {
    let (siblings, ancestors) = ("x+".repeat(2000), "q ".repeat(500));
    let sheet =
        format!("<style>{siblings}u,x{{display:none}} {ancestors}s{{display:none}}</style>");
    let html =
        format!("{sheet}{}{}<u>no</u><s>no</s>yes", "<q>".repeat(500), "<x></x>".repeat(2000));
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || seen(&html));
    assert_eq!(thread.unwrap().join().unwrap(), "yes");
}

#[test]
fn deep_brackets_and_growing_variables_are_only_invalid() {
    let doubling: String =
        (0..30).map(|n| format!("--v{n}:var(--v{0}) var(--v{0});", n + 1)).collect();
    for style in
        [format!("font-size:{}", "calc(".repeat(100_000)), doubling + "--v30:0;margin:var(--v0)"]
    {
        assert_eq!(seen(&format!("<p style='{style}'>text")), "text");
    }
}

#[test]
fn any_mixture_of_pages_is_rendered_with_each_element_closed() {
    let (pages, mut random) = (Vec::from_iter(pages()), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let mut piece = || {
            let page = pages[random.usize(..pages.len())];
            let start = random.usize(..page.len());
            &page[start..random.usize(start..=page.len())]
        };
        let (html, mut depth) = ([piece(), piece(), piece(), piece()].concat(), 0usize);
        Document::parse(&html, Syntax::HtmlOrXml).render(|event| match event {
            Event::Open(..) => depth += 1,
            Event::Close(_) => depth -= 1,
            _ => {}
        });
        assert_eq!(depth, 0, "{html}");
    }
}
