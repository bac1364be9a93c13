//! Asks Exim for its domains, and words the lines that make it consult mailweir.
//!
//! Its configuration is a program that each site arranges differently, so `setup` never edits it.

use anyhow::Result;

use super::programs::{is_installed, output};
use crate::server::Address;

/// The statements for the ACL for DATA.
pub(super) const ACL: &str = "\
warn  spam = nobody:true/defer_ok
warn  !condition = ${if match{$spam_report}{dry-run}}
      remove_header = X-Spam-Flag : X-Spam : X-Spam-Status : X-Spam-Level : X-Mailweir-Folder
warn  spam = nobody/defer_ok
      condition = ${if def:spam_score}
      add_header = X-Spam-Flag: YES
      add_header = X-Spam-Status: Yes, score=$spam_score required=${if match{$spam_report}{starts at ([0-9]+[.][0-9])}{$1}{unknown}}
";

pub(super) struct Exim {
    pub version: String,
    pub domains: Vec<String>,
    /// Whether it was built with the `spam` condition. Debian's light package is not.
    pub can_scan: bool,
    /// The value of `spamd_address`.
    pub scanner: String,
}

/// The value of `spamd_address` for mailweir's HTTP listener.
pub(super) fn spamd_address(http: &Address) -> String {
    match http.reached_locally() {
        Address::Unix(path) => format!("{} variant=rspamd", path.display()),
        tcp => {
            let text = tcp.to_string().replace(['[', ']'], "");
            let (host, port) = text.rsplit_once(':').unwrap_or_default();
            // A colon would separate the items of Exim's list.
            format!("{} {port} variant=rspamd", host.replace(':', "::"))
        }
    }
}

/// The items of a domain list, in which `@` is the host's name and `<;` changes the separator.
fn items(list: &str, host: &str) -> Vec<String> {
    let mut rest = list.strip_prefix('<').unwrap_or_default().chars();
    let (separator, list) = rest.next().map_or((':', list), |own| (own, rest.as_str()));
    let items = list.split(separator).map(str::trim);
    items.map(|item| if item == "@" { host } else { item }.into()).collect()
}

impl Exim {
    pub fn find() -> Result<Option<Self>> {
        let Some(program) = ["exim4", "exim"].into_iter().find(|name| is_installed(name)) else {
            return Ok(None);
        };
        let about = output(program, &["-bV"])?;
        let setting = |name| {
            let line = output(program, &["-bP", name]).unwrap_or_default();
            line.split_once(" = ").map_or("", |(_, value)| value).trim().to_owned()
        };
        Ok(Some(Self {
            version: about.split_whitespace().nth(2).unwrap_or_default().into(),
            domains: items(&setting("+local_domains"), &setting("primary_hostname")),
            can_scan: about.contains("Content_Scanning"),
            scanner: setting("spamd_address"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_those_of_the_tested_recipe() {
        let manual = include_str!("../../../docs/mail-servers.md");
        let address = spamd_address(&crate::server::Settings::default().http);
        assert!(manual.contains(&format!("exim-acl\n{ACL}```")));
        assert!(manual.contains(&format!("exim-rspamd\nspamd_address = {address}\n```")));
    }

    #[test]
    fn a_list_may_choose_its_separator() {
        for list in ["@:a.example", "<; @ ; a.example"] {
            assert_eq!(items(list, "mx.example"), ["mx.example", "a.example"]);
        }
    }
}
