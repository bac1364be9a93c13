//! Amounts of money: a number beside a currency's sign, code or name.

use regex::Captures;

use super::Kind;
use super::pattern::Pattern;

/// Each currency's ISO 4217 code, its signs, and its names. A bare `$` is taken for the US dollar.
const CURRENCIES: [(&str, &[&str], &[&str]); 20] = [
    ("USD", &["US$", "$"], &["us dollars", "u.s. dollars", "dollars", "dollar"]),
    ("EUR", &["€"], &["euros", "euro"]),
    ("GBP", &["£"], &["pounds sterling"]),
    ("JPY", &["¥"], &["yen"]),
    ("CNY", &[], &["yuan", "rmb"]),
    ("INR", &["₹"], &["rupees"]),
    ("RUB", &["₽"], &["roubles", "rubles"]),
    ("KRW", &["₩"], &[]),
    ("NGN", &["₦"], &["naira"]),
    ("BRL", &["R$"], &[]),
    ("CAD", &["CA$", "C$"], &[]),
    ("AUD", &["AU$", "A$"], &[]),
    ("NZD", &["NZ$"], &[]),
    ("HKD", &["HK$"], &[]),
    ("CHF", &[], &[]),
    ("SEK", &[], &[]),
    ("PLN", &[], &[]),
    ("MXN", &[], &[]),
    ("ZAR", &[], &[]),
    ("BTC", &["₿"], &["bitcoins", "bitcoin"]),
];

const AMOUNT: &str = r"
    (?<number> \d{1,3} (?: [,.'\u{a0}\u{202f}] \d{3} ){1,4} (?: [.,] \d{1,2} )? | \d{1,15} (?: [.,] \d{1,8} )? )
    (?<scale> (?i-u: k | mm? | bn? ) \b | ~? (?i-u: thousand | million | billion | trillion ) \b )?";

pub(super) fn patterns() -> [Pattern; 2] {
    let sign = |sign: &&str| match sign.starts_with(|c: char| c.is_ascii_alphabetic()) {
        true => format!(r"\b{}", regex::escape(sign)),
        false => regex::escape(sign),
    };
    let name = |name: &&str| regex::escape(name).replace(' ', r"\x20");
    let codes = CURRENCIES.map(|(code, ..)| code).join("|");
    let signs: Vec<_> = CURRENCIES.iter().flat_map(|(_, signs, _)| *signs).map(sign).collect();
    let names: Vec<_> = CURRENCIES.iter().flat_map(|(.., names)| *names).map(name).collect();
    let (signs, names) = (signs.join("|"), names.join("|"));
    // Of the signs only these follow their amount, so that `2 $5 notes` is not two dollars.
    let after = format!(r"[€₽] | (?:{codes})\b | (?i-u:{names})\b");
    let before =
        format!(r"(?<unit> {signs} | \b(?:{codes}) ) \$? ~? {AMOUNT} (?: ~ (?<code>{codes})\b )?");
    [before, format!(r"\b {AMOUNT} ~? (?<unit>{after})")]
        .map(|source| Pattern::new(Kind::Money, &source, normal_form))
}

fn normal_form(captures: &Captures<'_>) -> Option<String> {
    let unit = captures.name("code").or(captures.name("unit"))?.as_str();
    let (code, ..) = CURRENCIES.iter().find(|(code, signs, names)| {
        [code].into_iter().chain(*signs).chain(*names).any(|word| word.eq_ignore_ascii_case(unit))
    })?;
    let scale = captures.name("scale").map(|scale| scale.as_str().trim().to_ascii_lowercase());
    let zeros = match scale.as_deref() {
        None => 0,
        Some("k" | "thousand") => 3,
        Some("m" | "mm" | "million") => 6,
        Some("trillion") => 12,
        Some(_) => 9,
    };
    // The last separator starts the fraction, unless a group of thousands follows it.
    let number = &captures["number"];
    let (whole, fraction) = match number.rsplit_once(['.', ',']) {
        Some((whole, fraction))
            if fraction.len() != 3 || whole == "0" || (zeros > 0 && !number.contains(',')) =>
        {
            (whole, fraction)
        }
        _ => (number, ""),
    };
    let fraction = format!("{fraction:0<zeros$}");
    let (moved, fraction) = (&fraction[..zeros], fraction[zeros..].trim_end_matches('0'));
    let digits = whole.chars().filter(char::is_ascii_digit).chain(moved.chars());
    let whole: u128 = digits.collect::<String>().parse().ok()?;
    Some(match fraction {
        "" => format!("{whole} {code}"),
        _ => format!("{whole}.{fraction:0<2} {code}"),
    })
}
