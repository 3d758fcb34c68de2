//! Oracle files: the ORACLE flags as TOML keys of the same names, with paths relative to the file.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};

use super::{Flags, OracleArgs, PARSER};
use crate::{files, targets};

const FORMAT: i64 = 1;

impl Flags {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_settings(path)?;
        let path = std::path::absolute(path)?;
        let flags = Self::from_toml(&text).with_context(|| format!("oracle file {}", path.display()))?;
        Ok(flags.anchored(path.parent().unwrap_or(&path)))
    }

    pub(in crate::oracle) fn from_toml(text: &str) -> Result<Self> {
        // toml's own message would quote the whole line, however long.
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        let format = table.remove("format").unwrap_or(FORMAT.into());
        ensure!(format == FORMAT.into(), "it has format {format}; update spirv-shrink, which reads format {FORMAT}");
        let script = match table.remove("script") {
            Some(Value::Array(words)) => words.iter().map(scalar).collect::<Result<_>>()?,
            Some(command) => vec![scalar(&command)?],
            None => Vec::new(),
        };
        let mut words = Vec::new();
        for (key, value) in &table {
            words.extend(flags(key, value).with_context(|| format!("key `{key}`"))?);
        }
        let args = OracleArgs::parse(words.into_iter().chain(["--".into()]).chain(script))?;
        if let Some(name) = args.file() {
            bail!("`oracle` is {name:?}, but must be one of {}", targets::names().join(", "));
        }
        args.load()
    }

    /// An oracle file. Paths are written as they are, so anchor them or make them relative to where it will lie.
    pub fn to_toml(&self) -> String {
        let lines = self.entries().map(|(key, value)| format!("{key} = {value}\n"));
        format!("format = {FORMAT}\n{}", lines.collect::<String>())
    }

    /// As a command line has them.
    pub fn to_words(&self) -> Vec<OsString> {
        let entries = self.entries().filter(|(key, _)| *key != "script");
        let flags = entries.flat_map(|(key, value)| flags(key, &value).unwrap_or_default()).map(OsString::from);
        flags.chain((!self.script.is_empty()).then(|| "--".into())).chain(self.script.clone()).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let key =
            |id| PARSER.get_arguments().find(|flag| flag.get_id() == id).and_then(clap::Arg::get_long).unwrap_or(id);
        self.values().filter_map(move |(id, value)| Some((key(id), value?)))
    }
}

/// One key as flags. A list repeats the flag, and a table gives it `NAME=VALUE` pairs.
fn flags(key: &str, value: &Value) -> Result<Vec<String>> {
    let name = key.replace('_', "-");
    let Some(flag) = PARSER.get_arguments().find(|flag| flag.get_long() == Some(&name)) else {
        let known: Vec<&str> = PARSER.get_arguments().map(|flag| flag.get_long().unwrap_or("script")).collect();
        bail!("unknown; the keys are {}", known.join(", "));
    };
    if !flag.get_action().takes_values() {
        return Ok(value.as_bool().context("write true or false")?.then(|| format!("--{name}")).into_iter().collect());
    }
    let texts: Result<Vec<String>> = match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        Value::Table(pairs) => pairs.iter().map(|(name, value)| Ok(format!("{name}={}", scalar(value)?))).collect(),
        single => scalar(single).map(|text| vec![text]),
    };
    Ok(texts?.iter().map(|text| format!("--{name}={text}")).collect())
}

fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.replace("\r\n", "\n")),
        Value::Array(_) | Value::Table(_) => bail!("{value} should be a string or a number"),
        other => Ok(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::values;

    #[test]
    fn every_flag_survives_a_file_and_a_merge() {
        let common = r#"--device=0 --options=-a --internal-options=-b --env=A="x 'y'=é" --ocloc=o --spec-constant=1=-1
            --link=l --launcher='ssh h' --match='\d"' --match=b --spills-over=1 --slower-than=0.5 --control='--options -c'
            --reference=opencl --reference-device=cpu --tolerance=1e-7 --sub-group-size=8 --max-steps=9
            --ocloc-flags=-64 --emulate --parallel-launches --tries=5 --timeout=3 --launch-timeout=2 --memory-limit=1.5G"#;
        let choices =
            ["--oracle=ocloc --launch=f", "--run='c {}' --global=4,2 --local=2,1 --kernel=k --seed=7", "-- s -x"];
        for flag in PARSER.get_arguments().filter_map(|flag| flag.get_long()) {
            assert!(format!("{common}{choices:?}").contains(&format!("--{flag}")), "--{flag} is not tried");
        }
        for choice in choices {
            let given =
                OracleArgs::parse(values::words(&format!("{common} {choice}")).unwrap()).unwrap().load().unwrap();
            assert_eq!(Flags::from_toml(&given.to_toml()).unwrap(), given);
            assert_eq!(OracleArgs::parse(given.to_words()).unwrap().load().unwrap(), given);
            assert_eq!(Flags::default().or(given.clone()), given);
        }
    }

    #[test]
    fn flags_replace_the_target_and_merge_variables() {
        let file = Flags::from_toml("run = 'cc {}'\nspills_over = 4\n[env]\nA = 1\nB = 'b'").unwrap();
        let merged = file.for_control("--oracle ocloc --env A=2").unwrap();
        assert_eq!(merged.to_words(), ["--oracle=ocloc", "--env=A=2", "--env=B=b", "--spills-over=4"]);
    }
}
