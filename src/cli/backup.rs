//! `backup` and `restore`. Both go straight to the store, and not through the daemon.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::HumanBytes;
use tracing::info;

use super::config::Config;
use super::lock::lock_unless;
use super::peer::connect_as_service_user;
use super::progress;
use crate::store::{Counter, Database, LEASE_SECONDS, Store, is_backup};

#[derive(clap::Args)]
pub(super) struct BackupArgs {
    /// The file to write. It holds the text of mail, and only you can read it
    file: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct RestoreArgs {
    /// A backup, or the store.sqlite of a state folder
    file: PathBuf,
    /// Discard what the store holds now
    #[arg(long)]
    replace: bool,
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(progress::interruptible(work))
}

/// How many lessons a store has, and how many nodes are using it.
async fn count_lessons_and_nodes(store: Store) -> Result<(u64, u64)> {
    store.reach().await?;
    let counts = (
        store.count_lessons().await?.as_flattened().iter().sum(),
        store.mailbox_list().count_nodes().await?,
    );
    store.close().await;
    Ok(counts)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub(super) fn backup(BackupArgs { file }: &BackupArgs, config: &Config) -> Result<()> {
    let (state, name) = (config.state(), file.display());
    let exists = state.exists().with_context(|| {
        format!(
            "cannot read the state folder {}; run this as root or as its owner",
            state.path().display()
        )
    })?;
    ensure!(
        exists,
        "there is no store in {} yet; name another folder with --state",
        state.path().display()
    );
    ensure!(
        !is_same_file(file, &state.store_file()),
        "{name} is the store itself; name another file"
    );
    let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
    // SQLite's journal goes with the folder.
    let scratch = tempfile::Builder::new().prefix(".mailweir-").tempdir_in(&folder);
    let scratch = scratch.map_err(|cause| anyhow!("cannot write {name}: {}", cause.kind()))?;
    let draft = tempfile::NamedTempFile::new_in(&scratch)?.into_temp_path();
    connect_as_service_user(config)?;
    let bar = progress::counter("rows copied");
    block_on(async {
        let is_empty = file.metadata().map_or(true, |found| found.is_file() && found.len() == 0);
        ensure!(
            is_empty || is_backup(file).await,
            "{name} exists and is not a backup; name another file"
        );
        // Until it has been moved to PostgreSQL, the file is the store.
        let own = Some(state.store_file()).filter(|own| own.exists()).map(Database::File);
        own.unwrap_or_else(|| state.database(&config.store))
            .back_up(&draft, |rows| bar.inc(rows))
            .await
    })?;
    bar.finish_and_clear();
    let written = std::fs::File::open(&draft)?;
    written.sync_all()?;
    draft.persist(file).with_context(|| format!("cannot write {name}"))?;
    std::fs::File::open(folder)?.sync_all()?;
    Ok(writeln!(stdout(), "wrote {name}, {}", HumanBytes(written.metadata()?.len()))?)
}

pub(super) fn restore(RestoreArgs { file, replace }: &RestoreArgs, config: &Config) -> Result<()> {
    let (state, name) = (config.state(), file.display());
    let database = state.database(&config.store);
    rustix::fs::access(file, rustix::fs::Access::READ_OK)
        .map_err(std::io::Error::from)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        database.is_shared() || !is_same_file(file, &state.store_file()),
        "{name} is the store itself"
    );
    let Some(_lock) = lock_unless(&state, || Ok(state.daemon()?.is_some()))? else {
        bail!(
            "the daemon is running on {}; stop it first, and its sockets too: systemctl stop 'mailweir*'",
            state.path().display()
        )
    };
    connect_as_service_user(config)?;
    let bar = progress::counter("rows copied");
    let lessons = block_on(async {
        ensure!(is_backup(file).await, "{name} is not a backup of mailweir's, or it is damaged");
        // A damaged SQLite store cannot be asked, and is what one most wants to replace.
        if database.is_shared() || (state.exists()? && !replace) {
            let (lessons, nodes) = count_lessons_and_nodes(Store::new(database.clone())?).await?;
            ensure!(
                nodes == 0,
                "{nodes} nodes are using {database}; stop them first (one that was killed counts for {LEASE_SECONDS} seconds)"
            );
            ensure!(
                lessons == 0 || *replace,
                "{database} has {lessons} lessons; add --replace to discard them"
            );
        }
        load(file, config, |rows| bar.inc(rows)).await
    })?;
    if database.is_shared() && state.store_file().exists() {
        state.retire_store()?;
    }
    bar.finish_and_clear();
    Ok(writeln!(stdout(), "restored {lessons} lessons into {database}")?)
}

/// Makes the store hold what a backup does, and returns how many lessons that is. The caller has locked the state.
async fn load(file: &Path, config: &Config, progress: impl Fn(u64)) -> Result<u64> {
    let state = config.state();
    let database = state.database(&config.store);
    // The backup itself is never changed, also if it has to be migrated.
    let draft = tempfile::TempPath::try_from_path(state.draft_store()?)?;
    Database::File(file.into()).back_up(&draft, drop).await?;
    let restored = Store::new(Database::File(draft.to_path_buf()))?;
    restored.reach().await?;
    // Other nodes have copies of what is being replaced, under numbers that will be given again.
    restored.set(Counter::Erasures, fastrand::i64(1 << 32..1 << 62)).await?;
    let (lessons, _) = count_lessons_and_nodes(restored).await?;
    if database.is_shared() {
        database.load(&draft, progress).await?;
    }
    state.remove_copies()?;
    if !database.is_shared() {
        state.replace_store(&draft)?;
    }
    state.remove_draft_journals()?;
    Ok(lessons)
}

/// Moves the state folder's SQLite store into PostgreSQL, if that has just been named.
/// The caller has locked the state, and must not go on after an error, or it would learn from nothing.
pub(super) async fn move_to_server(config: &Config) -> Result<()> {
    let state = config.state();
    let (server, file) = (state.database(&config.store), state.store_file());
    if !server.is_shared() || !file.exists() {
        return Ok(());
    }
    let name = file.display();
    let take = async {
        if count_lessons_and_nodes(Store::new(server)?).await? == (0, 0) {
            info!("moving {name} into PostgreSQL");
            return load(&file, config, drop).await.map(drop);
        }
        let (lessons, _) =
            count_lessons_and_nodes(Store::new(Database::File(file.clone()))?).await?;
        ensure!(
            lessons == 0,
            "that is in use already; to keep what it holds, delete the file and its {lessons} lessons, \
             and to keep those, run `mailweir restore --replace {name}`"
        );
        Ok(())
    };
    take.await.with_context(|| format!("cannot move {name} into PostgreSQL"))?;
    let retired = state.retire_store()?;
    info!("the store is in PostgreSQL; {} can be deleted", retired.display());
    Ok(())
}
