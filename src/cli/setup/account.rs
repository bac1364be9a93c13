//! Sets up one IMAP account: for root in the system's configuration, and for anyone else in their own.
//!
//! Nothing is kept until the server has accepted the login. The password goes into a file that only the
//! daemon's user can read, and never into the configuration or onto a command line.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;
use toml_edit::{Table, value};

use super::config_file::{ConfigFile, path_text};
use super::dialog::{Dialog, shell_word};
use super::files::{Change, cannot_write, draft};
use super::providers::{Login, Provider};
use super::systemd::{self, Service};
use super::{AccountArgs, test_message};
use crate::cli::config::{Paths, SYSTEM_CONFIG, own_config, own_config_folder, own_state};
use crate::mailbox::{Checkup, Settings};

/// Beside a system service, a user's daemon takes a port from this one on. Each user starts at another.
const FIRST_USER_PORT: u16 = 11400;
const USER_PORTS: u16 = 1000;

pub(super) fn set_up(
    address: &str,
    args: &AccountArgs,
    paths: &Paths,
    dialog: &Dialog,
) -> Result<ExitCode> {
    let address = address.trim();
    ensure!(
        !address.is_empty() && !address.contains(char::is_control),
        "{address:?} is not an address or a login name"
    );
    let is_root = rustix::process::geteuid().is_root();
    let paths = match paths.names_config() || is_root {
        true => paths.clone(),
        false => paths
            .with_config(own_config().context("cannot find your home; name a file with --config")?),
    };
    let mut file = ConfigFile::open(paths.config_file())?;
    let packaged = Service::packaged(&file.path);
    if let Some(state) = paths.state() {
        file.set_state(state)?;
    }
    if file.is_new && file.path != Path::new(SYSTEM_CONFIG) {
        keep_apart(&mut file, &paths)?;
    }
    let (watch, is_new) = find_or_add(&mut file, address, args, dialog)?;
    let account = &watch.imap[0];
    dialog.say(&format!("The account is {} on {}.", account.user, account.host));
    let mut changes: Vec<_> = file.change()?.into_iter().collect();
    if dialog.is_dry_run {
        dialog.heading(&format!("Nothing was changed. {} would get:", file.path.display()));
        dialog.indented(&file.edits.join("\n"));
        return Ok(ExitCode::SUCCESS);
    }

    let password = authenticate(&watch, is_new, dialog)?;
    dialog.say("The server has accepted the login.");
    let service = match packaged {
        None => offer_user_service(&file.path, args, &mut changes, dialog)?,
        packaged => packaged,
    };
    let has_new_password = password.is_some();
    if let Some((password, path)) = password.zip(account.password_file.as_deref()) {
        keep_password(password, path, packaged)?;
        dialog
            .say(&format!("The password is in {}, which other users cannot read.", path.display()));
    }
    systemd::apply(&changes, service, has_new_password, dialog)?;
    changes.iter().for_each(|change| dialog.say(&format!("Wrote {}.", change.path.display())));
    advise(&file.path, service, dialog)?;
    test_message::finish(&paths, None, dialog)
}

/// Gives a new configuration a state and a port that are not the system service's.
fn keep_apart(file: &mut ConfigFile, paths: &Paths) -> Result<()> {
    if paths.state().is_none() {
        file.set_state(&own_state().context("cannot find your home; name a folder with --state")?)?;
    }
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let offset = (rustix::process::geteuid().as_raw() % u32::from(USER_PORTS)) as u16;
    let port = (FIRST_USER_PORT + offset..).take(USER_PORTS.into()).find(is_free);
    let port = port.context("cannot find a free port on 127.0.0.1; check that loopback is up")?;
    file.set("listen", "http", format!("127.0.0.1:{port}"))
}

