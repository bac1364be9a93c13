//! Writes the drop-in for the packaged service and the unit for a user's own, and starts them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::config_file::path_text;
use super::dialog::Dialog;
use super::files::Change;
use super::programs::output;
use crate::cli::config::SYSTEM_CONFIG;

const DROP_INS: &str = "/etc/systemd/system/mailweir.service.d";
/// It sorts before the `override.conf` of `systemctl edit`, which therefore wins.
const OUR_DROP_IN: &str = "50-setup.conf";
const HEAD: &str = "# Written by `mailweir setup`, which replaces it. For your own lines, use `systemctl edit mailweir`.\n";
const UNIT: &str = include_str!("../../../systemd/mailweir.service");
const USER_UNIT: &str = include_str!("../../../systemd/user/mailweir.service");
const ONE_OWNER: &str = include_str!("../../../systemd/drop-ins/vmail.conf");
const MANY_OWNERS: &str = include_str!("../../../systemd/drop-ins/homes.conf");
const TRIAL: &str = "\
# A trial: it learns and logs, but changes no mail. End it with `mailweir setup --no-trial`.
[Service]
ExecStart=
ExecStart=/usr/bin/mailweir run --dry-run
";
pub(super) const MILTER_SOCKET: &str = "mailweir-milter.socket";

/// Which systemd runs the daemon.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    System,
    User,
}

/// What the service may do with mail.
pub(super) enum Access {
    /// There is no Maildir, or one of the admin's drop-ins says it.
    Unchanged,
    AsOwner(String),
    ByCapabilities,
}

/// A path as one word of a unit's line (systemd.syntax(7)).
fn word(path: &Path) -> Result<String> {
    let text = path_text(path)?;
    ensure!(
        !text.contains(|c: char| c.is_control() || "\"'\\$".contains(c)),
        "cannot name {text:?} in a systemd unit; use a path without quotes, backslashes and dollar signs"
    );
    Ok(text.replace('%', "%%"))
}

/// The folders that the packaged unit may write in.
fn writable() -> impl Iterator<Item = &'static str> {
    let lists = UNIT.lines().filter_map(|line| line.strip_prefix("ReadWritePaths="));
    lists.flat_map(str::split_whitespace).map(|folder| folder.trim_start_matches('-'))
}

fn drop_in_text(access: &Access, bases: &BTreeSet<PathBuf>, is_trial: bool) -> Result<String> {
    let mut parts = vec![HEAD.to_owned()];
    parts.extend(match access {
        Access::Unchanged => None,
        Access::AsOwner(name) => Some(ONE_OWNER.replace("User=vmail", &format!("User={name}"))),
        Access::ByCapabilities => Some(MANY_OWNERS.into()),
    });
    for base in bases.iter().filter(|base| !writable().any(|folder| base.starts_with(folder))) {
        // The unit hides /root and has its own /tmp, so there a folder must be mounted to be seen.
        let is_hidden = ["/root", "/tmp", "/var/tmp"].iter().any(|it| base.starts_with(it));
        let key = if is_hidden { "BindPaths" } else { "ReadWritePaths" };
        parts.push(format!("[Service]\n{key}=\"-{}\"\n", word(base)?));
    }
    parts.extend(is_trial.then(|| TRIAL.into()));
    Ok(parts.join("\n"))
}

/// The drop-ins of the packaged service, as they are now.
pub(super) struct DropIns {
    ours: Option<String>,
    others: String,
}

impl DropIns {
    pub fn read() -> Self {
        let mut found = Self { ours: None, others: String::new() };
        for path in glob::glob(&format!("{DROP_INS}/*.conf")).into_iter().flatten().flatten() {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            match path.ends_with(OUR_DROP_IN) {
                true => found.ours = Some(text),
                false => found.others += &(text + "\n"),
            }
        }
        found
    }

    /// Whether one of the admin's own sets any of these.
    pub fn admin_sets(&self, keys: &[&str]) -> bool {
        let mut set = self.others.lines().filter_map(|line| line.split_once('='));
        set.any(|(key, _)| keys.contains(&key.trim()))
    }

    /// There is no answer before the first set-up.
    pub fn is_trial(&self) -> Option<bool> {
        self.ours.as_ref().map(|text| text.contains("run --dry-run"))
    }

