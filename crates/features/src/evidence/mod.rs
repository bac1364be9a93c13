//! What the site has verified or knows of a message, and the signs and tokens that follow from it.

pub(crate) mod earlier_filter;
pub(crate) mod signs;
pub(crate) mod tokens;
pub(crate) mod traffic;
pub(crate) mod verification;
