//! Tests of the library, of the real binary, and of the binary beside real servers.

mod commands;
mod http;
mod mail_server;
mod model;
mod reading;
mod service;
mod support;
mod tokens;
mod watching;
