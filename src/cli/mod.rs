//! The commands, the configuration, and start-up.

mod admin;
mod backup;
mod check;
mod commands;
mod config;
mod corpus;
mod corpus_index;
mod daemon;
mod demo;
mod doctor;
mod eval;
mod eval_args;
mod eval_classes;
mod filter;
mod inputs;
mod learn;
mod lock;
mod log;
mod log_queue;
mod mail_file;
mod peer;
mod progress;
#[cfg(test)]
mod reference;
mod report;
mod search;
mod session;
mod setup;
mod tagging;
mod tune;

pub use commands::main;