    pub fn change(
        access: &Access,
        bases: &BTreeSet<PathBuf>,
        is_trial: bool,
    ) -> Result<Option<Change>> {
        Change::of(&Path::new(DROP_INS).join(OUR_DROP_IN), drop_in_text(access, bases, is_trial)?)
    }
}

fn user_unit_text(program: &Path, config: &Path) -> Result<String> {
    let command = format!("\"{}\" --config \"{}\" run", word(program)?, word(config)?);
    Ok(USER_UNIT.replace("/usr/bin/mailweir run", &command))
}

/// The unit that runs this program for this user.
pub(super) fn user_unit(file: &Path, config: &Path) -> Result<Option<Change>> {
    Change::of(file, user_unit_text(&std::env::current_exe()?, config)?)
}

impl Service {
    /// The packaged service, if systemd runs it with this configuration file.
    pub fn packaged(config: &Path) -> Option<Self> {
        let is_loaded = || Self::System.property("LoadState").is_ok_and(|state| state == "loaded");
        (config == Path::new(SYSTEM_CONFIG) && is_loaded()).then_some(Self::System)
    }

    pub fn systemctl(self, arguments: &[&str]) -> Result<String> {
        let scope = if self == Self::User { "--user" } else { "--system" };
        output("systemctl", &[&[scope], arguments].concat())
    }

    pub fn property(self, name: &str) -> Result<String> {
        self.systemctl(&["show", "--value", "--property", name, "mailweir.service"])
    }

    pub fn enable(self, unit: &str) -> Result<()> {
        self.systemctl(&["is-enabled", unit])
            .or_else(|_| self.systemctl(&["enable", unit]))
            .map(drop)
    }

    fn restart(self) -> Result<()> {
        self.systemctl(&["daemon-reload"])?;
        self.systemctl(&["restart", "mailweir.service"]).map(drop)
    }
}

/// Makes the changes, and has the service run with them, now and after a reboot. If it does not start,
/// the files are put back. `must_restart` says that something has changed beside them.
pub(super) fn apply(
    changes: &[Change],
    service: Option<Service>,
    must_restart: bool,
    dialog: &Dialog,
) -> Result<()> {
    let mut made = Vec::new();
    let mut attempt = || {
        for change in changes {
            change.make()?;
            made.push(change);
        }
        let Some(service) = service else { return Ok(()) };
        if must_restart || !changes.is_empty() || service.property("ActiveState")? != "active" {
            dialog.say("Starting the service.");
            service.restart()?;
        }
        service.enable("mailweir.service")
    };
    let Err(cause) = attempt() else { return Ok(()) };
    made.iter().try_for_each(|change| change.undo())?;
    if let Some(service) = service.filter(|_| !made.is_empty()) {
        // A user's new unit is gone again, and must not go on trying.
        let _ = service
            .restart()
            .or_else(|_| service.systemctl(&["stop", "mailweir.service"]).map(drop));
    }
    Err(cause.context("cannot finish the set-up, so the files are as they were"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drop_in_opens_only_the_folders_that_the_unit_does_not() {
        let bases = ["/home", "/var/vmail/a", "/var/vmail2", "/data/100% mail", "/root/Maildir"];
        let access = Access::AsOwner("virtual".into());
        let text = drop_in_text(&access, &bases.map(PathBuf::from).into(), false).unwrap();
        let set: Vec<_> =
            text.lines().filter(|it| it.contains("Paths=") || it.contains("User=")).collect();
        assert_eq!(
            set,
            [
                "User=virtual",
                "ReadWritePaths=\"-/data/100%% mail\"",
                "BindPaths=\"-/root/Maildir\"",
                "ReadWritePaths=\"-/var/vmail2\""
            ]
        );
    }

    #[test]
    fn a_path_cannot_add_to_a_unit() {
        for path in ["/a\nUser=root", "/a\" \"/etc", "/a\\", "/$HOME"] {
            assert!(user_unit_text(Path::new("/bin/m"), Path::new(path)).is_err());
        }
        let text = user_unit_text(Path::new("/my bin/m"), Path::new("/%h.toml")).unwrap();
        assert!(text.contains("\nExecStart=\"/my bin/m\" --config \"/%%h.toml\" run\n"));
    }

    #[test]
    fn a_trial_runs_the_units_own_command() {
        let command = TRIAL.lines().last().unwrap().strip_suffix(" --dry-run").unwrap();
        assert!(UNIT.lines().any(|line| line == command));
    }
}
