//! Imports of OpenCL C's built-in functions, and of the few others that drivers resolve.

use rspirv::spirv::{BuiltIn, StorageClass};

use super::spirv::{function, opcode, rounding};
use super::symbol::Symbol;
use super::writer::Writer;
use crate::spirv::{Id, Op, Operand, Type};

fn built_in(name: &str) -> Option<BuiltIn> {
    Some(match name.strip_prefix("get_")? {
        "work_dim" => BuiltIn::WorkDim,
        "global_size" => BuiltIn::GlobalSize,
        "global_id" => BuiltIn::GlobalInvocationId,
        "global_offset" => BuiltIn::GlobalOffset,
        "global_linear_id" => BuiltIn::GlobalLinearId,
        "local_size" => BuiltIn::WorkgroupSize,
        "enqueued_local_size" => BuiltIn::EnqueuedWorkgroupSize,
        "local_id" => BuiltIn::LocalInvocationId,
        "local_linear_id" => BuiltIn::LocalInvocationIndex,
        "num_groups" => BuiltIn::NumWorkgroups,
        "group_id" => BuiltIn::WorkgroupId,
        "sub_group_size" => BuiltIn::SubgroupSize,
        "max_sub_group_size" => BuiltIn::SubgroupMaxSize,
        "num_sub_groups" => BuiltIn::NumSubgroups,
        "enqueued_num_sub_groups" => BuiltIn::NumEnqueuedSubgroups,
        "sub_group_id" => BuiltIn::SubgroupId,
        "sub_group_local_id" => BuiltIn::SubgroupLocalInvocationId,
        "sub_group_eq_mask" => BuiltIn::SubgroupEqMask,
        "sub_group_ge_mask" => BuiltIn::SubgroupGeMask,
        "sub_group_gt_mask" => BuiltIn::SubgroupGtMask,
        "sub_group_le_mask" => BuiltIn::SubgroupLeMask,
        "sub_group_lt_mask" => BuiltIn::SubgroupLtMask,
        _ => return None,
    })
}

fn relation(name: &str) -> Option<Op> {
    Some(match name {
        "isequal" => Op::FOrdEqual,
        "isnotequal" => Op::FUnordNotEqual,
        "isgreater" => Op::FOrdGreaterThan,
        "isgreaterequal" => Op::FOrdGreaterThanEqual,
        "isless" => Op::FOrdLessThan,
        "islessequal" => Op::FOrdLessThanEqual,
        "islessgreater" => Op::FOrdNotEqual,
        "isordered" => Op::Ordered,
        "isunordered" => Op::Unordered,
        "isfinite" => Op::IsFinite,
        "isinf" => Op::IsInf,
        "isnan" => Op::IsNan,
        "isnormal" => Op::IsNormal,
        "signbit" => Op::SignBitSet,
        _ => return None,
    })
}

