//! The signs: evidence that has a weight before the site has any lesson on it.
//!
//! A weight is in units of the SVM's margin: plain ham is at −1, plain spam at 1, and the threshold near 0.4.
//! The site's lessons lower the weight of a sign that turns up on the wrong class.

use serde::{Deserialize, Serialize};

macro_rules! signs {
    ($($(#[$reason:meta])+ $name:ident = $weight:literal, $statement:literal;)+) => {
        /// Evidence with a starting weight. Each is documented by the reason for that weight.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Sign {
            $($(#[$reason])+ $name,)+
        }

        impl Sign {
            /// Every sign.
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            /// What it adds to the margin on a site without lessons.
            pub const fn starting_weight(self) -> f32 {
                match self {
                    $(Self::$name => $weight,)+
                }
            }

            /// What it says, in the words of `explain`.
            pub const fn statement(self) -> &'static str {
                match self {
                    $(Self::$name => $statement,)+
                }
            }
        }
    };
}

signs! {
    /// Nine in ten wanted messages are authenticated, but so is a quarter of phishing.
    Authenticated = -0.1, "the sender's domain is authenticated";
    /// Small senders still publish nothing.
    Unauthenticated = 0.15, "nothing shows that the sender's domain sent it";
    /// Forwarding breaks SPF, and footers break DKIM.
    FailedAuthentication = 0.3, "the sender's domain failed authentication";
    /// The domain's owner says that all of its real mail passes.
    FailedStrictDmarc = 1.8, "it fails DMARC, and the sender's domain asks to refuse such mail";
    /// Large providers refuse such hosts, so real mail servers have a name.
    NoReverseDns = 0.25, "the sending host has no confirmed name in DNS";

    /// Most sites refuse mail on such a listing alone.
    ListedSource = 1.8, "a block list names the sending host or the sender's domain";
    /// The same, and phishing copies real mail in all but its links.
    ListedLink = 1.8, "a block list names a linked domain";
    /// These entries include home connections, and honest hosts that were abused.
    Suspect = 0.5, "a list calls the sending host or a domain suspect";
    /// Such lists name whole providers, whose customers send some spam too.
    AllowListed = -0.3, "an allow list names the sending host or the sender's domain";

    /// Only a listing or a known phish takes a filter to twice its threshold.
    EarlierFilterIsSure = 2.2, "the earlier filter is sure that it is spam";
    /// At its threshold a filter of rules is wrong on about one ham in a hundred.
    EarlierFilterSaysSpam = 1.0, "the earlier filter takes it for spam";
    /// Halfway to its threshold, something has matched.
    EarlierFilterDoubts = 0.2, "the earlier filter has doubts";
    /// It is small, since a sender could write such a header where the filter writes none.
    EarlierFilterSaysHam = -0.1, "the earlier filter finds nothing wrong";

    /// The owner's last word on this sender must hold, whatever the text.
    Rescued = -3.0, "the mailbox has rescued mail from this authenticated sender";
    /// Without authentication, others who use the same provider could pass for the sender.
    RescuedRoute = -1.0, "the mailbox has rescued mail that came from this address by this way";
    /// People want the answers to their letters, but accounts get stolen.
    Correspondent = -0.6, "the mailbox has written to this authenticated sender";
    /// Only those who got the letter know its `Message-ID`, but lists publish it.
    AnswersOwnMail = -0.8, "it answers a message that the mailbox sent";
    /// Nobody wants to miss that their letter was not delivered.
    BounceOfOwnMail = -1.5, "it is a bounce of a message that the mailbox sent";
    /// The mailbox may also send mail by a way that we do not see.
    BounceOfOtherMail = 0.3, "it is a bounce of a message that the mailbox is not known to have sent";
    /// Senders seldom change their habits.
    KeptSender = -0.2, "earlier mail from this sender was kept";
    /// The same.
    JunkedSender = 0.25, "earlier mail from this sender was junked";
    /// A domain has many senders.
    KeptDomain = -0.1, "earlier mail from this domain was kept";
    /// The same.
    JunkedDomain = 0.15, "earlier mail from this domain was junked";
    /// Unrelated senders share networks.
    KeptNetwork = -0.03, "earlier mail from this network was kept";
    /// The same.
    JunkedNetwork = 0.1, "earlier mail from this network was junked";
    /// Spammers drop a domain within days.
    LongKnown = -0.1, "the site has known this sender for over a month";
    /// Every wanted sender is new once.
    NewSender = 0.05, "the site had no mail from this sender before today";
    /// Campaigns repeat their text.
    CopyOfJunk = 0.15, "its text is nearly that of junked mail";
    /// A new supplier also writes to several people at once.
    SeveralCopies = 0.15, "a stranger sent nearly this text to 5 or more mailboxes within an hour";
    /// The same, but seldom to this many.
    ManyCopies = 0.35, "a stranger sent nearly this text to 20 or more mailboxes within an hour";

    /// Fraud in a colleague's name reads like plain ham, so this has to outweigh that.
    ForgedOwnDomain = 2.0, "it claims to come from the site's own domain, and is not authenticated";
    /// The same. Honest domains that differ by one letter are rare.
    LookAlikeDomain = 2.5, "the sender's domain imitates the site's own, or one that the mailbox knows well";
    /// The same. A colleague's private address can look like this too, so it has to outlast a few rescues.
    BorrowedName = 2.5, "a stranger uses the name of a colleague, or of someone whom the mailbox knows well";
    /// People share names, and firms have several domains. It only takes back what the familiar words gain.
    Resemblance = 0.3, "a stranger's name or domain resembles a familiar one";
}

/// A set of signs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signs(u64);

impl Signs {
    /// Whether it has this sign.
    pub fn has(self, sign: Sign) -> bool {
        self.0 >> sign as u32 & 1 == 1
    }

    /// Whether it has any of these.
    pub fn has_any(self, signs: &[Sign]) -> bool {
        signs.iter().any(|&sign| self.has(sign))
    }

    /// Adds a sign.
    pub fn add(&mut self, sign: Sign) {
        self.add_if(true, sign);
    }

    /// Adds a sign if it holds.
    pub fn add_if(&mut self, holds: bool, sign: Sign) {
        self.0 |= u64::from(holds) << sign as u32;
    }

    /// Takes these signs out.
    pub fn remove(&mut self, signs: &[Sign]) {
        signs.iter().for_each(|&sign| self.0 &= !(1 << sign as u32));
    }

    /// Its signs, in the order of [`Sign::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Sign> {
        Sign::ALL.iter().copied().filter(move |&sign| self.has(sign))
    }
}
