//! Atomics and execution scopes.

use rspirv::spirv::Scope;

use super::Audit;
use crate::spirv::{Instruction, Op, Type};

const ATOMIC_WIDTH: &str = "an integer atomic must be 32 or 64 bits wide";
const SCOPE: &str = "a barrier or a group instruction must have a work-group or a sub-group as its execution scope";
const COPY_SCOPE: &str = "an asynchronous copy must have a work-group as its execution scope";

impl Audit<'_> {
    pub(super) fn operations(&mut self) {
        use Op::*;
        let module = self.module;
        for instruction in module.instructions() {
            let within = |first, last| instruction.is_within(first, last);
            if within(AtomicLoad, AtomicXor) {
                self.atomic(instruction);
            } else if instruction.op == ControlBarrier
                || within(GroupAsyncCopy, GroupSMax)
                || within(GroupNonUniformElect, GroupNonUniformQuadSwap)
                || within(GroupIMulKHR, GroupLogicalXorKHR)
            {
                self.execution_scope(instruction);
            }
        }
    }

    fn atomic(&mut self, atomic: &Instruction) {
        let ty = if atomic.op == Op::AtomicStore { self.module.type_of(atomic.word(3)) } else { atomic.result_type };
        let is_allowed = match self.module.ty(ty) {
            Type::Int { bits: 16 } => self.extensions.contains("SPV_INTEL_16bit_atomics"),
            Type::Int { bits } => bits == 32 || bits == 64,
            _ => true,
        };
        if !is_allowed {
            let found = format!("an {} works on {}", atomic.name(), self.describe(ty));
            self.report(ATOMIC_WIDTH, found, "has only 32-bit and 64-bit integer atomics");
        }
    }

    fn execution_scope(&mut self, instruction: &Instruction) {
        let (module, operand) = (self.module, instruction.word(0));
        // The host may override a spec constant.
        let is_fixed = module.def(operand).is_some_and(|scope| matches!(scope.op, Op::Constant | Op::ConstantNull));
        let Some(scope) = module.constant_bits(operand).filter(|_| is_fixed) else { return };
        let Some(scope) = Scope::from_u32(scope as u32) else { return };
        let (rule, wanted) = match (instruction.op, scope) {
            (_, Scope::Workgroup) => return,
            (Op::GroupAsyncCopy | Op::GroupWaitEvents, _) => (COPY_SCOPE, "requires Workgroup"),
            (_, Scope::Subgroup) => return,
            (Op::ControlBarrier, Scope::Device) if self.extensions.contains("SPV_INTEL_device_barrier") => return,
            _ => (SCOPE, "requires Workgroup or Subgroup"),
        };
        self.report(rule, format!("an {} has the execution scope {scope:?}", instruction.name()), wanted);
    }
}
