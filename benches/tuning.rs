//! Compares variants of the model's tuned numbers with the defaults, without a rebuild.
//!
//! usage: cargo bench --bench tuning -- INDEX [--keys N] VARIANT...
//!
//! A variant is `NAME=VALUE`, or several of those with commas in between. `without=FIELD` leaves a field
//! out, and `without=each` stands for one such variant for every field. With no arguments, the names and
//! their defaults are listed.
//!
//! Every variant is replayed under the same hash keys as the defaults. So the noise that comes from the keys
//! is mostly the same in both, and cancels in the differences.

#[path = "harness/index.rs"]
mod index;

use anyhow::{Context, Result, ensure};
use mailweir::internals::evaluate::{Measures, Protocol, Sample};
use mailweir::internals::features::{Field, Key};
use mailweir::internals::model::{Settings, Tuning};
use rayon::prelude::*;
use serde_json::Value;

const DEFAULT_KEYS: u64 = 5;

fn field_name(field: Field) -> String {
    format!("{field:?}").to_lowercase()
}

/// Every number's name, with its JSON pointer into a `Tuning`.
fn numbers(tuning: &Value) -> Vec<(String, String)> {
    let fields = Field::ALL.map(|field| {
        (format!("fields.{}", field_name(field)), format!("/fields/{}", field as usize))
    });
    let others = tuning.as_object().into_iter().flatten().filter(|(name, _)| *name != "fields");
    let groups = others.map(|(name, _)| (name.clone(), format!("/{name}"))).chain(fields);
    let members = |(group, pointer): (String, String)| {
        let names = tuning.pointer(&pointer).and_then(Value::as_object).into_iter().flatten();
        names.map(move |(name, _)| (format!("{group}.{name}"), format!("{pointer}/{name}")))
    };
    groups.flat_map(members).collect()
}

/// The defaults with one variant's changes.
fn tuning(variant: &str) -> Result<Tuning> {
    let (mut json, mut ablated) = (serde_json::to_value(Tuning::default())?, Vec::new());
    let numbers = numbers(&json);
    for change in variant.split(',') {
        let (name, value) =
            change.split_once('=').with_context(|| format!("{change:?} is not NAME=VALUE"))?;
        if name == "without" {
            let field = Field::ALL.into_iter().find(|&field| field_name(field) == value);
            ablated.push(field.with_context(|| format!("there is no field {value:?}"))?);
            continue;
        }
        let known = numbers.iter().find(|(known, _)| known == name);
        let number = known.and_then(|(_, pointer)| json.pointer_mut(pointer));
        let number = number.with_context(|| {
            format!("there is no number {name:?}; run without arguments for the list")
        })?;
        // The members of a list are written with slashes in between.
        let value =
            if number.is_array() { format!("[{}]", value.replace('/', ",")) } else { value.into() };
        *number =
            serde_json::from_str(&value).with_context(|| format!("cannot read {change:?}"))?;
    }
    let mut tuning: Tuning =
        serde_json::from_value(json).with_context(|| format!("cannot use {variant:?}"))?;
    ablated.into_iter().for_each(|field| tuning.ablate(field));
    Ok(tuning)
}

/// 1-ROCA, ham lost and spam missed of one replay.
fn replay(mail: &index::Mail, tuning: Tuning, seed: u64) -> Result<[f64; 3]> {
    let sample = |(parsed, class): &(_, _)| {
        let plain = Sample::new(String::new(), parsed, *class);
        let key = Key::from_seed(seed);
        Sample { tokens: parsed.tokens_within(key, tuning.reach).into(), key, ..plain }
    };
    let samples: Vec<_> = mail.iter().map(sample).collect();
    let protocol = Protocol::Replay { warm_up: 0, mistakes_only: false };
    let outcomes = protocol.run(&samples, &Settings { tuning, ..Settings::default() }, || ())?;
    let measures = Measures::of(&outcomes).context("the index needs both classes")?;
    Ok(measures.error_rates().map(|rate| rate.value))
}

/// Prints the mean of each measure with its standard error.
fn print_means(name: &str, runs: &[[f64; 3]]) {
    let count = runs.len() as f64;
    let cell = |measure: usize| {
        let mean = runs.iter().map(|run| run[measure]).sum::<f64>() / count;
        let squares: f64 = runs.iter().map(|run| (run[measure] - mean).powi(2)).sum();
        format!("{mean:>9.4} ± {:<7.4}", (squares / (count - 1.0) / count).sqrt())
    };
    println!("{}  {name}", [0, 1, 2].map(cell).join(" "));
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(index) = arguments.next() else {
        // Through text, so that an `f32` is shown as it is written.
        let defaults: Value = serde_json::from_str(&serde_json::to_string(&Tuning::default())?)?;
        for (name, pointer) in numbers(&defaults) {
            let value = defaults.pointer(&pointer).map(Value::to_string).unwrap_or_default();
            println!("{name}={}", value.trim_matches(['[', ']']).replace(',', "/"));
        }
        return Ok(());
    };
    let (mut keys, mut variants) = (DEFAULT_KEYS, Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--keys" => keys = arguments.next().context("--keys needs a number")?.parse()?,
            "without=each" => {
                variants.extend(Field::ALL.map(|field| format!("without={}", field_name(field))))
            }
            _ => variants.push(argument),
        }
    }
    ensure!(keys >= 2, "a standard error takes at least two keys");
    let tunings = variants.iter().map(|variant| tuning(variant)).collect::<Result<Vec<_>>>()?;
    let mail = index::load(index.as_ref())?;
    let run = |tuning| {
        (1..=keys)
            .into_par_iter()
            .map(|seed| replay(&mail, tuning, seed))
            .collect::<Result<Vec<_>>>()
    };

    println!("{:^19} {:^19} {:^19}  over {keys} keys", "1-ROCA %", "ham lost %", "spam missed %");
    let defaults = run(Tuning::default())?;
    print_means("the defaults", &defaults);
    for (name, tuning) in variants.iter().zip(tunings) {
        let pairs = run(tuning)?.into_iter().zip(&defaults);
        let differences: Vec<_> =
            pairs.map(|(new, old)| [0, 1, 2].map(|at| new[at] - old[at])).collect();
        print_means(&format!("the change with {name}"), &differences);
    }
    Ok(())
}
