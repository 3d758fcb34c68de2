//! The values of ORACLE flags, as they are typed.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use regex::{Regex, RegexBuilder};

pub fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).with_context(|| format!("a quote is not closed in `{text}`"))
}

/// The reverse of [`words`], and a line of POSIX sh.
pub fn join(words: &[impl AsRef<str>]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.as_ref().replace('\0', "")).collect();
    shlex::try_join(words.iter().map(String::as_str)).expect("they have no NUL")
}

pub fn command(text: &str) -> Result<String> {
    ensure!(!words(text)?.is_empty(), "it is empty");
    Ok(text.into())
}

pub fn flags(text: &str) -> Result<String> {
    words(text).map(|_| text.into())
}

pub fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).context("write NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

pub fn pattern(text: &str) -> Result<Pattern> {
    Ok(Pattern(RegexBuilder::new(text).multi_line(true).crlf(true).build()?))
}

pub fn seconds(text: &str) -> Result<f64> {
    let usable = |seconds: &f64| *seconds > 0.0 && *seconds < 1e9;
    text.parse().ok().filter(usable).context("write a number of seconds above 0")
}

pub fn tolerance(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|tolerance| (0.0..f64::INFINITY).contains(tolerance))
        .context("write a number such as 1e-5")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub bytes: u64,
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.bytes.trailing_zeros() {
            20.. => write!(out, "{}M", self.bytes >> 20),
            _ => write!(out, "{}B", self.bytes),
        }
    }
}

/// A bare number counts mebibytes.
pub fn memory(text: &str) -> Result<Memory> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "" | "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => bail!("write a size such as 512M or 4G"),
    };
    let bytes = number.trim().parse::<f64>().context("write a size such as 512M or 4G")? * (1u64 << shift) as f64;
    ensure!(bytes >= f64::from(1 << 20), "no compiler starts in less than 1M");
    Ok(Memory { bytes: bytes as u64 })
}

/// `ID=BITS`. A float is given by its bits, because the flag does not know the constant's width.
pub fn spec_constant(text: &str) -> Result<(u32, u64)> {
    let parsed = text.split_once('=').and_then(|(id, value)| {
        let bits = match value.trim() {
            "true" => 1,
            "false" => 0,
            value if value.starts_with("0x") => u64::from_str_radix(&value[2..], 16).ok()?,
            value => value.parse().ok().or(value.parse().ok().map(i64::cast_unsigned))?,
        };
        Some((id.trim().parse().ok()?, bits))
    });
    parsed.context("write ID=VALUE, where VALUE is an integer, true, false, or a float's bits such as 0x3f800000")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units() {
        assert_eq!(["512", "1.5G", "2048 kb"].map(|text| memory(text).unwrap().bytes), [512 << 20, 3 << 29, 2 << 20]);
        assert!(["", "-1", "4X", "10B"].iter().all(|text| memory(text).is_err()));
    }

    #[test]
    fn spec_constants_are_bits() {
        let parsed = ["1=true", "2=-1", "3=0x10"].map(|text| spec_constant(text).unwrap());
        assert_eq!(parsed, [(1, 1), (2, u64::MAX), (3, 16)]);
        assert!(spec_constant("4=1.5").is_err());
    }
}
