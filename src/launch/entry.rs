//! The ways in which a launch file spells bytes, and the pointers among them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use super::random::Random;
use super::scalar::Scalar;
use super::{Image, MAX_BYTES, POINTER_BYTES, Sampler};
use crate::files::read_at_most;

const MAX_REPEATED_LINKS: u64 = 1 << 20;

/// An `[[arg]]`, a `[[memory]]`, or one of their `fields`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub kind: Option<String>,
    pub name: Option<String>,
    pub image: Option<Image>,
    pub sampler: Option<Sampler>,
    to: Option<String>,
    offset: Option<u64>,
    #[serde(default)]
    pointers: Vec<Link>,
    file: Option<PathBuf>,
    bytes: Option<u64>,
    #[serde(rename = "type")]
    ty: Option<String>,
    values: Option<Vec<Number>>,
    count: Option<u64>,
    seed: Option<u64>,
    min: Option<Number>,
    max: Option<Number>,
    fields: Option<Vec<Entry>>,
    packed: Option<bool>,
}

/// A pointer to the `[[memory]]` with the name `to`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Link {
    pub at: usize,
    pub to: String,
    #[serde(default)]
    pub offset: u64,
}

pub(super) struct Laid {
    pub bytes: Vec<u8>,
    /// In the order of their places.
    pub links: Vec<Link>,
    align: usize,
}

impl Laid {
    fn new(bytes: Vec<u8>, align: usize) -> Self {
        Self { bytes, links: Vec::new(), align }
    }
}

impl Entry {
    /// Paths are relative to `folder`. No more than `room` bytes are made.
    pub fn lay_out(&self, folder: &Path, room: u64) -> Result<Laid> {
        let mut laid = match self.link()? {
            Some(link) => Laid { links: vec![link], ..Laid::new(vec![0; POINTER_BYTES], POINTER_BYTES) },
            None => self.contents(folder, room)?,
        };
        laid.links.extend(self.pointers.iter().cloned());
        laid.links.sort_by_key(|link| link.at);
        let mut free = 0;
        for &Link { at, .. } in &laid.links {
            ensure!(at >= free, "the pointer at byte {at} overlaps another");
            free = at.saturating_add(POINTER_BYTES);
            laid.bytes
                .get_mut(at..free)
                .with_context(|| format!("the pointer at byte {at} lies past the end"))?
                .fill(0);
        }
        Ok(laid)
    }

    /// If it has `to`, and so is nothing but a pointer.
    pub fn link(&self) -> Result<Option<Link>> {
        let Some(to) = &self.to else {
            ensure!(self.offset.is_none(), "`offset` needs `to`, the name of a [[memory]]");
            return Ok(None);
        };
        ensure!(!self.has_contents(), "`to` goes with no data: the [[memory]] that it names has that");
        Ok(Some(Link { at: 0, to: to.clone(), offset: self.offset.unwrap_or(0) }))
    }

    pub fn has_contents(&self) -> bool {
        let forms = [self.file.is_some(), self.bytes.is_some(), self.ty.is_some(), self.fields.is_some()];
        forms.contains(&true) || !self.pointers.is_empty() || self.allow_only("", &[]).is_err()
    }

    fn contents(&self, folder: &Path, room: u64) -> Result<Laid> {
        match (&self.file, self.bytes, &self.ty, &self.fields) {
            (Some(file), None, None, None) => {
                self.allow_only("file", &[])?;
                let path = folder.join(file);
                let bytes = read_at_most(&path, room).with_context(|| format!("cannot read {}", path.display()))?;
                Ok(Laid::new(bytes, 1))
            }
            (None, Some(size), None, None) => {
                self.allow_only("bytes", &["seed"])?;
                let mut bytes = zeros(size, room)?;
                if let Some(mut random) = self.seed.map(Random) {
                    bytes.fill_with(|| random.bits() as u8);
                }
                Ok(Laid::new(bytes, 1))
            }
            (None, None, Some(name), None) => self.numbers(name, room),
            (None, None, None, Some(fields)) => {
                self.allow_only("fields", &["packed", "count"])?;
                self.structs(fields, folder, room)
            }
            _ => bail!("give exactly one of `file`, `bytes`, `type` (with `values` or `count`), `fields` and `to`"),
        }
    }

    pub fn files(&self) -> Vec<&PathBuf> {
        self.file.iter().chain(self.fields.iter().flatten().flat_map(Self::files)).collect()
    }

    fn allow_only(&self, form: &str, allowed: &[&str]) -> Result<()> {
        let given = [
            ("values", self.values.is_some()),
            ("count", self.count.is_some()),
            ("seed", self.seed.is_some()),
            ("min", self.min.is_some()),
            ("max", self.max.is_some()),
            ("packed", self.packed.is_some()),
        ];
        match given.iter().find(|(key, given)| *given && !allowed.contains(key)) {
            Some((key, _)) => bail!("`{key}` does not go with `{form}`"),
            None => Ok(()),
        }
    }

