//! Undoes the marks that other filters and gateways leave on mail.
//!
//! A mark says where an earlier filter put a message. It would predict a lesson's label perfectly, and be
//! missing on the spam that got through. Marks that are not known here are found by the model.

pub(crate) mod banners;
pub(crate) mod headers;
pub(crate) mod replies;
pub(crate) mod report;
pub(crate) mod subject_tags;
