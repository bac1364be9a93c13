//! The model's file format.
//!
//! A header, then seven sections: the summary with the marks and the shape, five tables as they lie in memory, and the
//! memory of lessons. The tables are mapped and not read, so scoring one message touches little of
//! the file. Numbers in the tables are in the machine's byte order, so on a machine of the other
//! kind the file passes for one of another version.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{Pod, Zeroable, cast_slice};
use mailweir_learning::counts::MAX_COUNT;
use mailweir_learning::mixture::MAX_COMPONENTS;
use mailweir_learning::slab::Slab;

use crate::fisher::{Fisher, Shape};
use crate::history::{CountTable, History, SignWeights};
use crate::layout::FIELD_ROWS;
use crate::marks::Marks;
use crate::model::{Model, Summary};
use crate::private::Private;
use crate::settings::Settings;
use crate::tables::Source;
use crate::teach::OnlineModel;

const MAGIC: [u8; 8] = *b"mailweir";
/// Raise it also when `Tuning` gains or loses a number.
const FORMAT: u32 = 3;
const SECTIONS: usize = 7;
/// Each section starts on a cache line.
const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    format: u32,
    tokenizer: u32,
    lengths: [u64; SECTIONS],
    /// Of all sections. Only a load that reads them all checks it.
    checksum: [u8; 32],
}

impl Header {
    fn parse(bytes: &[u8], file_size: u64) -> Result<Self> {
        let header: Self = bytemuck::pod_read_unaligned(
            bytes.get(..size_of::<Self>()).context("it is cut short")?,
        );
        ensure!(header.magic == MAGIC, "it is not a mailweir model");
        if (header.format, header.tokenizer) != (FORMAT, mailweir_features::VERSION) {
            bail!(
                "it was written by another version of mailweir (format {}, tokenizer {})",
                header.format,
                header.tokenizer
            );
        }
        let is_whole = header.lengths.iter().all(|&length| length <= file_size)
            && header.section(SECTIONS - 1).end as u64 <= file_size;
        ensure!(is_whole, "it is cut short");
        Ok(header)
    }

    fn section(&self, index: usize) -> std::ops::Range<usize> {
        let before = [size_of::<Self>() as u64].into_iter().chain(self.lengths).take(index + 1);
        let start = before.map(|length| (length as usize).next_multiple_of(ALIGNMENT)).sum();
        start..start + self.lengths[index] as usize
    }
}

fn checksum(sections: [&[u8]; SECTIONS]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    for section in sections {
        hasher.update(section);
    }
    hasher.finalize().into()
}

impl Model {
    /// Opens a model file for scoring, in a time that does not depend on its size.
    pub fn map(file: &File) -> Result<Self> {
        let mut start = [0; size_of::<Header>()];
        file.read_exact_at(&mut start, 0).context("it is cut short")?;
        let header = Header::parse(&start, file.metadata()?.len())?;
        let mut first = vec![0; header.section(0).len()];
        file.read_exact_at(&mut first, header.section(0).start as u64)?;
        Self::assemble(&header, &first, file)
    }

    /// Copies a mapped model's largest tables into memory, where lookups are quicker.
    pub fn load(&mut self) {
        self.fisher.rows = Slab::copied(&self.fisher.rows);
        self.fisher.common_names = Slab::copied(&self.fisher.common_names);
    }

    fn assemble(header: &Header, first: &[u8], source: &(impl Source + ?Sized)) -> Result<Self> {
        let (summary, marks, shape, weights, used): (Summary, Marks, Shape, SignWeights, usize) =
            postcard::from_bytes(first).context("it is damaged")?;
        let fisher = Fisher {
            rows: source.table(header.section(1))?,
            common_names: source.table(header.section(2))?,
            logs: source.table(header.section(3))?,
            private: Private(source.table(header.section(4))?),
            shape,
        };
        let lessons = CountTable { slots: source.table(header.section(5))?, used };
        let (common, components) = (fisher.shape.common_tokens, fisher.shape.components.len());
        let fits = components <= MAX_COMPONENTS
            && common <= usize::from(u16::MAX)
            && fisher.rows.len() == FIELD_ROWS + common * components
            && fisher.common_names.len() == FIELD_ROWS
            && fisher.logs.len() == MAX_COUNT * common
            && fisher.private.0.len() == Private::SIZE
            && lessons.slots.len().is_power_of_two()
            && weights.is_whole();
        ensure!(fits, "it is damaged");
        Ok(Self { history: History::of(summary.key, lessons, weights), summary, marks, fisher })
    }
}

impl OnlineModel {
    /// The model as a file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Model { summary, marks, fisher, history } = &self.model;
        let small = (summary, marks, &fisher.shape, &history.weights, history.lessons.used);
        let (first, memory) = (postcard::to_vec(&small)?, postcard::to_vec(&self.memory)?);
        let sections = [
            &first,
            cast_slice(&fisher.rows),
            cast_slice(&fisher.common_names),
            cast_slice(&fisher.logs),
            cast_slice(&fisher.private.0),
            cast_slice(&history.lessons.slots),
            &memory[..],
        ];
        let lengths = sections.map(|section| section.len() as u64);
        let header = Header {
            magic: MAGIC,
            format: FORMAT,
            tokenizer: mailweir_features::VERSION,
            lengths,
            checksum: checksum(sections),
        };
        let mut bytes = Vec::with_capacity(header.section(SECTIONS - 1).end + ALIGNMENT);
        for piece in [bytemuck::bytes_of(&header)].into_iter().chain(sections) {
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
            bytes.write_all(piece)?;
        }
        Ok(bytes)
    }

    /// Reads and checks a whole model file.
    pub fn from_bytes(bytes: &[u8], settings: Settings) -> Result<Self> {
        let header = Header::parse(bytes, bytes.len() as u64)?;
        let sections: [&[u8]; SECTIONS] =
            std::array::from_fn(|index| &bytes[header.section(index)]);
        ensure!(checksum(sections) == header.checksum, "it is damaged: its checksum is wrong");
        let memory = postcard::from_bytes(sections[SECTIONS - 1]).context("it is damaged")?;
        Ok(Self::new(Model::assemble(&header, sections[0], bytes)?, memory, settings))
    }
}
