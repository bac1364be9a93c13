//! Sets up a mail server: decides on the settings, shows them, applies them and tests the result.
//!
//! Postfix is changed last, and only once the daemon runs as it was asked to.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::config_file::{ConfigFile, list, path_text};
use super::dialog::{Dialog, shell_word};
use super::files::Change;
use super::machine::Machine;
use super::postfix::{Postfix, UNIT_SOCKET};
use super::systemd::{self, Access, DropIns, MILTER_SOCKET, Service};
use super::{ServerArgs, exim, test_message};
use crate::cli::config::{Config, Paths, resolve};
use crate::server::Address;

/// The milter's address where the packaged socket cannot serve. The manual's 11332 is also Rspamd's.
const MILTER_PORT: &str = "127.0.0.1:11382";
const MANUAL: &str = "/usr/share/doc/mailweir/docs/mail-servers.md";

struct Plan {
    file: ConfigFile,
    service: Option<Service>,
    drop_in: Option<Change>,
    is_trial: bool,
    /// The milter's address as Postfix writes it.
    milter: Option<String>,
    /// What main.cf lacks, and whether we may add that.
    postfix_lines: Vec<String>,
    edits_postfix: bool,
}

pub(super) fn set_up(args: &ServerArgs, paths: &Paths, dialog: &Dialog) -> Result<ExitCode> {
    ensure!(
        rustix::process::geteuid().is_root() || paths.names_config() || dialog.is_dry_run,
        "only root can set up this machine; use sudo, or for an account of your own, --imap ADDRESS"
    );
    let file = ConfigFile::open(paths.config_file())?;
    let named = args.maildir.iter().map(|pattern| path_text(&resolve(Path::new(""), pattern)));
    let named = named.collect::<Result<Vec<_>>>()?;
    let configured = file.config()?.watch.maildirs;
    let machine = Machine::survey(if named.is_empty() { &configured } else { &named });
    machine.show(dialog);
    dialog.say("");
    let recipient = args.test_to.as_deref();
    recipient.map(|name| test_message::recipient(name, &machine.domains)).transpose()?;

    let mut plan = Plan::new(file, &machine, args, paths, dialog)?;
    let changes: Vec<_> = plan.file.change()?.into_iter().chain(plan.drop_in.take()).collect();
    let has_changes = plan.show(&changes, dialog);
    if dialog.is_dry_run || (has_changes && !dialog.confirm("Make these changes?", true)?) {
        advise(&plan, &machine, dialog)?;
        dialog.heading("Nothing was changed.");
        return Ok(ExitCode::SUCCESS);
    }
    plan.apply(&changes, machine.postfix.as_ref(), paths, dialog)?;
    advise(&plan, &machine, dialog)?;

    let can_send = plan.service.is_some() && !plan.is_trial && !machine.mail.patterns.is_empty();
    let recipient = match &args.test_to {
        None if can_send => dialog.ask("Send a test spam to which local user? (Enter for none)")?,
        named => named.clone(),
    };
    let recipient = recipient.map(|name| test_message::recipient(&name, &machine.domains));
    test_message::finish(paths, recipient.transpose()?, dialog)
}

