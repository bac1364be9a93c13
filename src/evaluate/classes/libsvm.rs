//! LIBSVM's file format: a line for each row, of a class number and `INDEX:VALUE` pairs.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};

use super::{Dataset, Rows};
use crate::learning::sparse::Sparse;

/// Larger values would overflow a kernel.
const MAX_VALUE: f32 = 1e18;

/// A line's fields, without a comment or SVMlight's query number.
fn fields(line: &str) -> impl Iterator<Item = &str> {
    let line = line.split('#').next().unwrap_or(line);
    line.split_whitespace().filter(|field| !field.starts_with("qid:"))
}

/// Whether these lines, each with its number, look like a LIBSVM file.
pub fn is_meant(lines: &[(usize, &str)]) -> bool {
    let pair = lines.iter().find_map(|(_, line)| fields(line).nth(1)?.into());
    pair.and_then(|pair: &str| pair.split_once(':'))
        .is_some_and(|(index, _)| index.parse::<i64>().is_ok())
}

fn row(line: &str) -> Result<(String, Sparse)> {
    let mut fields = fields(line);
    let label = fields.next().unwrap_or_default();
    let Some(class) = label.parse::<f64>().ok().filter(|class| class.fract() == 0.0) else {
        bail!("the label {label:.40} is not one whole number, as a class must be");
    };
    let (mut seen, mut entries) = (foldhash::HashSet::default(), Vec::new());
    for field in fields {
        let parse = |(index, value): (&str, &str)| {
            Some((index.parse::<u32>().ok()?, value.parse::<f32>().ok()?))
        };
        let (index, value) = field.split_once(':').and_then(parse).with_context(|| {
            format!(
                "expected INDEX:VALUE, such as 3:0.25, with an index below 2^32; found {field:.40}"
            )
        })?;
        ensure!(value.abs() <= MAX_VALUE, "the value in {field:.40} is not a number within ±1e18");
        ensure!(seen.insert(index), "the index {index} occurs twice");
        entries.push((index, value));
    }
    Ok(((class as i64).to_string(), entries.into_iter().collect()))
}

/// Reads the lines of a file, each with its number.
pub fn read(lines: &[(usize, &str)]) -> Result<Dataset> {
    let rows =
        lines.iter().map(|(number, line)| row(line).with_context(|| format!("line {number}")));
    let (labels, rows): (Vec<_>, Vec<_>) = rows.collect::<Result<_>>()?;
    Dataset::new(&labels, Rows::Numbers(rows))
}

/// The number that each class has in a file: its own if it is one, and otherwise its place from 1.
pub fn labels(data: &Dataset) -> Vec<String> {
    match data.rows {
        Rows::Numbers(_) => data.names.clone(),
        Rows::Mail { .. } => (1..=data.names.len()).map(|number| number.to_string()).collect(),
    }
}

/// Writes a vector for each row, with the coordinates that are in use numbered from 1.
pub fn write(out: &mut impl Write, data: &Dataset, vectors: &[Sparse]) -> std::io::Result<()> {
    let used = vectors.iter().flat_map(Sparse::entries).map(|&(index, _)| index);
    let (used, labels) = (Vec::from_iter(used.collect::<BTreeSet<_>>()), labels(data));
    for (vector, &class) in vectors.iter().zip(&data.classes) {
        write!(out, "{}", labels[class])?;
        for (index, value) in vector.entries() {
            write!(out, " {}:{value}", used.partition_point(|other| other <= index))?;
        }
        writeln!(out)?;
    }
    out.flush()
}
