//! mailweir: a spam filter that learns from where people file their mail.
//!
//! Its interfaces are its commands, its configuration and the protocols that it serves. The library
//! offers only [`main`]. `docs/architecture.md` says what each module is for, and which others it may use.

mod admin;
mod cli;
mod console;
mod dns;
mod engine;
mod evaluate;
mod lessons;
mod mailbox;
mod scorecard;
mod server;
mod store;
mod text_file;

use mailweir_entities as entities;
use mailweir_features as features;
use mailweir_learning as learning;
use mailweir_message as message;
use mailweir_model as model;
use mailweir_search as search;

pub use cli::main;

/// What this crate's own tests, benchmarks and fuzz target use. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub mod entities {
        pub use crate::entities::{Kind, NAMES, TaggerKind, Tally, find, labelled};
    }
    pub mod evaluate {
        pub use crate::evaluate::{Filter, Measures, Outcome, Protocol, Sample, invented, key};
    }
    pub mod features {
        pub use crate::features::{Envelope, Field, Key, Login, ParsedMessage, Settings, Sign};
    }
    pub mod learning {
        pub use crate::learning::kernel;
    }
    pub mod lessons {
        pub use crate::lessons::*;
    }
    pub mod message {
        pub use crate::message::{Digest, Flaw, Message, Oddity, file, limits, verdict_headers};
    }
    pub mod model {
        pub use crate::model::{
            Candidate, Class, Comparison, Examples, Lesson, Marks, Model, OnlineModel, Owner,
            Score, Settings, Tuning,
        };
    }
    pub mod search {
        pub use crate::search::{Entry, Found, Highlighter, Hit, Id, Index, KERNEL, Query, Value};
    }
    pub mod server {
        pub use crate::server::wire;
    }
    pub mod store {
        pub use crate::store::*;
    }
}