    fn numbers(&self, name: &str, room: u64) -> Result<Laid> {
        let (scalar, lanes) = parse_type(name).with_context(|| {
            format!("unknown type {name:?}; use i8 to i64, u8 to u64, f16, f32, f64, or a vector such as f32x4")
        })?;
        let stride = scalar.size * lanes.next_power_of_two();
        let fill = |count: u64, next: &mut dyn FnMut() -> u64| {
            let mut bytes = zeros(count.saturating_mul(stride as u64), room)?;
            let slots = bytes.chunks_mut(stride).flat_map(|element| element.chunks_mut(scalar.size).take(lanes));
            slots.for_each(|slot| scalar.store(next(), slot));
            Ok(Laid::new(bytes, stride))
        };
        if let Some(values) = &self.values {
            self.allow_only("values", &["values", "count"])?;
            let bits = values.iter().map(|value| value.bits(scalar)).collect::<Result<Vec<_>>>()?;
            ensure!(bits.len() % lanes == 0, "{} values do not make whole vectors of {name}", bits.len());
            let given = (bits.len() / lanes) as u64;
            let count = self.count.unwrap_or(given);
            ensure!(count >= given, "`count` is {count}, but there are {given} values");
            let mut repeated = bits.iter().copied().cycle();
            return fill(count, &mut || repeated.next().unwrap_or(0));
        }
        let Some(mut random) = self.seed.map(Random) else {
            self.allow_only("type` without `seed", &["count"])?;
            return fill(self.count.context("`type` needs `values`, `count` or `seed`")?, &mut || 0);
        };
        self.allow_only("seed", &["seed", "count", "min", "max"])?;
        let count = self.count.unwrap_or(1);
        if scalar.is_float() {
            let (least, greatest) = (self.min.map_or(-1.0, Number::float), self.max.map_or(1.0, Number::float));
            ensure!(least <= greatest, "`min` ({least}) is above `max` ({greatest})");
            return fill(count, &mut || scalar.float_bits(random.float(least, greatest)));
        }
        let bound = |given: Option<Number>, default| given.map_or(Ok(default), |given| given.integer(scalar));
        let (least, greatest) = (bound(self.min, scalar.range().0)?, bound(self.max, scalar.range().1)?);
        ensure!(least <= greatest, "`min` ({least}) is above `max` ({greatest})");
        fill(count, &mut || random.integer(least, greatest))
    }

    fn structs(&self, fields: &[Entry], folder: &Path, room: u64) -> Result<Laid> {
        let mut whole = Laid::new(Vec::new(), 1);
        for (index, field) in fields.iter().enumerate() {
            let is_plain =
                field.kind.is_none() && field.name.is_none() && field.image.is_none() && field.sampler.is_none();
            ensure!(is_plain, "field {index}: a field has no `kind`, `name`, `image` or `sampler`");
            let left = room.saturating_sub(whole.bytes.len() as u64);
            let part = field.lay_out(folder, left).with_context(|| format!("field {index}"))?;
            let align = if self.packed == Some(true) { 1 } else { part.align };
            whole.bytes.resize(whole.bytes.len().next_multiple_of(align), 0);
            let start = whole.bytes.len();
            whole.links.extend(part.links.into_iter().map(|link| Link { at: start + link.at, ..link }));
            whole.bytes.extend(part.bytes);
            whole.align = whole.align.max(align);
        }
        whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.align), 0);
        let count = self.count.unwrap_or(1);
        within(count.saturating_mul(whole.bytes.len() as u64), room)?;
        ensure!(
            count.saturating_mul(whole.links.len() as u64) <= MAX_REPEATED_LINKS,
            "`count` makes too many pointers"
        );
        let copies = if whole.links.is_empty() { 0 } else { count as usize };
        let copy = |start: usize| whole.links.iter().map(move |link| Link { at: start + link.at, ..link.clone() });
        let links = (0..copies).flat_map(|index| copy(index * whole.bytes.len())).collect();
        Ok(Laid { bytes: whole.bytes.repeat(count as usize), links, align: whole.align })
    }
}

/// `f32`, `f32x4`, or OpenCL C's `float` and `float4`.
fn parse_type(name: &str) -> Option<(Scalar, usize)> {
    let vector = |lanes: usize| {
        let element = name.strip_suffix(&lanes.to_string())?;
        let opencl_name = || Some(element).filter(|element| !element.ends_with(|last: char| last.is_ascii_digit()));
        Some((Scalar::named(element.strip_suffix('x').or_else(opencl_name)?)?, lanes))
    };
    Scalar::named(name).map(|scalar| (scalar, 1)).or_else(|| [2, 3, 4, 8, 16].into_iter().find_map(vector))
}

fn within(size: u64, room: u64) -> Result<()> {
    ensure!(size <= room, "its {size} bytes take the launch over the limit of {MAX_BYTES} bytes");
    Ok(())
}

fn zeros(size: u64, room: u64) -> Result<Vec<u8>> {
    within(size, room)?;
    Ok(vec![0; size as usize])
}

/// Wider than TOML's own integers, so that every u64 can be written.
#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Either reading of the bits will do: -1 and 0xffffffff are both an i32 and a u32.
    fn integer(self, scalar: Scalar) -> Result<i128> {
        let count = 1i128 << (scalar.size * 8);
        match self {
            Self::Integer(value) if (-count / 2..count).contains(&value) => Ok(value),
            Self::Integer(value) => bail!("{value} does not fit in {scalar}"),
            Self::Float(value) => bail!("{value:?} is not an integer, as {scalar} needs"),
        }
    }

    fn bits(self, scalar: Scalar) -> Result<u64> {
        if !scalar.is_float() {
            return Ok(self.integer(scalar)? as u64);
        }
        let (value, bits) = (self.float(), scalar.float_bits(self.float()));
        ensure!(value.is_finite() == scalar.float(bits).is_finite(), "{value:?} does not fit in {scalar}");
        Ok(bits)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyNumber;
        impl Visitor<'_> for AnyNumber {
            type Value = Number;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a number")
            }
            fn visit_i64<E>(self, value: i64) -> Result<Number, E> {
                Ok(Number::Integer(value.into()))
            }
            fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
                Ok(Number::Integer(value.into()))
            }
            fn visit_f64<E>(self, value: f64) -> Result<Number, E> {
                Ok(Number::Float(value))
            }
        }
        deserializer.deserialize_any(AnyNumber)
    }
}
