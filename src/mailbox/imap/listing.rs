//! Lists as little of a folder as it takes to tell how it differs from the store.
//!
//! Where the server keeps mod-sequences, new mail costs the same in a folder of any size. They do not tell
//! what was expunged. For that the folder is listed from its newest end, until the rest adds up.
//!
//! A copy counts as gone only if the listing proves it: its two neighbours have consecutive sequence numbers.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::backend::{copy_name, uid_of};
use super::connection::{Connection, Opened};
use super::fetch::{By, Found, Items, PAGE};
use super::refusal::Refused;
use crate::message::Digest;
use crate::store::{Folder, MailboxRecords};

/// Without mod-sequences, only a whole listing shows the flags of older mail. A folder that changes gets one this often.
const WHOLE_LISTING: Duration = Duration::from_hours(1);

/// How a folder was when it was listed.
pub(super) struct Snapshot {
    opened: Opened,
    /// Its highest UID.
    pub newest: u32,
    /// In All Mail, the messages that other folders show. The store does not have these copies.
    elsewhere: HashSet<u32>,
    /// When it was last listed whole.
    whole_at: Instant,
}

/// The same part of a folder, as the server and as the store have it.
pub(super) struct Listing {
    pub on_server: Found,
    /// Each copy's detail and digest, by its name.
    pub stored: HashMap<String, (String, Digest)>,
    /// What the next listing may build on, once the store agrees with this one.
    pub snapshot: Snapshot,
    /// If the server shows only the newest messages, the lowest UID that was stored. Lower ones were out of sight.
    pub seen_from: Option<u32>,
    /// Why some messages are missing.
    pub gap: Option<anyhow::Error>,
}

/// Whether a listing of a folder with `exists` messages shows that none has this UID.
fn proves_absent(listed: &Found, exists: u32, uid: u32) -> bool {
    let below = listed.range(..uid).next_back().map_or(0, |(_, it)| it.position);
    let above = listed.range(uid..).next();
    above.map_or(below == exists, |(&next, it)| next != uid && it.position == below + 1)
}

impl Connection {
    /// Lists the folder that has just been opened. `agreed` is how it was when it last agreed with the store.
    pub async fn list(
        &mut self,
        store: &MailboxRecords,
        folder: &Folder,
        opened: Opened,
        agreed: Option<Snapshot>,
    ) -> Result<Listing> {
        let agreed = agreed.filter(|agreed| {
            agreed.opened.validity == opened.validity && agreed.opened.modseq <= opened.modseq
        });
        let is_all_mail = self.all_mail.as_ref() == Some(&folder.name);
        let items = if is_all_mail { Items::Labels } else { Items::Flags };
        // Yahoo shows only the newest messages of a folder that is over its limit.
        let is_window = self.message_limit().is_some_and(|limit| opened.exists >= limit);
        let since = agreed.as_ref().and_then(|agreed| agreed.opened.modseq);
        let changed = match since.filter(|_| self.can("CONDSTORE") && opened.exists > 0) {
            Some(since) if !is_window => self.fetch_changed(since, items).await?,
            _ => None,
        };
        let is_fresh =
            |agreed: &Snapshot| !is_all_mail && agreed.whole_at.elapsed() < WHOLE_LISTING;
        let snapshot = agreed.filter(|agreed| changed.is_some() || is_fresh(agreed));
        let snapshot = match snapshot {
            Some(agreed) => Snapshot { opened, ..agreed },
            None => {
                Snapshot { opened, newest: 0, elsewhere: HashSet::new(), whole_at: Instant::now() }
            }
        };
        let (has_changes, on_server) = (changed.is_some(), changed.unwrap_or_default());
        let mut listing =
            Listing { on_server, stored: HashMap::new(), snapshot, seen_from: None, gap: None };
        if !(has_changes && listing.adds_up(store, folder).await?) {
            listing.stored = store.copies(folder.id, None).await?;
            self.list_from_newest(&mut listing, items, is_window).await?;
        }
        let Listing { on_server, snapshot, .. } = &mut listing;
        snapshot.newest = on_server.keys().fold(snapshot.newest, |newest, &uid| newest.max(uid));
        snapshot.elsewhere.retain(|uid| !on_server.contains_key(uid));
        let elsewhere = on_server.extract_if(.., |_, it| it.is_only_archived == Some(false));
        snapshot.elsewhere.extend(elsewhere.map(|(uid, _)| uid));
        Ok(listing)
    }

