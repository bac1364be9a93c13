//! The scripted server's answers to the commands that the daemon uses.

use super::super::message_id;
use super::{ALL_MAIL, Account, Folder};

/// One connection's state.
#[derive(Default)]
pub struct Session {
    open: String,
    /// The open folder's copies, by sequence number.
    numbered: Vec<(u32, usize)>,
    /// The account's mod-sequence when the folders were last listed.
    told: u64,
    /// The tag of an IDLE that is going on.
    idle: Option<String>,
}

/// The first quoted string in a command. The tests' names need no escapes.
fn name_in(command: &str) -> &str {
    command.split('"').nth(1).unwrap()
}

fn is_in(set: &str, number: u32, last: u32) -> bool {
    set.split(',').any(|range| {
        let ends = range.split(':').map(|end| end.parse().unwrap_or(last));
        (ends.clone().min().unwrap()..=ends.max().unwrap()).contains(&number)
    })
}

impl Account {
    fn shown(&self, name: &str) -> (&Folder, &[(u32, usize)]) {
        let folder = self.folders.iter().find(|folder| folder.name == name).expect(name);
        let hidden = self.window.map_or(0, |window| folder.copies.len().saturating_sub(window));
        (folder, &folder.copies[hidden..])
    }

    fn labels(&self, index: usize) -> String {
        let label = |folder: &Folder| match (folder.name.as_str(), folder.attribute) {
            ("INBOX", _) => r#""\\Inbox""#.to_owned(),
            (ALL_MAIL, _) => r#""\\Important""#.to_owned(),
            (name, "") => name.to_owned(),
            (_, attribute) => format!("\"\\{attribute}\""),
        };
        let holds = |folder: &&Folder| folder.copies.iter().any(|copy| copy.1 == index);
        self.folders.iter().filter(holds).map(label).collect::<Vec<_>>().join(" ")
    }

    /// What a FETCH says of one message, after its UID.
    fn items(&mut self, index: usize, asked: &str) -> String {
        let (mail, mut items) = (&self.mail[index], String::new());
        if asked.contains("FLAGS") {
            items += &format!(" FLAGS ({})", mail.flags);
        }
        if asked.contains("X-GM-LABELS") {
            items += &format!(" X-GM-LABELS ({})", self.labels(index));
        }
        if asked.contains("INTERNALDATE") {
            let date = jiff::Timestamp::from_second(mail.arrived).unwrap();
            let (date, size) = (date.strftime("%d-%b-%Y %H:%M:%S +0000"), mail.text.len());
            items += &format!(" INTERNALDATE \"{date}\" RFC822.SIZE {size}");
        }
        let Some((section, range)) =
            asked.split_once("BODY.PEEK[").and_then(|it| it.1.split_once(']'))
        else {
            return items;
        };
        let is_asked = |line: &&str| {
            section == "HEADER"
                || ["Message-ID:", "From:", "Date:"].iter().any(|it| line.starts_with(it))
        };
        let (origin, text) = if section.is_empty() {
            let (start, length) = range.trim_matches(['<', '>', ')']).split_once('.').unwrap();
            let rest = &mail.text[start.parse::<usize>().unwrap().min(mail.text.len())..];
            self.downloads.extend((start == "0").then(|| message_id(&mail.text).to_owned()));
            (format!("<{start}>"), rest[..rest.len().min(length.parse().unwrap())].to_owned())
        } else {
            let head = mail.text.lines().take_while(|line| !line.is_empty()).filter(is_asked);
            (String::new(), head.chain(["", ""]).collect::<Vec<_>>().join("\r\n"))
        };
        format!("{items} BODY[{section}]{origin} {{{}}}\r\n{text}", text.len())
    }
}

impl Session {
    /// What an idle connection is told.
    pub fn news(&mut self, account: &Account) -> String {
        if self.idle.is_none() || self.told == account.modseq {
            return String::new();
        }
        self.told = account.modseq;
        format!("* {} EXISTS\r\n", account.shown(&self.open).1.len())
    }