impl Plan {
    fn new(
        mut file: ConfigFile,
        machine: &Machine,
        args: &ServerArgs,
        paths: &Paths,
        dialog: &Dialog,
    ) -> Result<Self> {
        let (config, service) = (file.config()?, Service::packaged(&file.path));
        if let Some(state) = paths.state().filter(|state| config.state.as_deref() != Some(state)) {
            file.set_state(state)?;
        }
        if config.site.domains.is_empty() && !machine.domains.is_empty() {
            file.set("site", "domains", list(&machine.domains))?;
        }
        if config.watch.maildirs != machine.mail.patterns {
            file.set("watch", "maildirs", list(&machine.mail.patterns))?;
        }
        crate::mailbox::Watcher::check(&file.config()?.watch)?;
        let question =
            "Verify senders by SPF, DKIM and DMARC? That makes DNS lookups for each message.";
        if config.dns.resolver.is_none() && (args.dns || dialog.confirm(question, false)?) {
            file.set("dns", "resolver", machine.resolver.map_or("system", |_| "127.0.0.1:53"))?;
        }

        let (mut is_trial, mut drop_in) = (false, None);
        if let Some(service) = service {
            let drop_ins = DropIns::read();
            is_trial = choose_trial(&drop_ins, &config, machine, args, dialog)?;
            let access = choose_access(&drop_ins, &config, machine, &service.property("User")?);
            drop_in = DropIns::change(&access, &machine.mail.bases(), is_trial)?;
        }
        ensure!(
            is_trial || !args.trial,
            "--trial needs the packaged service; without it, start the daemon with `mailweir run --dry-run`"
        );
        // In a trial the two filters are compared, so one must not borrow the other's verdicts.
        if let Some(filter) = machine.other_filter
            && !is_trial
            && config.trust.earlier_filter.is_none()
        {
            file.set("trust", "earlier_filter", filter.key)?;
        }

        let (mut milter, mut postfix_lines) = (None, Vec::new());
        // With `smtp`, Postfix already has mailweir as a content filter.
        if let Some(postfix) = machine.postfix.as_ref().filter(|_| config.listen.smtp.is_none()) {
            let address = choose_milter(&mut file, postfix, service)?;
            if !postfix.has_milter(&address) {
                postfix_lines = postfix.lines_for(&address)?;
            }
            milter = Some(address);
        }
        ensure!(
            machine.postfix.is_some() || !args.edit_postfix,
            "cannot edit Postfix's configuration: Postfix was not found; leave out --edit-postfix"
        );
        let question = "Add mailweir to Postfix's milters, so that it scores mail on arrival?";
        let edits_postfix =
            !postfix_lines.is_empty() && (args.edit_postfix || dialog.confirm(question, false)?);
        Ok(Self { file, service, drop_in, is_trial, milter, postfix_lines, edits_postfix })
    }

    /// Returns whether there is anything to change.
    fn show(&self, changes: &[Change], dialog: &Dialog) -> bool {
        let has_changes = !changes.is_empty() || self.edits_postfix;
        dialog.say(if has_changes { "Changes" } else { "The configuration needs no change." });
        for Change { path, text, .. } in changes {
            dialog.say(&format!("  {}", path.display()));
            if *path == self.file.path {
                dialog.indented(&self.file.edits.join("\n"));
            } else {
                let lines =
                    text.lines().filter(|line| !line.starts_with('#') && line.contains('='));
                lines.for_each(|line| dialog.indented(line));
            }
        }
        if self.edits_postfix {
            dialog.say("  Postfix's main.cf");
            dialog.indented(&self.postfix_lines.join("\n"));
        }
        has_changes
    }

    fn apply(
        &mut self,
        changes: &[Change],
        postfix: Option<&Postfix>,
        paths: &Paths,
        dialog: &Dialog,
    ) -> Result<()> {
        let mut has_new_socket = false;
        if let Some(service) = self.service.filter(|_| self.milter.as_deref() == Some(UNIT_SOCKET))
        {
            has_new_socket = service.systemctl(&["is-active", MILTER_SOCKET]).is_err();
            service.enable(MILTER_SOCKET)?;
        }
        systemd::apply(changes, self.service, has_new_socket, dialog)?;
        if self.service.is_some() && self.is_trial {
            ensure!(
                test_message::status(&Config::load(paths)?)?.dry_run,
                "the service is not in a trial, since another drop-in sets ExecStart; add --dry-run there with `systemctl edit mailweir`"
            );
        }
        if let Some(postfix) = postfix.filter(|_| self.edits_postfix) {
            let backup = postfix.edit(&std::mem::take(&mut self.postfix_lines))?;
            dialog.say(&format!("Postfix now uses mailweir. Its old main.cf is in {backup}."));
        }
        Ok(())
    }
}

fn choose_trial(
    drop_ins: &DropIns,
    config: &Config,
    machine: &Machine,
    args: &ServerArgs,
    dialog: &Dialog,
) -> Result<bool> {
    if args.trial || args.no_trial {
        ensure!(
            args.no_trial || config.store.url.is_none(),
            "a trial cannot use a PostgreSQL store, since it would take mailboxes from the other nodes; leave out --trial"
        );
        return Ok(args.trial);
    }
    // A site that mailweir already filters must not lose that.
    let is_in_use = *config != Config::default()
        || machine.postfix.as_ref().is_some_and(|postfix| postfix.has_milter(UNIT_SOCKET));
    match (drop_ins.is_trial(), machine.other_filter) {
        (Some(true), _) => {
            Ok(!dialog.confirm("End the trial, and let mailweir file spam?", false)?)
        }
        (None, Some(filter)) if !is_in_use => dialog.confirm(
            &format!(
                "Start with a trial beside {}, in which mailweir changes no mail?",
                filter.name
            ),
            true,
        ),
        _ => Ok(false),
    }
}