    /// Adds pages of the folder to a listing, and drops the stored copies of which it then says nothing.
    async fn list_from_newest(
        &mut self,
        listing: &mut Listing,
        items: Items,
        is_window: bool,
    ) -> Result<()> {
        let Listing { on_server, stored, snapshot, seen_from, gap } = listing;
        let (validity, exists) =
            (snapshot.opened.validity, self.opened.as_ref().map_or(0, |opened| opened.exists));
        let known = stored.keys().filter_map(|name| uid_of(name, validity));
        let mut known: Vec<_> = known.chain(snapshot.elsewhere.iter().copied()).collect();
        known.sort_unstable();
        let (mut listed, mut unlisted) = (Found::new(), exists);
        while unlisted > 0 && !(gap.is_some() && self.refuses_everything()) {
            let positions = Vec::from_iter(unlisted.saturating_sub(PAGE) + 1..=unlisted);
            let answers = self.fetch_each(By::Position, &positions, items).await?;
            if answers.found.len() < positions.len() {
                let words = "the server leaves some messages out of its listing";
                *gap = Some(answers.refusal.unwrap_or_else(|| Refused(words.into()).into()));
            }
            listed.extend(answers.found);
            unlisted = positions[0] - 1;
            // No message can have been added below a UID that was there before, so an equal count means no change.
            if let Some((&uid, lowest)) = listed.first_key_value()
                && uid <= snapshot.newest
                && known.partition_point(|&known| known < uid) + 1 == lowest.position as usize
            {
                break;
            }
        }
        let first_shown = listed.keys().next().copied().filter(|_| is_window).unwrap_or(0);
        let is_absent = |uid: u32| uid > first_shown && proves_absent(&listed, exists, uid);
        on_server.retain(|&uid, _| !is_absent(uid));
        snapshot.elsewhere.retain(|&uid| !is_absent(uid));
        let is_decided =
            |uid| is_absent(uid) || listed.contains_key(&uid) || on_server.contains_key(&uid);
        stored.retain(|name, _| uid_of(name, validity).is_none_or(is_decided));
        on_server.extend(listed);
        *seen_from = known.first().copied().filter(|_| is_window);
        Ok(())
    }
}

impl Listing {
    /// Loads the stored copies of the messages that have changed. Returns whether the count shows that none was expunged.
    async fn adds_up(&mut self, store: &MailboxRecords, folder: &Folder) -> Result<bool> {
        let Snapshot { opened, elsewhere, .. } = &self.snapshot;
        let names: Vec<_> =
            self.on_server.keys().map(|&uid| copy_name(opened.validity, uid)).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        self.stored = store.copies(folder.id, Some(&names)).await?;
        let changed = self.on_server.keys().filter(|uid| !elsewhere.contains(uid)).count();
        let before = store.count_copies(folder.id).await? + elsewhere.len();
        Ok(before + changed == opened.exists as usize + self.stored.len())
    }
}

#[cfg(test)]
mod tests {
    use super::super::fetch::Fetched;
    use super::*;

    #[test]
    fn only_a_uid_between_two_neighbours_is_proved_absent() {
        let entry = |(position, uid)| (uid, Fetched { uid, position, ..Fetched::default() });
        let listed = Found::from([(2, 20), (3, 30), (5, 50)].map(entry));
        let absent = |exists| [10, 20, 25, 40, 60].map(|uid| proves_absent(&listed, exists, uid));
        assert_eq!(absent(5), [false, false, true, false, true]);
        assert_eq!(absent(6), [false, false, true, false, false]);
        assert!(proves_absent(&Found::new(), 0, 10) && !proves_absent(&Found::new(), 1, 10));
    }
}
