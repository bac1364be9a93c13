//! Tests of the library, of the real binary, and of the binary beside real servers.

mod backup;
mod browser;
mod classes;
mod commands;
mod console;
mod console_elsewhere;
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
mod search;
mod service;
mod sorting;
mod store;
mod support;
mod tokens;
mod watching;
mod wire;
