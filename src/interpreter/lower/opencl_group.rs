//! Imports of OpenCL C's work-group and sub-group functions.

use rspirv::spirv::{GroupOperation, Scope};

use super::spirv::opcode;
use super::symbol::Symbol;
use super::writer::{Writer, ids};
use crate::spirv::{Id, Op, Operand};

const OPERATIONS: [(&str, GroupOperation); 4] = [
    ("clustered_reduce_", GroupOperation::ClusteredReduce),
    ("reduce_", GroupOperation::Reduce),
    ("scan_inclusive_", GroupOperation::InclusiveScan),
    ("scan_exclusive_", GroupOperation::ExclusiveScan),
];

/// From `shuffle_xor` to `ShuffleXor`.
fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    name.split('_').filter_map(capitalised).collect()
}

impl Writer<'_> {
    pub(super) fn opencl_group(&mut self, symbol: &Symbol, arguments: &[Id]) -> Option<()> {
        let (family, name) = symbol.name.split_once("group_")?;
        let scope = self.number(if family.ends_with("sub_") { Scope::Subgroup } else { Scope::Workgroup } as u32);
        let scoped = |arguments: &[Id]| [&[scope], arguments].concat();
        match (family, name, arguments) {
            ("wait_", "events", _) => self.give(Op::GroupWaitEvents, &scoped(arguments)),
            ("async_work_", "strided_copy", _) => self.give(Op::GroupAsyncCopy, &scoped(arguments)),
            ("async_work_", "copy", &[to, from, count, event]) => {
                let stride = self.number(1);
                self.give(Op::GroupAsyncCopy, &[scope, to, from, count, stride, event])
            }
            ("intel_sub_", ..) if name.starts_with("block_read") => {
                self.give(Op::SubgroupBlockReadINTEL, arguments).filter(|()| arguments.len() == 1)
            }
            ("intel_sub_", ..) if name.starts_with("block_write") => {
                self.give(Op::SubgroupBlockWriteINTEL, arguments).filter(|()| arguments.len() == 2)
            }
            ("intel_sub_", ..) if name.contains("_matrix_mad_") => self.matrix_product(name, arguments),
            ("intel_sub_", ..) if name.starts_with("2d_block_") => {
                self.block_2d(name.strip_prefix("2d_block_")?, arguments)
            }
            ("intel_sub_", ..) if name.starts_with("shuffle") => {
                self.give(opcode(&format!("Subgroup{}INTEL", camel_case(name)))?, arguments)
            }
            ("work_" | "sub_" | "intel_sub_", ..) => self.exchange(name, symbol.is_signed, scope, arguments),
            _ => None,
        }
    }

    /// `name` is what follows `group_`.
    fn exchange(&mut self, name: &str, is_signed: bool, scope: Id, arguments: &[Id]) -> Option<()> {
        let bare = name.trim_start_matches("non_uniform_");
        let is_uniform = bare == name;
        let of_family = |name: &str| opcode(&format!("Group{}{name}", if is_uniform { "" } else { "NonUniform" }));
        let non_uniform = |name: &str| opcode(&format!("GroupNonUniform{}", camel_case(name)));
        if let Some((combination, operation)) =
            OPERATIONS.iter().find_map(|(prefix, operation)| Some((bare.strip_prefix(prefix)?, *operation)))
        {
            let (&value, cluster) = arguments.split_first()?;
            let prefix = match combination {
                "add" | "mul" | "min" | "max" if self.is_float(value) => "F",
                "add" | "mul" => "I",
                "min" | "max" if is_signed => "S",
                "min" | "max" => "U",
                "and" | "or" | "xor" => "Bitwise",
                _ => "",
            };
            let name = prefix.to_owned() + &camel_case(combination);
            let op = match operation {
                GroupOperation::ClusteredReduce => opcode(&format!("GroupNonUniform{name}")),
                _ => of_family(&name).or_else(|| of_family(&(name + "KHR"))),
            }?;
            let operands = |value| {
                [vec![Operand::Id(scope), Operand::Literal(operation as u32), Operand::Id(value)], ids(cluster)]
                    .concat()
            };
            if !combination.starts_with("logical") {
                return self.give_operands(op, operands(value));
            }
            let (condition, bool) = (self.condition(value), self.scalar_type(Op::TypeBool, &[]));
            let result = self.aside(bool, |this| this.give_operands(op, operands(condition)))?;
            return self.give(Op::UConvert, &[result]);
        }
        let scoped = [&[scope], arguments].concat();
        match (bare, arguments) {
            ("all" | "any", &[value]) => {
                let condition = self.condition(value);
                self.give_truth(of_family(&camel_case(bare))?, &[scope, condition])
            }
            ("ballot", &[value]) => {
                let condition = self.condition(value);
                self.give(Op::GroupNonUniformBallot, &[scope, condition])
            }
            ("broadcast", &[value, ref id @ ..]) if id.len() > 1 => {
                let ty = self.vector_type(self.module.type_of(id[0]), id.len() as u32);
                let id = self.step(Op::CompositeConstruct, ty, id);
                self.give(Op::GroupBroadcast, &[scope, value, id])
            }
            ("broadcast", _) => self.give(of_family("Broadcast")?, &scoped),
            ("elect" | "all_equal" | "inverse_ballot" | "ballot_bit_extract", _) => {
                self.give_truth(non_uniform(bare)?, &scoped)
            }
            ("ballot_bit_count" | "ballot_inclusive_scan" | "ballot_exclusive_scan", &[value]) => {
                let operation = match bare {
                    "ballot_bit_count" => GroupOperation::Reduce,
                    "ballot_inclusive_scan" => GroupOperation::InclusiveScan,
                    _ => GroupOperation::ExclusiveScan,
                };
                let operands = vec![Operand::Id(scope), Operand::Literal(operation as u32), Operand::Id(value)];
                self.give_operands(Op::GroupNonUniformBallotBitCount, operands)
            }
            ("ballot_find_lsb", _) => self.give(Op::GroupNonUniformBallotFindLSB, &scoped),
            ("ballot_find_msb", _) => self.give(Op::GroupNonUniformBallotFindMSB, &scoped),
            ("rotate" | "clustered_rotate", _) => self.give(Op::GroupNonUniformRotateKHR, &scoped),
            _ => self.give(non_uniform(bare)?, &scoped),
        }
    }
}
