//! Oracle files: the ORACLE flags as TOML keys of the same names, with paths relative to the file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};

use super::{Spec, TARGET_NAMES};
use crate::files;

const FORMAT: i64 = 1;

impl Spec {
    /// If `--oracle` names a file, the file's settings under these flags. Call it before anything else.
    pub fn resolve(mut self) -> Result<Self> {
        let Some(name) = self.oracle.take_if(|name| !TARGET_NAMES.contains(&name.as_str())) else {
            return Ok(self.or(Self::default()));
        };
        ensure!(Path::new(&name).exists(), "--oracle {name} is neither a file nor one of {}", TARGET_NAMES.join(", "));
        Ok(self.or(Self::read(Path::new(&name))?))
    }

    /// The resolved spec in an oracle file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_settings(path)?;
        let path = std::path::absolute(path)?;
        let spec = Self::from_toml(&text).with_context(|| format!("oracle file {}", path.display()))?;
        Ok(spec.anchored(path.parent().unwrap_or(&path)))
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
        let spec = Self::parse(words.into_iter().chain(["--".into()]).chain(script))?;
        if let Some(name) = spec.oracle.as_deref().filter(|name| !TARGET_NAMES.contains(name)) {
            bail!("`oracle` is \"{name}\", but must be one of {}", TARGET_NAMES.join(", "));
        }
        Ok(spec.or(Self::default()))
    }

    /// An oracle file. Paths are written as they are, so anchor them or make them relative to where it will lie.
    pub fn to_toml(&self) -> String {
        let lines = self.entries().into_iter().map(|(key, value)| format!("{key} = {value}\n"));
        format!("format = {FORMAT}\n{}", lines.collect::<String>())
    }

    /// The ORACLE flags that give this spec.
    pub fn to_flags(&self) -> Vec<OsString> {
        let entries = self.entries().into_iter().filter(|(key, _)| *key != "script");
        let flags = entries.flat_map(|(key, value)| flags(key, &value).unwrap_or_default()).map(OsString::from);
        flags.chain((!self.script.is_empty()).then(|| "--".into())).chain(self.script.clone()).collect()
    }

    fn entries(&self) -> Vec<(&'static str, Value)> {
        fn list(items: impl Iterator<Item = impl Into<Value>>) -> Option<Value> {
            Some(items.map(Into::into).collect::<Vec<Value>>()).filter(|items| !items.is_empty()).map(Value::Array)
        }
        let text = |text: &Option<String>| text.clone().map(Value::from);
        let path = |path: &PathBuf| Value::from(&*path.to_string_lossy());
        let number = |number: u64| i64::try_from(number).map_or_else(|_| number.to_string().into(), Value::from);
        let memory = |bytes: u64| match bytes.trailing_zeros() {
            20.. => format!("{}M", bytes >> 20).into(),
            _ => format!("{bytes}B").into(),
        };
        let entries = [
            ("oracle", text(&self.oracle)),
            ("run", text(&self.run)),
            ("script", list(self.script.iter().map(|word| word.to_string_lossy().into_owned()))),
            ("device", text(&self.device)),
            ("options", text(&self.options)),
            ("internal-options", text(&self.internal_options)),
            ("env", list(self.env.iter().map(|(name, value)| format!("{name}={value}")))),
            ("ocloc", self.ocloc.as_ref().map(path)),
            ("ocloc-flags", text(&self.ocloc_flags)),
            ("spec-constant", list(self.spec_constant.iter().map(|(id, bits)| format!("{id}={bits}")))),
            ("link", list(self.link.iter().map(path))),
            ("launcher", text(&self.launcher)),
            ("match", text(&self.pattern)),
            ("spills-over", self.spills_over.map(number)),
            ("slower-than", self.slower_than.map(Value::from)),
            ("control", list(self.control.iter().cloned())),
            ("tries", self.tries.map(Value::from)),
            ("launch", self.launch.as_ref().map(path)),
            ("global", list(self.global.iter().copied().map(number))),
            ("local", list(self.local.iter().copied().map(number))),
            ("kernel", text(&self.kernel)),
            ("seed", self.seed.map(number)),
            ("reference", text(&self.reference)),
            ("reference-device", text(&self.reference_device)),
            ("tolerance", self.tolerance.map(Value::from)),
            ("sub-group-size", self.sub_group_size.map(Value::from)),
            ("max-steps", self.max_steps.map(number)),
            ("parallel-launches", self.parallel_launches.then_some(true.into())),
            ("timeout", self.timeout.map(Value::from)),
            ("memory-limit", self.memory_limit.map(memory)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

/// One key as flags. A list repeats the flag, and a table gives it `NAME=VALUE` pairs.
fn flags(key: &str, value: &Value) -> Result<Vec<String>> {
    let (parser, name) = (Spec::parser(), key.replace('_', "-"));
    let Some(flag) = parser.get_arguments().find(|flag| flag.get_long() == Some(&name)) else {
        let known: Vec<&str> = parser.get_arguments().map(|flag| flag.get_long().unwrap_or("script")).collect();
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
            --link=l --launcher='ssh h' --match='\d"' --spills-over=1 --slower-than=0.5 --control='--options -c'
            --reference=opencl --reference-device=cpu --tolerance=1e-7 --sub-group-size=8 --max-steps=9
            --ocloc-flags=-64 --parallel-launches --tries=5 --timeout=3 --memory-limit=1.5G"#;
        let choices =
            ["--oracle=ocloc --launch=f", "--run='c {}' --global=4,2 --local=2,1 --kernel=k --seed=7", "-- s -x"];
        for flag in Spec::parser().get_arguments().filter_map(|flag| flag.get_long()) {
            assert!(format!("{common}{choices:?}").contains(&format!("--{flag}")), "--{flag} is not tried");
        }
        for choice in choices {
            let spec = Spec::parse(values::words(&format!("{common} {choice}")).unwrap()).unwrap();
            assert_eq!(Spec::from_toml(&spec.to_toml()).unwrap(), spec);
            assert_eq!(Spec::parse(spec.to_flags()).unwrap(), spec);
            assert_eq!(Spec::default().or(spec.clone()), spec);
        }
    }

    #[test]
    fn flags_replace_the_target_and_merge_variables() {
        let file = Spec::from_toml("run = 'cc {}'\nspills_over = 4\n[env]\nA = 1\nB = 'b'").unwrap();
        let merged = file.with_flags("--oracle ocloc --env A=2").unwrap();
        assert_eq!(merged.to_flags(), ["--oracle=ocloc", "--env=A=2", "--env=B=b", "--spills-over=4"]);
    }
}