/// Splits `HOST`, `HOST:PORT` or `[ADDRESS]:PORT`.
fn host_and_port(text: &str) -> Result<(&str, Option<u16>)> {
    let split =
        text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = split.map_or((text, None), |(host, port)| (host, Some(port)));
    let port = port.map(str::parse).transpose();
    let port =
        port.ok().with_context(|| format!("{text:?} is not a server like imap.example.org:993"))?;
    Ok((host.trim_matches(['[', ']']), port))
}

/// A name for the password's file that no account has, with no character that a path treats specially.
fn password_file(address: &str, file: &ConfigFile) -> Result<String> {
    let plain = address.replace(|c: char| !c.is_ascii_alphanumeric() && !"@.-".contains(c), "_");
    let accounts = file.config()?.watch.imap;
    let is_taken = |name: &String| {
        let path = Some(file.path.with_file_name(name));
        accounts.iter().any(|account| account.password_file == path)
    };
    let mut name = format!("{plain}.password");
    while is_taken(&name) {
        name.insert(0, '_');
    }
    Ok(name)
}

/// Returns settings that hold only this account, and whether it had to be added.
fn find_or_add(
    file: &mut ConfigFile,
    address: &str,
    args: &AccountArgs,
    dialog: &Dialog,
) -> Result<(Settings, bool)> {
    let only_it = |file: &ConfigFile| {
        let mut imap = file.config()?.watch.imap;
        imap.retain(|account| account.user.eq_ignore_ascii_case(address));
        anyhow::Ok(Settings { imap, ..Settings::default() })
    };
    let known = only_it(file)?;
    if let Some(account) = known.imap.first() {
        let named = args.host.as_deref().map(host_and_port).transpose()?;
        let ca_file = args.ca_file.as_deref().map(std::path::absolute).transpose()?;
        ensure!(
            named.is_none_or(
                |(host, port)| host == account.host && (port.is_none() || port == account.port)
            ) && (ca_file.is_none() || ca_file == account.ca_file)
                && (args.token_command.is_none() || args.token_command == account.token_command),
            "{} already has {address}, with other settings; change them in that file",
            file.path.display()
        );
        return Ok((known, false));
    }
    let server = match args.host.as_deref().or(Provider::of_address(address).map(|it| it.host)) {
        Some(server) => server.to_owned(),
        None => dialog.ask("Its IMAP server, such as imap.example.org")?.with_context(|| {
            format!("the IMAP server of {address} is not known; name it with --host")
        })?,
    };
    let (host, port) = host_and_port(&server)?;
    let mut table = Table::from_iter([("host", host), ("user", address)]);
    if let Some(port) = port {
        table["port"] = value(i64::from(port));
    }
    match (&args.token_command, Provider::of_host(host)) {
        (Some(command), _) => table["token_command"] = value(command),
        (None, Some(provider)) if provider.login == Login::OAuth => {
            bail!(provider.advice().unwrap_or_default())
        }
        (None, _) => table["password_file"] = value(password_file(address, file)?),
    }
    if let Some(certificate) = &args.ca_file {
        table["ca_file"] = value(path_text(certificate)?);
    }
    file.add_account(&table)?;
    let added = only_it(file)?;
    added.imap[0].check()?;
    Ok((added, true))
}

fn log_in(watch: &Settings) -> Result<()> {
    let Checkup { faults, .. } = tokio::runtime::Runtime::new()?.block_on(Checkup::of(watch, true));
    faults.into_iter().next().map_or(Ok(()), |fault| bail!(fault))
}

/// Logs in once with what is stored, and once with a new password if that fails. More tries could get the
/// account locked. Returns the draft of a new password's file.
fn authenticate(watch: &Settings, is_new: bool, dialog: &Dialog) -> Result<Option<NamedTempFile>> {
    let account = &watch.imap[0];
    // Only the service is given its credentials, and `doctor` asks it.
    if account.password_credential.is_some() {
        return Ok(None);
    }
    let Some(path) = &account.password_file else { return log_in(watch).map(|()| None) };
    if !is_new {
        match log_in(watch) {
            Ok(()) => return Ok(None),
            Err(cause) => dialog.say(&format!("{cause:#}")),
        }
    }
    if let Some(advice) = Provider::of_host(&account.host).and_then(Provider::advice) {
        dialog.say(&format!("{advice}."));
    }
    let password = dialog.password(&format!("Password for {}", account.user))? + "\n";
    let file = draft(path, password.as_bytes()).map_err(|cause| cannot_write(path, &cause))?;
    let mut with_draft = watch.clone();
    with_draft.imap[0].password_file = Some(file.path().into());
    log_in(&with_draft).context("nothing was saved")?;
    Ok(Some(file))
}

