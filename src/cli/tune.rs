//! `tune`.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde_json::json;

use super::config::Config;
use super::corpus::Source;
use crate::evaluate::classes::tune::{Best, Grid, Progress, Search, tune};
use crate::evaluate::classes::{Algorithm, Dataset, Rows};

/// Each shade of the heat map, with its terminal colour, and how many points below the best it reaches.
const SHADES: [(char, u8, f64); 5] =
    [('█', 226, 0.25), ('▓', 214, 1.0), ('▒', 167, 3.0), ('░', 97, 10.0), (' ', 60, f64::INFINITY)];

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    source: Source,
    /// Cross-validate in K folds
    #[arg(long, value_name = "K", default_value_t = super::eval_classes::FOLDS as u8, value_parser = clap::value_parser!(u8).range(2..=20))]
    folds: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let data = args.source.open(config)?.into_dataset(config)?;
    let bar = super::progress::bar("tuning", 0);
    let [coarse, fine] =
        tune(&data, args.folds.into(), &config.model, |progress| match progress {
            Progress::Stage(name, trainings) => {
                bar.reset();
                bar.set_message(name);
                bar.set_length(trainings as u64);
            }
            Progress::Done(trainings) => bar.inc(trainings as u64),
        })?;
    drop(bar);
    let (mut out, lines) = (io::stdout().lock(), config_lines(&data, &fine));
    if args.json {
        let rank = |grid: &Grid| {
            let Best { cost, gamma, micro_f } = grid.best();
            json!({ "learner": grid.learner, "cost": power(cost), "gamma": gamma.map(power), "offset": grid.offset, "micro_f": micro_f })
        };
        let ranking: Vec<_> = fine.grids.iter().map(rank).collect();
        let json = json!({ "folds": args.folds, "ranking": ranking, "config": lines, "coarse": coarse, "fine": fine });
        return Ok(writeln!(out, "{json}")?);
    }
    for (name, search) in [("Coarse", &coarse), ("Fine", &fine)] {
        writeln!(
            out,
            "{name} search: micro F in percent, by {} folds of {} rows.\n",
            args.folds, search.rows
        )?;
        let best = search.grids[0].best().micro_f;
        search.grids.iter().try_for_each(|grid| print_heat_map(&mut out, grid, best))?;
    }
    writeln!(out, "{:<14}{:>7}  options for eval", "Ranking", "micro F")?;
    for (rank, grid) in (1..).zip(&fine.grids) {
        let (Best { cost, gamma, micro_f }, name) = (grid.best(), grid.learner.name());
        write!(out, "{rank}. {name:<11}{micro_f:>7.2}  --learner {name} --cost {}", power(cost))?;
        gamma.map_or(Ok(()), |gamma| write!(out, " --gamma {}", power(gamma)))?;
        if grid.offset != 0.0 {
            write!(out, " --offset {}", grid.offset)?;
        }
        writeln!(out)?;
    }
    Ok(writeln!(out, "\n{lines}")?)
}

fn power(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

/// The lines for mailweir.toml that set the best `C` of what the daemon serves.
fn config_lines(data: &Dataset, fine: &Search) -> String {
    let best = |learner: Algorithm| {
        fine.grids.iter().find(|grid| grid.learner == learner).map(|grid| power(grid.best().cost))
    };
    match (best(Algorithm::Svm), best(Algorithm::Fisher), &data.rows) {
        (Some(cost), ..) => format!("# For mailweir.toml, under this section if it has one. The daemon sorts with svm.\n[model.sorting]\ncost = {cost:?}"),
        (_, Some(cost), rows) => {
            let caution = if matches!(rows, Rows::Numbers(_)) { " These rows are not your mail, so tune on that first." } else { "" };
            format!("# For mailweir.toml, under this section if it has one. The daemon serves the Fisher kernel.{caution}\n[model]\ncost = {cost:?}")
        }
        _ => "# The Fisher kernel, which the daemon serves, was left out: it models counts, and some values are negative.".into(),
    }
}

fn print_heat_map(out: &mut impl Write, grid: &Grid, best: f64) -> io::Result<()> {
    let has_colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    write!(out, "{:<11}C", grid.learner.name())?;
    grid.log2_costs.iter().try_for_each(|cost| write!(out, "{:>8}", format!("2^{cost}")))?;
    for (gamma, row) in grid.log2_gammas.iter().zip(&grid.micro_f) {
        write!(out, "\n{:<12}", gamma.map_or(String::new(), |gamma| format!("  γ 2^{gamma}")))?;
        for figure in row {
            let (shade, colour, _) =
                SHADES[SHADES.partition_point(|shade| shade.2 < best - figure)];
            match has_colour {
                true => write!(
                    out,
                    "\x1b[38;5;{};48;5;{colour}m{figure:>7.1} \x1b[0m",
                    if colour < 100 { 231 } else { 16 }
                ),
                false => write!(out, " {shade}{shade}{figure:>5.1}"),
            }?;
        }
    }
    writeln!(out, "\n")
}
