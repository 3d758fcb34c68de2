//! Constants, and the prologue that computes them and the global variables.

use super::image::constant_sampler;
use super::{Decoded, Decoder, UNKNOWN};
use crate::interpreter::program::{Code, Shape};
use crate::interpreter::value::{Cause, Lane, Site, mask};
use crate::spirv::{Instruction, Op};

impl Decoder<'_> {
    /// What the registers of a value hold at first. A global that takes computing is queued for the prologue.
    pub(super) fn initial_lane(&mut self, position: usize, shape: &Shape) -> Lane {
        let (definition, site) = (&self.module[position], position as Site);
        if definition.op == Op::Undef {
            return Lane::undefined(Cause::Undef, site);
        }
        if let Some(bits) = self.module.constant_bits(definition.result) {
            return Lane::known(bits & shape.leaves.first().map_or(0, |leaf| mask(leaf.scalar.bits)));
        }
        if definition.op == Op::ConstantSampler {
            return constant_sampler(definition).map_or(Lane::undefined(Cause::Unmodelled, site), Lane::known);
        }
        if position < self.module.globals().len() || definition.op.is_constant() {
            self.pending.push(position);
        }
        Lane::undefined(Cause::Unmodelled, site)
    }

    /// Emits the queued globals in the module's order. One that fails stays unknown, which matters only if it is used.
    pub(super) fn prologue(&mut self) {
        let start = self.program.steps.len();
        while let Some(position) = self.pending.pop() {
            self.site = position as Site;
            let before = self.program.steps.len();
            if self.global(&self.module[position]).is_err() {
                self.program.steps.truncate(before);
            }
        }
        // A constant may hold the address of a variable, and a variable may start as that constant.
        self.program.steps[start..].sort_by_key(|step| match step.code {
            Code::Variable { .. } => (0, step.site),
            Code::Initialise { .. } => (2, step.site),
            _ => (1, step.site),
        });
    }

    fn global(&mut self, global: &Instruction) -> Decoded {
        match global.op {
            Op::Variable | Op::UntypedVariableKHR => self.global_variable(global),
            Op::SpecConstantOp => {
                let op = Op::from_u32(global.word(0)).ok_or(UNKNOWN)?;
                let inner =
                    Instruction::new(op, global.result_type, global.result, global.operands.iter().skip(1).copied());
                let pure = [Self::arithmetic, Self::floating, Self::conversion, Self::composite, Self::address];
                self.first_to_know(&inner, &pure)
            }
            _ => self.composite(global),
        }
    }
}