    pub fn answer(&mut self, line: &str, account: &mut Account) -> String {
        if let Some(tag) = self.idle.take() {
            return format!("{tag} OK done\r\n");
        }
        let (tag, command) = line.split_once(' ').unwrap();
        account.commands.push(command.into());
        if command == "IDLE" {
            self.idle = Some(tag.into());
            return "+ idling\r\n".into();
        }
        let mut answer = self.untagged(command, account) + "TAG OK done\r\n";
        if let Some(script) = &mut account.script {
            script(command, &mut answer);
        }
        account.bytes_sent += answer.len();
        let (before, after) = answer.rsplit_once("TAG").unwrap();
        format!("{before}{tag}{after}")
    }

    fn untagged(&mut self, command: &str, account: &mut Account) -> String {
        let modseq = match account.capabilities.contains("CONDSTORE") {
            true => format!("HIGHESTMODSEQ {}", account.modseq + 1),
            false => "UNSEEN 1".into(),
        };
        let words: Vec<_> = command.split(' ').collect();
        match words[..] {
            ["LOGIN" | "NOOP", ..] => String::new(),
            ["CAPABILITY"] => {
                format!("* CAPABILITY IMAP4rev1 IDLE MOVE {}\r\n", account.capabilities)
                    .replace(" \r", "\r")
            }
            ["LIST", ..] => {
                self.told = account.modseq;
                let line =
                    |it: &Folder| format!("* LIST ({}) \"/\" \"{}\"\r\n", it.attribute, it.name);
                let mut folders = Vec::from_iter(&account.folders);
                folders.sort_by_key(|folder| &folder.name);
                folders.into_iter().map(line).collect()
            }
            ["STATUS", ..] => {
                let (Folder { name, validity, last_uid, .. }, shown) =
                    account.shown(name_in(command));
                let (next, count) = (last_uid + 1, shown.len());
                format!(
                    "* STATUS \"{name}\" (UIDVALIDITY {validity} UIDNEXT {next} MESSAGES {count} {modseq})\r\n"
                )
            }
            ["EXAMINE" | "SELECT", ..] => {
                let (Folder { name, validity, .. }, shown) = account.shown(name_in(command));
                (self.open, self.numbered) = (name.clone(), shown.to_vec());
                format!(
                    "* {} EXISTS\r\n* OK [UIDVALIDITY {validity}] ok\r\n* OK [{modseq}] ok\r\n",
                    shown.len()
                )
            }
            ["UID", "MOVE", uid, ..] => {
                let copy =
                    account.shown(&self.open).1.iter().find(|copy| copy.0.to_string() == uid);
                account.refile(copy.unwrap().1, &[&self.open], &[name_in(command)]);
                let Folder { validity, last_uid, .. } = account.shown(name_in(command)).0;
                format!("* OK [COPYUID {validity} {uid} {last_uid}] moved\r\n")
            }
            ["UID", "FETCH", set, ..] => self.fetch(set, true, command, account),
            ["FETCH", set, ..] => self.fetch(set, false, command, account),
            _ => panic!("the daemon sent {command}"),
        }
    }

    fn fetch(&self, set: &str, is_by_uid: bool, command: &str, account: &mut Account) -> String {
        let copies = if is_by_uid { account.shown(&self.open).1 } else { &self.numbered };
        let since = command
            .split_once("CHANGEDSINCE ")
            .map_or(0, |it| it.1.trim_end_matches(')').parse().unwrap());
        let last = copies.last().map_or(0, |copy| copy.0);
        let is_asked = |&(position, (uid, index)): &(u32, (u32, usize))| {
            is_in(set, if is_by_uid { uid } else { position }, last)
                && account.mail[index].modseq >= since
        };
        let mut asked: Vec<_> = (1..).zip(copies.iter().copied()).filter(is_asked).collect();
        // RFC 9738 has the newest messages answered.
        asked.drain(..account.fetch_limit.map_or(0, |limit| asked.len().saturating_sub(limit)));
        let line = |(position, (uid, index))| {
            format!("* {position} FETCH (UID {uid}{})\r\n", account.items(index, command))
        };
        asked.into_iter().map(line).collect()
    }
}
