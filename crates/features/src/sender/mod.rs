//! Who a message says that it is from, in the form in which the site's history knows senders.

pub(crate) mod keys;
pub(crate) mod look_alikes;
mod names;
pub(crate) mod providers;
mod requests;
mod sketch;
