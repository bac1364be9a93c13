//! Tests of the library, of the real binary, and of the binary beside real servers.

mod backup;
mod commands;
mod crashes;
mod doctor;
mod entrances;
mod faults;
mod http;
mod imap;
mod mail_server;
mod model;
mod monitoring;
mod nodes;
mod postfix;
mod reading;
mod service;
mod store;
mod support;
mod tokens;
mod watching;
mod wire;
