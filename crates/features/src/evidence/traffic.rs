//! What the site's recent mail said of a message when it arrived.

use serde::{Deserialize, Serialize};

use super::signs::{Sign, Signs};

/// A sender who has written for this many days is long known.
const LONG_KNOWN_DAYS: u32 = 30;
/// The numbers of mailboxes that make [`Sign::SeveralCopies`] and [`Sign::ManyCopies`].
const COPIES: [u32; 2] = [5, 20];

/// How a message relates to what its mailbox has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answers {
    /// It is no answer, or we cannot tell.
    #[default]
    Nothing,
    /// It is a reply to one of the mailbox's messages.
    OwnMail,
    /// It is a bounce of one.
    OwnMailAsBounce,
    /// It is a bounce, and names none of them.
    OtherMailAsBounce,
}

/// What the site's recent mail said of a message. The default is "not checked".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    /// For how many days the site had known the sender, unless its own records were too young to say.
    pub known_days: Option<u32>,
    /// What it answers.
    pub answers: Answers,
    /// How many mailboxes had got near-copies from strangers in the last hour, this one included.
    pub copies: u32,
    /// Whether one of the site's own users has sent mail under its sender's name.
    pub has_colleagues_name: bool,
}

impl Traffic {
    pub(crate) fn add_signs(self, signs: &mut Signs) {
        signs.add_if(self.known_days == Some(0), Sign::NewSender);
        signs.add_if(self.known_days >= Some(LONG_KNOWN_DAYS), Sign::LongKnown);
        signs.add_if(self.answers == Answers::OwnMail, Sign::AnswersOwnMail);
        signs.add_if(self.answers == Answers::OwnMailAsBounce, Sign::BounceOfOwnMail);
        signs.add_if(self.answers == Answers::OtherMailAsBounce, Sign::BounceOfOtherMail);
        signs.add_if((COPIES[0]..COPIES[1]).contains(&self.copies), Sign::SeveralCopies);
        signs.add_if(self.copies >= COPIES[1], Sign::ManyCopies);
    }
}
