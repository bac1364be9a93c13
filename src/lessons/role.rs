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
    // What the owner is still writing.
    "drafts", "draft", "templates", "outbox", "unsent messages", "notes", "entwürfe", "brouillons",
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

/// Gmail's All Mail, where a sync tool has taken it out of `[Gmail]`.
#[rustfmt::skip]
const ALL_MAIL: &[&str] = &[
    "all mail", "all_mail", "all-mail", "allmail", "alle nachrichten", "tous les messages", "tutti i messaggi",
    "todos os e-mails", "todo o correio", "todo el correo", "alle e-mail", "alle berichten", "all e-post",
    "alle mails", "kaikki viestit", "všechny zprávy", "összes levél", "tüm postalar", "όλα τα μηνύματα", "вся почта",
    "уся пошта", "כל הדואר", "所有邮件", "全部郵件", "すべてのメール", "전체보관함",
];

/// What Exchange lists as folders beside those for mail.
#[rustfmt::skip]
const EXCHANGE_DATA: &[&str] = &[
    "calendar", "contacts", "suggested contacts", "tasks", "journal", "conversation history", "sync issues",
    "rss feeds", "rss subscriptions", "kalender", "kontakte", "aufgaben", "synchronisierungsprobleme", "calendrier",
    "tâches", "problèmes de synchronisation", "calendario", "contactos", "tareas", "problemas de sincronización",
    "contatti", "attività", "agenda", "contactpersonen", "taken", "calendário", "contatos", "tarefas", "kalendarz",
    "kontakty", "zadania", "календарь", "контакты", "задачи", "日历", "联系人", "任务", "予定表", "連絡先", "タスク",
];

/// Whether a top-level folder of an Exchange server, named in lower case, holds something other than mail.
pub fn is_exchange_data(name: &str) -> bool {
    EXCHANGE_DATA.contains(&name)
}

/// Whether this is the name, in lower case, under which Gmail keeps its own folders.
pub(super) fn is_gmail(name: &str) -> bool {
    matches!(name, "[gmail]" | "[google mail]")
}

/// Whether a folder has Yahoo's name for Junk. Elsewhere people give that name to a folder of newsletters.
pub fn is_bulk(path: &[impl AsRef<str>]) -> bool {
    matches!(path, [name] if name.as_ref().eq_ignore_ascii_case("bulk"))
}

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
    /// Whether a folder only shows mail from other folders, as Gmail's All Mail, Starred and Important do in any language.
    pub fn is_view(&self, path: &[impl AsRef<str>]) -> bool {
        let names: Vec<_> = path.iter().map(|name| name.as_ref().trim().to_lowercase()).collect();
        let is_view = match &names[..] {
            [name] => ALL_MAIL.contains(&name.as_str()),
            [outer, _] => is_gmail(outer),
            _ => false,
        };
        is_view && self.named_role(path) == Role::Kept
    }

    /// The role of the folder with this path, outermost name first.
    pub fn role(&self, path: &[impl AsRef<str>]) -> Role {
        if self.is_view(path) { Role::Trash } else { self.named_role(path) }
    }

    /// Subfolders of a special folder share its role, and so a Junk that was put in Trash is Trash.
    /// A special name deeper down, as in `Projects/Spam`, is no evidence either way.
    fn named_role(&self, path: &[impl AsRef<str>]) -> Role {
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
