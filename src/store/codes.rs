//! The numbers by which the tables store states and kinds, under names that SQL statements can use.
//!
//! They are part of the store's format, so none may change.

use crate::lessons::Source;
use crate::model::Class;

/// The number with this name, as a literal. A piece of SQL stands for itself.
#[rustfmt::skip]
macro_rules! code {
    // The columns `class`.
    (HAM) => { 0 };
    (SPAM) => { 1 };
    // The columns `source`.
    (FOLDER) => { 0 };
    (KEYWORD) => { 1 };
    (TIDYING) => { 2 };
    (CORRECTION) => { 3 };
    // `decided.involvement`
    (CHOSEN) => { 0 };
    (NEAR_COPY) => { 1 };
    (REFUSED) => { 2 };
    (PASSED_OVER) => { 3 };
    // `decided.pending_move`
    (NO_MOVE) => { 0 };
    (MOVE) => { 1 };
    (MOVE_BACK) => { 2 };
    // `decided.outcome`
    (LEFT) => { 0 };
    (MOVED) => { 1 };
    (RETURNED) => { 2 };
    (FAILED) => { 3 };
    // `folders.stamp`
    (NO_STAMP) => { 0 };
    ($sql:literal) => { $sql };
}

/// Joins pieces of SQL and names of numbers when it is compiled, as in `sql!("... class = " SPAM)`.
///
/// Parameters would not do, since a partial index is used only for a condition that has its very number.
macro_rules! sql {
    ($($piece:tt)+) => { concat!($(code!($piece)),+) };
}

// These two types are stored with `as i64`.
const _: () = {
    assert!(Class::Ham as i64 == code!(HAM) && Class::Spam as i64 == code!(SPAM));
    assert!(Source::Folder as i64 == code!(FOLDER) && Source::Keyword as i64 == code!(KEYWORD));
    assert!(Source::Tidying as i64 == code!(TIDYING));
    assert!(Source::Correction as i64 == code!(CORRECTION));
};
