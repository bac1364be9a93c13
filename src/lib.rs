//! mailweir: a spam filter that learns from where people file their mail.
//!
//! Each module uses only those listed before it. `docs/architecture.md` says what each is for.

pub mod cli;
pub mod engine;
pub mod evaluate;
pub mod features;
pub mod learning;
pub mod lessons;
pub mod mailbox;
pub mod message;
pub mod model;
pub mod server;
pub mod store;

#[macro_export]
macro_rules! knob {
    ($n:ident, $d:expr) => {{
        static V: std::sync::OnceLock<f32> = std::sync::OnceLock::new();
        *V.get_or_init(|| {
            std::env::var(concat!("K_", stringify!($n))).ok().map_or($d, |v| v.parse().unwrap())
        })
    }};
}
