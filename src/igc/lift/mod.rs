//! Turns a kernel in one of IGC's LLVM dumps into SPIR-V for the interpreter.
//!
//! Vectors and aggregates are taken apart into scalars, and addresses are computed in bytes. An error names what is
//! not modelled.

mod arithmetic;
mod builder;
mod built_ins;
mod calls;
mod dispatch;
mod expression;
mod function;
mod globals;
mod kernel;
mod memory;
mod operands;
mod spaces;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use super::llvm::{Function, Ir, Resources, Type};
use crate::launch::Launch;
use crate::spirv::{Id, Module};
use builder::{Builder, Lane};

pub struct Lifted {
    pub module: Module,
    /// What was not modelled. A run that needs one of these is undefined, and any other run is not affected.
    pub gaps: BTreeSet<String>,
    /// The sub-group size, if IGC has fixed it.
    pub sub_group_size: Option<u32>,
}

/// What a dump from code generation does not say itself.
#[derive(Clone, Default)]
pub struct Codegen {
    /// Those of the final dump.
    pub resources: Resources,

    /// Whether `0.0 - x` means what it says. IGC also writes a negation so, and emits both as one.
    pub subtracts_from_zero: bool,
}

pub fn lift(dump: &str, launch: &Launch) -> Result<Lifted> {
    lift_with(dump, launch, None)
}

pub fn lift_codegen(dump: &str, launch: &Launch, codegen: &Codegen) -> Result<Lifted> {
    lift_with(dump, launch, Some(codegen))
}

fn lift_with(dump: &str, launch: &Launch, codegen: Option<&Codegen>) -> Result<Lifted> {
    let ir = Ir::new(dump)?;
    let symbol = ir.symbol(&launch.kernel).with_context(|| format!("a dump with no kernel {}", launch.kernel))?;
    let mut lifter = Lifter {
        ir: &ir,
        kernel: symbol,
        resources: codegen.map(|it| &it.resources),
        subtracts_from_zero: codegen.is_none_or(|it| it.subtracts_from_zero),
        out: Builder::new(ir.pointer_bits, calls::has_printf_buffer(dump)),
        program_buffers: FxHashMap::default(),
        printf_buffers: Vec::new(),
        frame: None,
        globals: FxHashMap::default(),
        functions: FxHashMap::default(),
        pending: Vec::new(),
        values: FxHashMap::default(),
        unknown_parameters: Vec::new(),
        gaps: BTreeSet::new(),
    };
    let kernel = lifter.kernel(launch)?;
    while let Some((id, function)) = lifter.pending.pop() {
        lifter.subroutine(id, &function)?;
    }
    let sub_group_size = ir.sub_group_size(symbol);
    let module =
        lifter.out.finish(kernel, &launch.kernel, sub_group_size.or(codegen.and_then(|it| it.resources.lanes)));
    Ok(Lifted { module, gaps: lifter.gaps, sub_group_size })
}

struct Lifter<'a> {
    ir: &'a Ir<'a>,
    kernel: &'a str,
    /// Only in code generation.
    resources: Option<&'a Resources>,
    subtracts_from_zero: bool,
    out: Builder,
    /// The variable that holds all of the program's variables of an address space.
    program_buffers: FxHashMap<u32, Id>,
    printf_buffers: Vec<Id>,
    /// Each variable, with its address space.
    globals: FxHashMap<&'a str, (Id, u32)>,
    functions: FxHashMap<&'a str, Id>,
    /// Functions that are called and not written yet.
    pending: Vec<(Id, Function<'a>)>,
    /// The current function's values.
    values: FxHashMap<&'a str, Value>,
    /// The variable that holds the current function's part of the stack.
    frame: Option<Id>,
    /// Implicit arguments that hold an undefined value here. Passing one on is harmless.
    unknown_parameters: Vec<&'a str>,
    gaps: BTreeSet<String>,
}

#[derive(Clone)]
struct Value {
    ty: Type,
    lanes: Vec<Lane>,
}

impl Value {
    const VOID: Self = Self { ty: Type::Void, lanes: Vec::new() };

    fn lane(&self) -> Result<Lane> {
        match self.lanes[..] {
            [lane] => Ok(lane),
            _ => bail!("a vector in place of a scalar"),
        }
    }
}

impl From<Lane> for Value {
    fn from(lane: Lane) -> Self {
        Self { ty: Type::Scalar(lane.ty), lanes: vec![lane] }
    }
}
