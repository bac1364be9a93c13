//! Loads labelled mail for `eval`: from an index, from folders of ham and spam, or from a Maildir.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};

use super::config::{Config, read_text};
use super::inputs::Inputs;
use crate::evaluate::Sample;
use crate::features::Envelope;
use crate::lessons::Time;
use crate::mailbox::labelled_files;
use crate::model::Class;

/// The files that an index lists, in its order: lines of `spam PATH` or `ham PATH`.
fn read_index(index: &Path) -> Result<Vec<(PathBuf, Class)>> {
    let text =
        read_text(index).with_context(|| format!("cannot read the index {}", index.display()))?;
    let entry = |(number, line): (usize, &str)| {
        let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
        let (label, path) = line.split_once(is_gap).unwrap_or((line, ""));
        let path = path.trim_matches(is_gap).trim_matches('"');
        let class = Class::BOTH
            .into_iter()
            .find(|class| label.trim_matches('"').eq_ignore_ascii_case(class.name()));
        let Some(class) = class.filter(|_| !path.is_empty()) else {
            bail!(
                "{}, line {number}: expected `spam PATH` or `ham PATH`, found {:?}",
                index.display(),
                &line[..line.floor_char_boundary(60)]
            );
        };
        let beside = |path: &str| index.parent().unwrap_or(Path::new("")).join(path);
        let found = [beside(path), beside(&path.replace('\\', "/"))]
            .into_iter()
            .find(|path| path.is_file());
        Ok((
            found.with_context(|| {
                format!(
                    "{}, line {number}: there is no file {}",
                    index.display(),
                    beside(path).display()
                )
            })?,
            class,
        ))
    };
    let lines = (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }).map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

/// The samples, in order of arrival.
pub(super) fn load(
    source: Option<&Path>,
    folders: [&[PathBuf]; 2],
    config: &Config,
) -> Result<Vec<Sample>> {
    let mut files = match source {
        Some(maildir) if maildir.is_dir() => labelled_files(maildir, &config.watch.folders)?,
        Some(index) => read_index(index)?,
        None => Vec::new(),
    };
    for (class, paths) in
        Class::BOTH.into_iter().zip(folders).filter(|(_, paths)| !paths.is_empty())
    {
        files.extend(
            Inputs::list(paths, |role| class.may_lie_in(role))?
                .files
                .into_iter()
                .map(|path| (path, class)),
        );
    }
    let is_ordered = source.is_some_and(|source| !source.is_dir());
    let (bar, mut samples) = (super::learn::progress("reading", None), Vec::new());
    let sample = |number: usize, name: String, bytes: Vec<u8>| {
        let ((path, class), reading) =
            (&files[number], config.trust.read(&bytes, &Envelope::default()));
        let written = || {
            Some(path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs()
                as Time)
        };
        // Files that were copied have lost their times, so the newest `Received` is asked first.
        let arrived =
            if is_ordered { 0 } else { reading.message.date().or_else(written).unwrap_or(0) };
        (
            (arrived, (!is_ordered).then(|| reading.message.digest())),
            Sample::new(name, &reading, *class),
        )
    };
    Inputs::of(files.iter().map(|(path, _)| path.clone()).collect()).read(sample, |batch| {
        bar.inc(batch.len() as u64);
        samples.extend(batch);
        Ok(())
    })?;
    samples.sort_by_key(|&(order, _)| order);
    for class in Class::BOTH {
        ensure!(
            samples.iter().any(|(_, sample)| sample.class == class),
            "there is no {} among these messages, and eval needs both",
            class.name()
        );
    }
    Ok(samples.into_iter().map(|(_, sample)| sample).collect())
}
