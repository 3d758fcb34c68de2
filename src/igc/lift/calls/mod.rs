//! Calls: to functions in the dump, and to those that only LLVM, IGC or SPIR-V define.

mod collective;
mod gen_isa;
mod igc_library;
mod images;
mod intrinsics;
mod lowered;
mod printf;
mod products;
mod spirv;

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::FPRoundingMode;

pub use images::Resource;
pub use printf::{PRINTF_BUFFER, has_printf_buffer};

use super::builder::Lane;
use super::{Lifter, Value};
use crate::igc::llvm::{Cursor, Type};

/// Intrinsics that tell the optimiser or the debugger something and do nothing.
const HINTS: &[&str] = &[
    "@llvm.assume",
    "@llvm.lifetime.",
    "@llvm.dbg.",
    "@llvm.experimental.noalias.",
    "@llvm.genx.GenISA.CatchAllDebugLine",
];

struct Call {
    returns: Type,
    arguments: Vec<Value>,
}

impl Call {
    fn scalars(&self) -> Result<Vec<Lane>> {
        self.arguments.iter().map(Value::lane).collect()
    }
}

impl<'a> Lifter<'a> {
    pub fn call(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        // The callee comes first, so that a type that is not modelled is blamed on it.
        let symbol = cursor.tokens().find(|token| token.starts_with('@')).unwrap_or("an indirect call");
        if HINTS.iter().any(|hint| symbol.starts_with(hint)) {
            return Ok(Value::VOID);
        }
        let name = symbol.trim_start_matches('@');
        if matches!(unmangled(name), "printf" | "__spirv_ocl_printf") && !self.ir.defines(symbol) {
            return self.out.int(32, 0).map(Value::from);
        }
        let call = self.read_call(symbol, cursor).with_context(|| name.to_owned())?;
        if self.ir.defines(symbol) {
            return self.call_function(symbol, call.returns, &call.arguments).with_context(|| name.to_owned());
        }
        let modelled = if let Some(rest) = name.strip_prefix("llvm.genx.GenISA.") {
            self.gen_isa(without_overloads(rest), &call)
        } else if let Some(rest) = name.strip_prefix("llvm.") {
            self.intrinsic(without_overloads(rest), &call)
        } else if let Some(rest) = name.strip_prefix("__builtin_IB_") {
            self.igc_built_in(rest, &call)
        } else if let Some(rest) = unmangled(name).strip_prefix("__spirv_") {
            self.spirv_call(rest, &call)
        } else {
            bail!("{name}")
        };
        // The user gets the callee's name, which says more than a reason such as "unknown".
        modelled.map_err(|_| anyhow::anyhow!("{name}"))
    }

    fn read_call(&mut self, symbol: &str, cursor: &mut Cursor<'a>) -> Result<Call> {
        let returns = self.ir.ty(cursor)?;
        ensure!(cursor.take() == symbol, "a function pointer or inline assembly");
        cursor.expect("(")?;
        let mut arguments = Vec::new();
        while !cursor.eat(")") {
            arguments.push(self.typed_operand(cursor)?);
            cursor.eat(",");
        }
        Ok(Call { returns, arguments })
    }
}

/// An intrinsic's name less the types that end it, such as `.v4i32.p1`.
fn without_overloads(name: &str) -> &str {
    let starts_type = |text: &[u8]| matches!(text, [b'.', b'i' | b'f' | b'p' | b'v', b'0'..=b'9']);
    &name[..name.as_bytes().windows(3).position(starts_type).unwrap_or(name.len())]
}

/// The name in `_Z<length><name><parameters>`.
fn unmangled(symbol: &str) -> &str {
    let name = symbol.strip_prefix("_Z").and_then(|rest| {
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    name.unwrap_or(symbol)
}

fn rounding_mode(suffix: &str) -> Option<FPRoundingMode> {
    Some(match suffix {
        "rte" => FPRoundingMode::RTE,
        "rtz" => FPRoundingMode::RTZ,
        "rtp" => FPRoundingMode::RTP,
        "rtn" => FPRoundingMode::RTN,
        _ => return None,
    })
}
