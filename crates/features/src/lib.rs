//! Turns a message into token counts.
//!
//! The same message gives the same tokens in transit and on disk, today and next year: nothing here
//! reads a clock or a network, and what depends on the moment is frozen in the [`Arrival`].

mod arrival;
mod authentication;
mod collector;
mod content;
mod dkim;
mod domains;
mod enclosures;
mod evidence;
mod facts;
mod field;
mod files;
mod fold;
mod habits;
mod headers;
mod link_text;
mod links;
mod marks;
mod network;
mod origin;
mod parsed;
mod pictures;
mod reach;
mod received;
mod redirects;
mod results_header;
mod sender;
mod site_user;
pub mod starter;
mod tokens;

pub use arrival::{Arrival, Envelope, Login};
pub use authentication::{Authenticated, is_in_name_of, vouches_for_sender};
pub use collector::{Key, Names};
pub use enclosures::Enclosures;
pub use evidence::earlier_filter::EarlierFilter;
pub use evidence::signs::{Sign, Signs};
pub use evidence::traffic::{Answers, Traffic};
pub use evidence::verification::{
    Checked, DmarcPolicy, ListMeaning, Listed, Listing, Outcome, Verification,
};
pub use field::Field;
pub use fold::each_word;
pub use marks::replies::signs_of_reply;
pub use network::Network;
pub use origin::Settings;
pub use parsed::ParsedMessage;
pub use reach::Reach;
pub use sender::keys::{Claims, SenderKeys};
pub use sender::look_alikes::{Likeness, any_typo_of};
pub use tokens::{KnownMark, Layout, Tokens};

/// Changes whenever a message would give other tokens. Models of another version are retrained.
pub const VERSION: u32 = 2;
