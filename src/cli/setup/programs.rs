//! Runs other programs, never through a shell, and says which are running.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Debian leaves these out of a user's `PATH`, and so also out of root's after a plain `su`.
const ADMIN_FOLDERS: [&str; 2] = ["/usr/local/sbin", "/usr/sbin"];

fn locate(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(ADMIN_FOLDERS.map(PathBuf::from));
    let folders = folders.filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}

pub(super) fn is_installed(program: &str) -> bool {
    locate(program).is_some()
}

/// What a program prints, without the last line end. If it fails, the error has its complaint.
pub(super) fn output(program: &str, arguments: &[&str]) -> Result<String> {
    let line = || format!("{program} {}", arguments.join(" "));
    let file = locate(program).with_context(|| format!("{program} is not installed"))?;
    let output = Command::new(file).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run `{}`", line()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed: {}", line(), complaint.trim());
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

/// The names of the running processes.
pub(super) fn running() -> HashSet<String> {
    let files = glob::glob("/proc/[0-9]*/comm").into_iter().flatten().flatten();
    files.filter_map(|file| Some(std::fs::read_to_string(file).ok()?.trim_end().into())).collect()
}
