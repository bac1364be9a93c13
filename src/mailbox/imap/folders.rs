//! Lists an account's folders, with their roles and what tells whether they have changed.

use anyhow::{Result, ensure};
use imap_proto::{MailboxDatum, NameAttribute, Response, StatusAttribute};
use tracing::warn;

use super::connection::{Connection, quoted};
use super::refusal::Refused;
use crate::lessons::{FolderNames, Role, decoded_name, is_bulk, is_exchange_data, shown_name};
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
    /// It shows all of the account's mail.
    is_all: bool,
    /// It holds no mail, or only shows some that other folders hold.
    is_hollow: bool,
}

/// An account's folders as they are now.
pub(super) struct Folders {
    pub found: Vec<FoundFolder>,
    /// Whether the server described them all.
    pub is_complete: bool,
    /// Why one that would teach something is missing.
    pub trouble: Option<anyhow::Error>,
}

fn listed(response: &Response<'_>) -> Option<Listed> {
    let Response::MailboxData(MailboxDatum::List(entry)) = response else { return None };

    let path = entry.delimiter.as_deref().filter(|delimiter| !delimiter.is_empty()).map_or_else(
        || vec![decoded_name(&entry.name)],
        |delimiter| entry.name.split(delimiter).map(decoded_name).collect(),
    );
    let special = entry.name_attributes.iter().find_map(|attribute| match attribute {
        NameAttribute::Junk => Some(Role::Junk),
        NameAttribute::Sent => Some(Role::Sent),
        NameAttribute::Trash | NameAttribute::Drafts => Some(Role::Trash),
        _ => None,
    });
    let is_hollow = entry.name_attributes.iter().any(|attribute| match attribute {
        NameAttribute::Extension(name) => {
            ["\\NonExistent", "\\Important"].iter().any(|hollow| name.eq_ignore_ascii_case(hollow))
        }
        other => matches!(other, NameAttribute::NoSelect | NameAttribute::Flagged),
    });
    let is_all = entry.name_attributes.contains(&NameAttribute::All);
    Some(Listed { name: entry.name.to_string(), path, special, is_all, is_hollow })
}

impl Connection {
    /// The role of a folder among all of the account's, or nothing if it is not to be watched.
    fn role_of(&self, entry: &Listed, all: &[Listed], names: &FolderNames) -> Option<Role> {
        let top = entry.path[0].to_lowercase();
        let is_foreign =
            top.starts_with('#') || (entry.path.len() > 1 && FOREIGN.contains(&top.as_str()));
        if entry.is_hollow || is_foreign || (self.is_exchange && is_exchange_data(&top)) {
            return None;
        } else if entry.is_all {
            // Only Gmail has mail that no other folder shows, and says which that is.
            return self.can("X-GM-EXT-1").then_some(Role::Kept);
        }
        let outer =
            all.iter().filter(|it| it.special.is_some() && entry.path.starts_with(&it.path));
        let special = outer.min_by_key(|outer| outer.path.len()).and_then(|outer| outer.special);
        let is_junk =
            |it: &Listed| it.special.unwrap_or_else(|| names.role(&it.path)) == Role::Junk;
        special.or_else(|| match names.role(&entry.path) {
            _ if names.is_view(&entry.path) => None,
            Role::Kept if is_bulk(&entry.path) && !all.iter().any(is_junk) => Some(Role::Junk),
            role => Some(role),
        })
    }

    pub async fn folders(&mut self, names: &FolderNames) -> Result<Folders> {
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
        let trouble = (self.unreadable > 0).then(|| {
            anyhow::anyhow!(
                "cannot read all of the list of folders: a line of it is malformed; \
                 rename any folder that has an unusual name"
            )
        });
        let mut folders = Folders { found: Vec::new(), is_complete: trouble.is_none(), trouble };
        let name_of =
            |is_it: fn(&&Listed) -> bool| all.iter().find(is_it).map(|it| it.name.clone());
        self.official_junk = name_of(|entry| entry.special == Some(Role::Junk));
        self.all_mail = name_of(|entry| entry.is_all);
        for entry in &all {
            let Some(role) = self.role_of(entry, &all, names) else { continue };
            match self.describe(&entry.name, role).await {
                Ok(folder) => folders.found.push(folder),
                Err(cause) if cause.is::<Refused>() => {
                    folders.is_complete = false;
                    if role != Role::Trash {
                        folders.trouble = Some(cannot_read(&entry.name, &cause));
                    }
                }
                Err(cause) => return Err(cause),
            }
        }
        // Archiving a message only takes it out of the Inbox, so All Mail's own counts stay the same.
        let inbox = folders.found.iter().find(|it| it.role == Role::Inbox).and_then(|it| it.stamp);
        for folder in folders.found.iter_mut().filter(|it| Some(&it.name) == self.all_mail.as_ref())
        {
            folder.stamp = folder.stamp.zip(inbox).map(|(own, inbox)| own.rotate_left(29) ^ inbox);
        }
        Ok(folders)
    }

    /// Whether the server lists a folder that can hold mail under this name.
    pub async fn shows(&mut self, name: &str) -> Result<bool> {
        let mut is_shown = false;
        let note = |response: &Response<'_>| {
            is_shown |= listed(response).is_some_and(|entry| entry.name == name && !entry.is_hollow)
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
        ensure!(folder.identity != 0, Refused("the server's answer to STATUS is malformed".into()));
        Ok(FoundFolder { stamp: Some(hash), ..folder })
    }

    /// Makes a folder named Junk: at the top or, where the server allows no other place, under the Inbox.
    /// It is subscribed to, since clients such as Thunderbird show no others.
    pub async fn create_junk(&mut self) -> Result<FoundFolder> {
        let mut delimiter = String::from(".");
        let note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::List(entry)) = response {
                delimiter = entry.delimiter.as_deref().unwrap_or(".").into();
            }
        };
        self.run(r#"LIST "" """#, note).await?;
        let junk = match self.create("Junk").await {
            Err(cause) if cause.is::<Refused>() => {
                self.create(&format!("INBOX{delimiter}Junk")).await?
            }
            outcome => outcome?,
        };
        match self.run(&format!("SUBSCRIBE {}", quoted(&junk.name)?), |_| ()).await {
            Err(cause) if cause.is::<Refused>() => {
                warn!(
                    "cannot subscribe to the new folder {}: {cause}; do so in the mail client",
                    junk.name
                )
            }
            outcome => outcome?,
        }
        Ok(junk)
    }

    async fn create(&mut self, name: &str) -> Result<FoundFolder> {
        // It may exist by now, and then the refusal does not matter.
        let created = self.run(&format!("CREATE {}", quoted(name)?), |_| ()).await;
        self.describe(name, Role::Junk).await.map_err(|cause| created.err().unwrap_or(cause))
    }
}

/// Names the folder in which the server has refused something.
pub(super) fn cannot_read(folder: &str, cause: &anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "cannot read all of the folder {:?}: {cause:#}; if that lasts, check the folder in a mail client",
        shown_name(folder)
    )
}
