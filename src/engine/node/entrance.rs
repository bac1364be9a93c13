//! The ways by which a message can reach the engine.

/// The way by which a message reached the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    /// Rspamd's protocol over HTTP.
    Http,
    /// The milter.
    Milter,
    /// spamd's protocol.
    Spamd,
    /// The SMTP content filter.
    Smtp,
    /// A command, such as `mailweir filter`.
    Pipe,
    /// A watched Maildir.
    Maildir,
    /// A watched IMAP account.
    Imap,
}

impl Entrance {
    /// Every entrance.
    pub const ALL: [Self; 7] =
        [Self::Http, Self::Milter, Self::Spamd, Self::Smtp, Self::Pipe, Self::Maildir, Self::Imap];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        ["http", "milter", "spamd", "smtp", "pipe", "maildir", "imap"][self as usize]
    }

    /// Whether it sees mail before the mail server has accepted it. A later refusal would be a bounce
    /// to a forged sender.
    pub fn can_reject(self) -> bool {
        matches!(self, Self::Http | Self::Milter)
    }

    /// Whether it can have the mail server keep a message in its queue.
    pub fn can_hold(self) -> bool {
        self == Self::Milter
    }
}
