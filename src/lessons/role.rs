//! Tells what a folder is for from its name, since special-use flags are not on disk.

use encodify::utf7;
use serde::{Deserialize, Serialize};

use crate::model::Class;

/// What a folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// Where new mail arrives.
    Inbox,
    /// Any folder in which mail is filed to be kept.
    Kept,
    /// Spam.
    Junk,
    /// Mail that the owner wrote. It names correspondents.
    Sent,
    /// Trash, Drafts and the like, which say nothing about what mail is.
    Trash,
}

impl Role {
    /// Whether a folder with this role, met below one that was named as a class, is of that class too.
    /// Pointed at a whole account, ham must not take in its Junk, nor spam its Inbox.
    pub fn may_hold(self, class: Class) -> bool {
        self == Self::Kept || self == if class == Class::Spam { Self::Junk } else { Self::Inbox }
    }
}

#[rustfmt::skip]
const JUNK: &[&str] = &[
    "junk", "spam", "junk e-mail", "junk-e-mail", "junk email", "junk mail", "junk-mail", "junkmail", "bulk mail",
    "spam mail", "spamverdacht", "unerwünscht", "indésirables", "courrier indésirable", "éléments indésirables",
    "pourriel", "pourriels", "correo no deseado", "no deseado", "correo basura", "correu brossa",
    "posta indesiderata", "indesiderata", "ongewenste e-mail", "ongewenst", "lixo eletrônico",
    "lixo eletrónico", "lixo electrónico", "e-mail de lixo", "skräppost", "søppelpost", "uønsket post",
    "uønsket e-post", "uønsket mail", "roskaposti", "wiadomości-śmieci", "niechciane", "nevyžádaná pošta",
    "nevyžiadaná pošta", "levélszemét", "e-mail nedorit", "gereksiz", "gereksiz e-posta", "önemsiz e-posta",
    "ανεπιθύμητα", "ανεπιθύμητη αλληλογραφία", "спам", "нежелательная почта", "небажана пошта", "דואר זבל",
    "البريد الإلكتروني غير الهام", "垃圾邮件", "垃圾郵件", "迷惑メール", "스팸", "스팸함", "스팸메일함", "정크 메일", "thư rác",
];

#[rustfmt::skip]
const TRASH: &[&str] = &[
    "trash", "bin", "deleted", "deleted items", "deleted messages", "wastebasket", "recycle bin", "expunged",
    "papierkorb", "gelöscht", "gelöschte elemente", "gelöschte objekte", "corbeille", "éléments supprimés",
    "papelera", "elementos eliminados", "paperera", "cestino", "posta eliminata", "prullenbak", "prullenmand",
    "verwijderde items", "lixeira", "lixo", "itens excluídos", "itens eliminados", "papperskorg", "papperskorgen",
    "borttaget", "papirkurv", "slettet post", "slettede elementer", "roskakori", "poistetut", "kosz",
    "elementy usunięte", "koš", "kôš", "odstraněná pošta", "kuka", "törölt elemek", "elemente șterse", "çöp kutusu",
    "silinmiş öğeler", "διαγραμμένα", "κάδος", "корзина", "удаленные", "удалённые", "кошик", "видалені", "אשפה",
    "פריטים שנמחקו", "العناصر المحذوفة", "已删除", "已删除邮件", "废件箱", "废纸篓", "垃圾桶", "刪除的郵件", "ゴミ箱", "ごみ箱",
    "削除済みアイテム", "휴지통", "지운 편지함", "thùng rác",
    // What the owner is still writing, and views that show mail from other folders.
    "drafts", "draft", "templates", "outbox", "unsent messages", "notes", "all mail", "entwürfe", "brouillons",
    "borradores", "bozze", "concepten", "rascunhos", "utkast", "kladder", "luonnokset", "kopie robocze", "szkice",
    "koncepty", "piszkozatok", "taslaklar", "πρόχειρα", "черновики", "чернетки", "草稿", "草稿箱", "下書き", "임시 보관함",
];

#[rustfmt::skip]
const SENT: &[&str] = &[
    "sent", "sent items", "sent mail", "sent-mail", "sent messages", "gesendet", "gesendete elemente",
    "gesendete objekte", "envoyés", "éléments envoyés", "messages envoyés", "enviados", "elementos enviados",
    "enviats", "itens enviados", "enviadas", "posta inviata", "inviata", "inviati", "verzonden", "verzonden items",
    "skickat", "sendt", "sendt post", "sendte elementer", "lähetetyt", "wysłane", "elementy wysłane", "odeslané",
    "odeslaná pošta", "elküldött elemek", "gönderilmiş öğeler", "απεσταλμένα", "отправленные", "надіслані",
    "פריטים שנשלחו", "已发送", "已发送邮件", "寄件備份", "送信済み", "送信済みアイテム", "送信済みトレイ", "보낸 편지함",
];

/// A folder's name, or a part of it, as its owner reads it. Servers keep names in IMAP's UTF-7.
pub fn decoded_name(name: &str) -> String {
    utf7::IMAP.lenient().decode(name).unwrap_or_else(|_| name.to_owned())
}

/// What Sieve calls the Inbox.
pub const INBOX: &str = "INBOX";

/// What Sieve calls the folder with this directory or IMAP name.
pub fn shown_name(name: &str) -> String {
    if name.is_empty() { INBOX.into() } else { decoded_name(name.trim_start_matches('.')) }
}

/// A site's own names for special folders, beside the built-in ones.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FolderNames {
    /// More names for Junk.
    pub junk: Vec<String>,
    /// More names for Trash and other folders that teach nothing.
    pub trash: Vec<String>,
    /// More names for Sent.
    pub sent: Vec<String>,
}

impl FolderNames {
    /// The role of the folder with this path, outermost name first.
    ///
    /// Subfolders of a special folder share its role, and so a Junk that was put in Trash is Trash.
    /// A special name deeper down, as in `Projects/Spam`, is no evidence either way.
    pub fn role(&self, path: &[impl AsRef<str>]) -> Role {
        let names: Vec<_> = path.iter().map(|name| name.as_ref().trim().to_lowercase()).collect();
        let is_container = |name: &String| {
            name == "inbox" || (names.len() > 1 && name.starts_with('[') && name.ends_with(']'))
        };
        let skipped = usize::from(names.first().is_some_and(is_container));
        let Some((top, deeper)) = names[skipped..].split_first() else { return Role::Inbox };
        let special = |name: &String| {
            let kinds = [
                (Role::Junk, JUNK, &self.junk),
                (Role::Trash, TRASH, &self.trash),
                (Role::Sent, SENT, &self.sent),
            ];
            let own =
                kinds.iter().find(|(_, _, own)| own.iter().any(|own| own.to_lowercase() == *name));
            own.or_else(|| kinds.iter().find(|(_, known, _)| known.contains(&name.as_str())))
                .map(|kind| kind.0)
        };
        special(top).unwrap_or_else(|| match deeper.iter().find_map(special) {
            Some(Role::Sent) => Role::Sent,
            Some(_) => Role::Trash,
            None => Role::Kept,
        })
    }
}