fn keep_password(draft: NamedTempFile, path: &Path, packaged: Option<Service>) -> Result<()> {
    let user = packaged.map(|service| service.property("User")).transpose()?;
    let owner = user.and_then(|name| uzers::get_user_by_name(&name)).map(|user| user.uid());
    let keep = || {
        std::os::unix::fs::fchown(draft.as_file(), owner, None)?;
        std::io::Result::Ok(draft.persist(path)?)
    };
    keep().map(drop).map_err(|cause| cannot_write(path, &cause))
}

/// A unit that exists is the user's to edit, and is left as it is.
fn offer_user_service(
    config: &Path,
    args: &AccountArgs,
    changes: &mut Vec<Change>,
    dialog: &Dialog,
) -> Result<Option<Service>> {
    let unit: Option<PathBuf> =
        own_config_folder().map(|it| it.join("systemd/user/mailweir.service"));
    let Some(unit) = unit.filter(|_| Service::User.property("LoadState").is_ok()) else {
        ensure!(
            !args.user_service,
            "cannot reach your systemd, so nothing was saved; log in directly and not through su or sudo, or leave out --user-service"
        );
        return Ok(None);
    };
    if unit.exists() {
        let is_ours = Service::User.property("ExecStart")?.contains(&path_text(config)?);
        ensure!(
            is_ours || !args.user_service,
            "{} runs another configuration, so nothing was saved; remove it, or leave out --user-service",
            unit.display()
        );
        return Ok(is_ours.then_some(Service::User));
    }
    let question = "Run mailweir in the background, as a systemd service of yours?";
    if !args.user_service && !(dialog.has_terminal && dialog.confirm(question, true)?) {
        return Ok(None);
    }
    changes.extend(systemd::user_unit(&unit, config)?);
    Ok(Some(Service::User))
}

fn advise(config: &Path, service: Option<Service>, dialog: &Dialog) -> Result<()> {
    match service {
        Some(Service::System) => {}
        Some(Service::User) => dialog.heading(
            "The service runs while you are logged in. To keep it running after that: loginctl enable-linger",
        ),
        None => dialog.heading(&format!(
            "Start the daemon with: mailweir run --config {}",
            shell_word(&path_text(config)?)
        )),
    }
    dialog.heading("To see a spam filed, send the account a message with this line, once the first scan has ended:");
    dialog.indented(test_message::GTUBE);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_have_a_port() {
        for (text, split) in [
            ("imap.example.org", ("imap.example.org", None)),
            ("imap.example.org:143", ("imap.example.org", Some(143))),
            ("2001:db8::1", ("2001:db8::1", None)),
            ("[::1]:1993", ("::1", Some(1993))),
        ] {
            assert_eq!(host_and_port(text).unwrap(), split);
        }
        assert!(host_and_port("imaps://imap.example.org").is_err());
    }

    #[test]
    fn each_password_gets_its_own_file_beside_the_configuration() {
        let mut file = ConfigFile::open(Path::new("/no/such/mailweir.toml")).unwrap();
        let name = password_file("~/../a b@example.org", &file).unwrap();
        assert_eq!(name, "__.._a_b@example.org.password");
        let keys = [("host", "h.example"), ("user", "u"), ("password_file", &name)];
        file.add_account(&Table::from_iter(keys)).unwrap();
        assert_ne!(password_file("~/../a+b@example.org", &file).unwrap(), name);
    }
}
