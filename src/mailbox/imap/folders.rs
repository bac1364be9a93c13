//! Lists an account's folders, with their roles and what tells whether they have changed.

use anyhow::Result;
use async_imap::imap_proto::{MailboxDatum, NameAttribute, Response, StatusAttribute};

use super::connection::{Connection, Refused, quoted};
use crate::lessons::{FolderNames, Role, decoded_name};
use crate::store::FoundFolder;

/// An account's later folders are not watched.
const MAX_FOLDERS: usize = 2000;
/// The usual names under which servers show other people's folders.
const FOREIGN: [&str; 7] =
    ["shared", "shared folders", "other users", "public", "public folders", "user", "users"];

/// What LIST says of a folder.
struct Listed {
    name: String,
    path: Vec<String>,
    special: Option<Role>,
    /// It holds no mail, or only shows mail that other folders hold.
    has_no_own_mail: bool,
}

fn listed(response: &Response<'_>) -> Option<Listed> {
    let Response::MailboxData(MailboxDatum::List(entry)) = response else { return None };

    let path = entry.delimiter.as_deref().map_or_else(
        || vec![decoded_name(&entry.name)],
        |delimiter| entry.name.split(delimiter).map(decoded_name).collect(),
    );
    let special = entry.name_attributes.iter().find_map(|attribute| match attribute {
        NameAttribute::Junk => Some(Role::Junk),
        NameAttribute::Sent => Some(Role::Sent),
        NameAttribute::Trash | NameAttribute::Drafts => Some(Role::Trash),
        _ => None,
    });
    let has_no_own_mail = entry.name_attributes.iter().any(|attribute| match attribute {
        NameAttribute::Extension(name) => {
            ["\\NonExistent", "\\Important"].iter().any(|hollow| name.eq_ignore_ascii_case(hollow))
        }
        other => {
            matches!(other, NameAttribute::NoSelect | NameAttribute::All | NameAttribute::Flagged)
        }
    });
    Some(Listed { name: entry.name.to_string(), path, special, has_no_own_mail })
}

impl Connection {
    /// The folders as they are now, and whether the server described them all.
    pub async fn folders(&mut self, names: &FolderNames) -> Result<(Vec<FoundFolder>, bool)> {
        let mut all = Vec::new();
        let command = if self.can("SPECIAL-USE") && self.can("LIST-EXTENDED") {
            r#"LIST "" "*" RETURN (SPECIAL-USE)"#
        } else {
            r#"LIST "" "*""#
        };
        self.run(command, |response| {
            all.extend(listed(response).filter(|_| all.len() < MAX_FOLDERS))
        })
        .await?;
        self.official_junk = all
            .iter()
            .find(|entry| entry.special == Some(Role::Junk))
            .map(|entry| entry.name.clone());
        let is_foreign = |entry: &Listed| {
            let top = entry.path[0].to_lowercase();
            top.starts_with('#') || (entry.path.len() > 1 && FOREIGN.contains(&top.as_str()))
        };
        let (mut folders, mut complete) = (Vec::new(), true);
        for entry in all.iter().filter(|entry| !entry.has_no_own_mail && !is_foreign(entry)) {
            let special = all
                .iter()
                .filter(|outer| outer.special.is_some() && entry.path.starts_with(&outer.path))
                .min_by_key(|outer| outer.path.len());
            let role =
                special.and_then(|outer| outer.special).unwrap_or_else(|| names.role(&entry.path));
            match self.describe(&entry.name, role).await {
                Ok(folder) => folders.push(folder),
                Err(cause) if cause.is::<Refused>() => complete = false,
                Err(cause) => return Err(cause),
            }
        }
        Ok((folders, complete))
    }

    /// Whether the server lists a folder that can hold mail under this name.
    pub async fn shows(&mut self, name: &str) -> Result<bool> {
        let mut is_shown = false;
        let note = |response: &Response<'_>| {
            is_shown |= listed(response).is_some_and(|entry| !entry.has_no_own_mail)
        };
        self.run(&format!("LIST \"\" {}", quoted(name)?), note).await.map(|()| is_shown)
    }

    /// A folder's identity is its UID validity, which most servers keep when it is renamed.
    pub async fn describe(&mut self, name: &str, role: Role) -> Result<FoundFolder> {
        let mut folder = FoundFolder { name: name.into(), role, identity: 0, stamp: None };
        let mut hash = 1_i64;
        let items = if self.can("CONDSTORE") { " HIGHESTMODSEQ" } else { "" };
        let note = |response: &Response<'_>| {
            let Response::MailboxData(MailboxDatum::Status { status, .. }) = response else {
                return;
            };
            for attribute in status {
                let number = match *attribute {
                    StatusAttribute::UidValidity(validity) => {
                        folder.identity = validity.into();
                        validity.into()
                    }
                    StatusAttribute::Messages(number)
                    | StatusAttribute::UidNext(number)
                    | StatusAttribute::Unseen(number) => number.into(),
                    StatusAttribute::HighestModSeq(number) => number as i64,
                    _ => 0,
                };
                hash = hash.wrapping_mul(0x0100_0000_01b3) ^ number;
            }
        };
        self.run(
            &format!("STATUS {} (UIDVALIDITY UIDNEXT MESSAGES UNSEEN{items})", quoted(name)?),
            note,
        )
        .await?;
        Ok(FoundFolder { stamp: Some(hash), ..folder })
    }

    /// Makes a folder named Junk: at the top or, where the server allows no other place, under the Inbox.
    pub async fn create_junk(&mut self) -> Result<FoundFolder> {
        let mut delimiter = String::from(".");
        let note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::List(entry)) = response {
                delimiter = entry.delimiter.as_deref().unwrap_or(".").into();
            }
        };
        self.run(r#"LIST "" """#, note).await?;
        let mut outcome = Err(anyhow::anyhow!("the account has no Junk folder"));
        for name in ["Junk".into(), format!("INBOX{delimiter}Junk")] {
            if outcome.is_err() {
                // It may exist by now, so only the last of these has to succeed.
                for verb in ["CREATE", "SUBSCRIBE"] {
                    let _ = self.run(&format!("{verb} {}", quoted(&name)?), |_| ()).await;
                }
                outcome = self.describe(&name, Role::Junk).await;
            }
        }
        outcome
    }
}