/// `user` is whom the service runs as now.
fn choose_access(drop_ins: &DropIns, config: &Config, machine: &Machine, user: &str) -> Access {
    if machine.mail.patterns.is_empty() || drop_ins.admin_sets(&["User", "CapabilityBoundingSet"]) {
        return Access::Unchanged;
    }
    // Another user might not be able to read these secrets, or to log in to the database.
    let is_tied_to_user = config.store.url.is_some()
        || config.state.is_some()
        || !config.watch.imap.is_empty()
        || config.dns.lists.iter().any(|list| list.key_file.is_some());
    match machine.mail.sole_owner() {
        Some(owner) if owner == user || !is_tied_to_user => Access::AsOwner(owner),
        _ => Access::ByCapabilities,
    }
}

fn choose_milter(
    file: &mut ConfigFile,
    postfix: &Postfix,
    service: Option<Service>,
) -> Result<String> {
    let has_socket = service.is_some() && postfix.has_usual_queue;
    Ok(match file.config()?.listen.milter.map(|address| address.reached_locally()) {
        _ if has_socket && postfix.has_milter(UNIT_SOCKET) => UNIT_SOCKET.into(),
        Some(Address::Unix(path)) => format!("unix:{}", path.display()),
        Some(tcp) => format!("inet:{tcp}"),
        None if has_socket => UNIT_SOCKET.into(),
        None => {
            file.set("listen", "milter", MILTER_PORT)?;
            format!("inet:{MILTER_PORT}")
        }
    })
}

/// Says what is left for the admin to do.
fn advise(plan: &Plan, machine: &Machine, dialog: &Dialog) -> Result<()> {
    let config = plan.file.config()?;
    if !plan.postfix_lines.is_empty() && !plan.edits_postfix {
        dialog.heading(
            "To have Postfix score mail on arrival, run setup with --edit-postfix, or these:",
        );
        plan.postfix_lines
            .iter()
            .for_each(|it| dialog.indented(&format!("postconf {}", shell_word(it))));
        dialog.indented("postfix reload");
    }
    let address = exim::spamd_address(&config.listen.http);
    if let Some(exim) = &machine.exim
        && exim.scanner != address
        && config.listen.spamd.is_none()
    {
        let need = if exim.can_scan { "" } else { "install exim4-daemon-heavy, and " };
        dialog.heading(&format!(
            "To have Exim score mail on arrival, {need}put this in its main section:"
        ));
        dialog.indented(&format!("spamd_address = {address}"));
        dialog.say("and this in its ACL for DATA:");
        dialog.indented(exim::ACL);
        if let Some(filter) = machine.other_filter {
            dialog.say(&format!("If Exim asks {} now, these lines replace it.", filter.name));
        }
    }
    match &machine.dovecot {
        _ if !machine.mail.patterns.is_empty() => {}
        Some(dovecot) if dovecot.has_inbox_apart => dialog.heading(&format!(
            "Dovecot keeps the Inbox apart from the other folders (`mail_inbox_path`, or `INBOX=`), so they cannot be watched.\n\
             Keep all in one Maildir and run setup again, or follow \"Dovecot without watching\" in {MANUAL}."
        )),
        Some(dovecot) if dovecot.is_opaque() => dialog.heading(&format!(
            "Only Dovecot can read this mail, so Sieve has to file the spam and report people's corrections.\n\
             Follow \"Dovecot without watching\" in {MANUAL}, with the files for {}.",
            dovecot.series()
        )),
        _ => dialog.heading(
            "No Maildir was found, so mailweir will file no spam and see no corrections. An mbox cannot be watched.\n\
             If you have Maildirs, name them: mailweir setup --maildir '/data/mail/*/Maildir'",
        ),
    }
    if config.dns.resolver.is_none() {
        dialog.heading("Nothing is looked up in DNS. To verify senders, run setup with --dns.");
    }
    if plan.is_trial {
        dialog.heading("This is a trial: mailweir learns and logs, but changes no mail. `mailweir report` says how it does.\nTo end the trial, run setup with --no-trial.");
    }
    if plan.service.is_none() {
        let file = shell_word(&path_text(&plan.file.path)?);
        dialog.heading(&format!(
            "No service reads this file. Start the daemon with: mailweir run --config {file}"
        ));
    }
    Ok(())
}
