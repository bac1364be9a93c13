//! Tests of the library, of the real binary, and of the binary beside real servers.

mod commands;
mod entrances;
mod http;
mod imap;
mod mail_server;
mod model;
mod postfix;
mod reading;
mod service;
mod support;
mod tokens;
mod watching;
mod wire;