impl Writer<'_> {
    pub(super) fn opencl_import(&mut self, symbol: &Symbol, arguments: &[Id]) -> Option<()> {
        let name = symbol.name.as_str();
        if let Some(which) = built_in(name) {
            return self.give_built_in(which, arguments);
        }
        if let Some(op) = relation(name) {
            return self.give_truth(op, arguments);
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            _ if name.ends_with("barrier") || name.ends_with("_fence") && name != "get_fence" => {
                self.opencl_barrier(name, arguments)
            }
            _ if name.contains("_image") || name.contains("_sampler") => self.opencl_image(name, arguments),
            _ if starts(&["atomic_", "atom_"]) => self.opencl_atomic(symbol, arguments),
            _ if name.contains("group_") => self.opencl_group(symbol, arguments),
            _ if starts(&["convert_"]) => self.convert(symbol, *arguments.first()?),
            _ if starts(&["vload", "vstore"]) => self.vector_access(name, arguments),
            _ if starts(&["intel_convert_bfloat16"]) => self.give(Op::ConvertFToBF16INTEL, arguments),
            _ if starts(&["intel_convert_as_bfloat16"]) => self.give(Op::ConvertBF16ToFINTEL, arguments),
            "any" | "all" => self.any_or_all(if name == "any" { Op::Any } else { Op::All }, *arguments.first()?),
            "dot" if self.is_float(*arguments.first()?) => self.give(Op::Dot, arguments),
            _ if name == "dot" || starts(&["dot_"]) => self.integer_dot(symbol, arguments),
            "__to_global" | "__to_local" | "__to_private" | "to_global" | "to_local" | "to_private" => {
                let Type::Pointer { storage, .. } = self.module.ty(self.result_type) else { return None };
                let operands = vec![Operand::Id(*arguments.first()?), Operand::Literal(storage as u32)];
                self.give_operands(Op::GenericCastToPtrExplicit, operands).filter(|()| storage != StorageClass::Generic)
            }
            _ => match name.strip_prefix("__devicelib_Convert") {
                Some(conversion) => self.library_conversion(conversion, arguments),
                None => self.math(symbol, arguments),
            },
        }
    }

    /// One that OpenCL.std has under the same name, or with a prefix or a suffix for the operands' type.
    fn math(&mut self, symbol: &Symbol, arguments: &[Id]) -> Option<()> {
        let name = match (symbol.name.as_str(), self.is_float(*arguments.first()?)) {
            ("min", true) => "fmin_common",
            ("max", true) => "fmax_common",
            ("clamp", true) => "fclamp",
            (name, _) => name,
        };
        let for_integers = || function(&format!("{}_{name}", if symbol.is_signed { 's' } else { 'u' }));
        self.give_call(function(name).or_else(for_integers)?, arguments, None)
    }

    /// From `vstore_half4_rtz` to `vstore_halfn_r`, and so on.
    fn vector_access(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        let mode = rounding(name);
        let sized = if mode.is_some() { name.rsplit_once('_')?.0 } else { name };
        let base = sized.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let lanes = if base.len() < sized.len() || base.contains("a_") { "n" } else { "" };
        self.give_call(function(&format!("{base}{lanes}{}", if mode.is_some() { "_r" } else { "" }))?, arguments, mode)
    }

    fn convert(&mut self, symbol: &Symbol, from: Id) -> Option<()> {
        let to_float = matches!(self.module.ty(self.module.lanes(self.result_type).0), Type::Float { .. });
        let (to_signed, saturates) = (!symbol.name.starts_with("convert_u"), symbol.name.contains("_sat"));
        let op = match (self.is_float(from), to_float, symbol.is_signed, to_signed) {
            (true, true, ..) => Op::FConvert,
            (true, false, _, true) => Op::ConvertFToS,
            (true, false, _, false) => Op::ConvertFToU,
            (false, true, true, _) => Op::ConvertSToF,
            (false, true, false, _) => Op::ConvertUToF,
            (.., true, false) if saturates => Op::SatConvertSToU,
            (.., false, true) if saturates => Op::SatConvertUToS,
            (.., true, _) => Op::SConvert,
            (.., false, _) => Op::UConvert,
        };
        self.decorate_conversion(&symbol.name);
        self.give(op, &[from])
    }

    /// They test the highest bit of each lane.
    fn any_or_all(&mut self, op: Op, value: Id) -> Option<()> {
        let bools = self.like(self.module.type_of(value), Op::TypeBool, &[]);
        let signs = self.step(Op::SignBitSet, bools, &[value]);
        self.give_truth(op, &[signs])
    }

    /// DPC++ links a library for `__devicelib_ConvertFToBF16INTEL` and its inverse, which take a reference.
    fn library_conversion(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        let (op, &[pointer]) = (opcode(&format!("Convert{name}"))?, arguments) else { return None };
        let from = match op {
            Op::ConvertFToBF16INTEL => self.scalar_type(Op::TypeFloat, &[32]),
            Op::ConvertBF16ToFINTEL => self.int_type(16),
            _ => return None,
        };
        let value = self.step(Op::Load, from, &[pointer]);
        self.give(op, &[value])
    }
}
