//! The build script. It lists the files in `store/migrations`, so that a new one needs no other change.

use std::collections::BTreeMap;
use std::error::Error;
use std::{env, fs, path};

const FOLDER: &str = "src/store/migrations";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut entries = BTreeMap::new();
    for file in fs::read_dir(path::absolute(FOLDER)?)? {
        let (path, misnamed) = (file?.path(), "a migration is named like 0002_what_it_does.sql");
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".sql"));
        let Some(name) = name else { continue };
        let (number, title) = name.split_once('_').ok_or(misnamed)?;
        let number: i64 = number.parse().map_err(|_| misnamed)?;
        let entry = format!("({number}, {:?}, include_str!({path:?})),", title.replace('_', " "));
        if entries.insert(number, entry).is_some() {
            return Err(format!("two files in {FOLDER} have the number {number}").into());
        }
    }
    let list = format!("&[{}]", String::from_iter(entries.into_values()));
    Ok(fs::write(path::Path::new(&env::var("OUT_DIR")?).join("migrations.rs"), list)?)
}
