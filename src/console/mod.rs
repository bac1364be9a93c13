//! The review console: server-rendered pages on the HTTP port, behind the password.
//!
//! Mail is only ever shown as text, and a page loads nothing but its style and its keys from here.
//! `guard` stands before every route. `docs/console.md` is the manual.

mod deciding;
mod decision;
mod guard;
mod message;
mod page;
mod pages;
mod routes;
mod search;
mod sessions;
mod show;
mod sign_in;
mod state;

pub use routes::routes;
