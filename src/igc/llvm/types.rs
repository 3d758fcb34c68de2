//! LLVM's types, with typed or opaque pointers, and their layout under the SPIR data layout.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::Ir;
use super::cursor::{Cursor, integer_bits};

const MAX_DEPTH: u32 = 64;
const MAX_BYTES: u64 = 1 << 32;
const MAX_LANES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// 1 to 64 bits.
    Int(u32),
    Float(u32),
    /// With its address space.
    Pointer(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Scalar, u64),
    Array(Rc<Type>, u64),
    Struct { members: Rc<[Type]>, packed: bool },
}

impl<'a> Ir<'a> {
    /// Reads a type. A function type reads as what it returns.
    pub fn ty(&self, cursor: &mut Cursor<'a>) -> Result<Type> {
        self.nested_type(cursor, 0)
    }

    fn nested_type(&self, cursor: &mut Cursor<'a>, depth: u32) -> Result<Type> {
        ensure!(depth < MAX_DEPTH, "a type that is nested too deeply");
        let mut ty = match cursor.take() {
            "void" => Type::Void,
            "half" => Type::Scalar(Scalar::Float(16)),
            "float" => Type::Scalar(Scalar::Float(32)),
            "double" => Type::Scalar(Scalar::Float(64)),
            "ptr" => Type::Scalar(Scalar::Pointer(address_space(cursor)?)),
            "{" => self.members(cursor, false, depth)?,
            "<" if cursor.eat("{") => {
                let ty = self.members(cursor, true, depth)?;
                cursor.expect(">")?;
                ty
            }
            open @ ("<" | "[") => {
                let count = cursor.number()?;
                cursor.expect("x")?;
                let element = self.nested_type(cursor, depth + 1)?;
                let _closing = cursor.take();
                ensure!(self.size(&element).saturating_mul(count) <= MAX_BYTES, "a type of more than 4 GiB");
                match element {
                    Type::Scalar(scalar) if open == "<" => Type::Vector(scalar, count),
                    element => Type::Array(element.into(), count),
                }
            }
            // What a pointer points to does not matter, and may hold that pointer.
            name if name.starts_with('%') && matches!(cursor.peek(), "*" | "addrspace") => Type::Void,
            name => match (integer_bits(name), self.types.get(name)) {
                (Some(bits @ 1..=64), _) => Type::Scalar(Scalar::Int(bits)),
                (_, Some(&(mut definition))) => self.nested_type(&mut definition, depth + 1)?,
                _ => bail!("the type {name}"),
            },
        };
        loop {
            match cursor.peek() {
                "(" => drop(cursor.group()),
                "*" | "addrspace" => {
                    ty = Type::Scalar(Scalar::Pointer(address_space(cursor)?));
                    cursor.expect("*")?;
                }
                _ => return Ok(ty),
            }
        }
    }

    fn members(&self, cursor: &mut Cursor<'a>, packed: bool, depth: u32) -> Result<Type> {
        let mut members = Vec::new();
        while !cursor.eat("}") {
            members.push(self.nested_type(cursor, depth + 1)?);
            cursor.eat(",");
        }
        Ok(Type::Struct { members: members.into(), packed })
    }

    pub fn bits(&self, scalar: Scalar) -> u32 {
        match scalar {
            Scalar::Int(bits) | Scalar::Float(bits) => bits,
            Scalar::Pointer(_) => self.pointer_bits,
        }
    }

    /// The distance in bytes between two elements of an array of `ty`.
    pub fn size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Void => 0,
            &Type::Scalar(scalar) => u64::from(self.bits(scalar)).div_ceil(8).next_power_of_two(),
            &Type::Vector(scalar, count) => (u64::from(self.bits(scalar)) * count).div_ceil(8).next_power_of_two(),
            Type::Array(element, count) => self.size(element) * count,
            Type::Struct { members, packed } => {
                let end = members.iter().fold(0, |end, member| self.place(end, member, *packed) + self.size(member));
                end.next_multiple_of(self.align(ty))
            }
        }
    }

    pub fn align(&self, ty: &Type) -> u64 {
        match ty {
            Type::Scalar(_) | Type::Vector(..) => self.size(ty),
            Type::Array(element, _) => self.align(element),
            Type::Struct { members, packed: false } => members.iter().map(|m| self.align(m)).max().unwrap_or(1),
            Type::Struct { packed: true, .. } | Type::Void => 1,
        }
    }

    /// The offset of a member that follows `end` bytes of its struct.
    fn place(&self, end: u64, member: &Type, packed: bool) -> u64 {
        end.next_multiple_of(if packed { 1 } else { self.align(member) })
    }

    /// Each member of a struct, with its offset.
    pub fn offsets<'t>(&self, members: &'t [Type], packed: bool) -> impl Iterator<Item = (u64, &'t Type)> {
        members.iter().scan(0u64, move |end, member| {
            let offset = self.place(*end, member, packed);
            *end = offset + self.size(member);
            Some((offset, member))
        })
    }

    /// The scalars that make up a value of type `ty`, in order, each with its offset in memory.
    pub fn lanes(&self, ty: &Type) -> Result<Vec<(u64, Scalar)>> {
        let mut lanes = Vec::new();
        self.collect_lanes(ty, 0, &mut lanes).context("a value of more than a million scalars")?;
        Ok(lanes)
    }

    fn collect_lanes(&self, ty: &Type, start: u64, lanes: &mut Vec<(u64, Scalar)>) -> Option<()> {
        let mut repeat = |element: &Type, count: u64| {
            let stride = self.size(element);
            let count = if stride == 0 { 0 } else { count };
            (0..count).try_for_each(|index| self.collect_lanes(element, start + index * stride, lanes))
        };
        match ty {
            Type::Void => Some(()),
            &Type::Vector(scalar, count) => repeat(&Type::Scalar(scalar), count),
            Type::Array(element, count) => repeat(element, *count),
            &Type::Scalar(scalar) => (lanes.len() < MAX_LANES).then(|| lanes.push((start, scalar))),
            Type::Struct { members, packed } => self
                .offsets(members, *packed)
                .try_for_each(|(at, member)| self.collect_lanes(member, start + at, lanes)),
        }
    }
}

impl Type {
    /// False if it holds a vector such as `<8 x i1>`, whose elements LLVM packs with no padding.
    pub fn has_byte_layout(&self) -> bool {
        match self {
            Self::Vector(Scalar::Int(bits), _) => matches!(bits, 8 | 16 | 32 | 64),
            Self::Array(element, _) => element.has_byte_layout(),
            Self::Struct { members, .. } => members.iter().all(Self::has_byte_layout),
            _ => true,
        }
    }

    /// The type of a scalar, or of each element of a vector.
    pub fn scalar(&self) -> Result<Scalar> {
        match *self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Ok(scalar),
            _ => bail!("an aggregate in place of a scalar"),
        }
    }

    /// A type of the same shape with other elements.
    pub fn with_scalar(&self, scalar: Scalar) -> Self {
        match *self {
            Self::Vector(_, count) => Self::Vector(scalar, count),
            _ => Self::Scalar(scalar),
        }
    }
}

fn address_space(cursor: &mut Cursor) -> Result<u32> {
    Ok(if cursor.eat("addrspace") { cursor.group().number()?.try_into()? } else { 0 })
}
