//! Imports of OpenCL C's atomics, fences and barriers.

use rspirv::spirv::{MemorySemantics as Semantics, Scope};

use super::symbol::Symbol;
use super::writer::Writer;
use crate::spirv::{Id, NO_ID, Op, Type};

/// By the value of a `memory_scope`.
const SCOPES: [Scope; 5] = [Scope::Invocation, Scope::Workgroup, Scope::Device, Scope::CrossDevice, Scope::Subgroup];

/// By the value of a `memory_order`, which has no use for 1.
const ORDERS: [Semantics; 6] = [
    Semantics::empty(),
    Semantics::ACQUIRE,
    Semantics::ACQUIRE,
    Semantics::RELEASE,
    Semantics::ACQUIRE_RELEASE,
    Semantics::SEQUENTIALLY_CONSISTENT,
];

/// By the bit of a `cl_mem_fence_flags`.
const MEMORIES: [Semantics; 3] =
    [Semantics::WORKGROUP_MEMORY, Semantics::CROSS_WORKGROUP_MEMORY, Semantics::IMAGE_MEMORY];

impl Writer<'_> {
    fn scope(&mut self, given: Option<&Id>, usual: Scope) -> Option<Id> {
        let scope = given.map_or(Some(usual), |&id| SCOPES.get(self.constant(id)? as usize).copied())?;
        Some(self.number(scope as u32))
    }

    fn order(&self, given: Option<&Id>, usual: Semantics) -> Option<Semantics> {
        given.map_or(Some(usual), |&id| ORDERS.get(self.constant(id)? as usize).copied())
    }

    pub(super) fn opencl_barrier(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        let (flags, rest) = (self.constant(*arguments.first()?)?, &arguments[1..]);
        let (execution, order, scope) = match name {
            "barrier" | "work_group_barrier" => (Some(Scope::Workgroup), Semantics::ACQUIRE_RELEASE, rest.first()),
            "sub_group_barrier" => (Some(Scope::Subgroup), Semantics::ACQUIRE_RELEASE, rest.first()),
            "mem_fence" => (None, Semantics::ACQUIRE_RELEASE, None),
            "read_mem_fence" => (None, Semantics::ACQUIRE, None),
            "write_mem_fence" => (None, Semantics::RELEASE, None),
            "atomic_work_item_fence" => (None, self.order(Some(rest.first()?), Semantics::empty())?, rest.get(1)),
            _ => return None,
        };
        let memories = MEMORIES.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
        let semantics = self.number(memories.fold(order, |all, (_, &memory)| all | memory).bits());
        let scope = self.scope(scope, execution.unwrap_or(Scope::Workgroup))?;
        match execution.map(|execution| self.number(execution as u32)) {
            Some(execution) => self.give(Op::ControlBarrier, &[execution, scope, semantics]),
            None => self.give(Op::MemoryBarrier, &[scope, semantics]),
        }
    }

    pub(super) fn opencl_atomic(&mut self, symbol: &Symbol, arguments: &[Id]) -> Option<()> {
        let name = symbol.name.split_once('_')?.1.trim_end_matches("_explicit");
        let is_float = matches!(self.module.ty(self.result_type), Type::Float { .. });
        let by_type = |float, signed, unsigned| match (is_float, symbol.is_signed) {
            (true, _) => float,
            (_, true) => signed,
            _ => unsigned,
        };
        // With its number of values.
        let (op, values) = match name.trim_start_matches("fetch_") {
            "init" => return self.give(Op::Store, arguments),
            "load" => (Op::AtomicLoad, 0),
            "inc" => (Op::AtomicIIncrement, 0),
            "dec" => (Op::AtomicIDecrement, 0),
            "flag_test_and_set" => (Op::AtomicFlagTestAndSet, 0),
            "flag_clear" => (Op::AtomicFlagClear, 0),
            "store" => (Op::AtomicStore, 1),
            "xchg" | "exchange" => (Op::AtomicExchange, 1),
            "add" => (by_type(Op::AtomicFAddEXT, Op::AtomicIAdd, Op::AtomicIAdd), 1),
            "sub" => (by_type(Op::AtomicFAddEXT, Op::AtomicISub, Op::AtomicISub), 1),
            "min" => (by_type(Op::AtomicFMinEXT, Op::AtomicSMin, Op::AtomicUMin), 1),
            "max" => (by_type(Op::AtomicFMaxEXT, Op::AtomicSMax, Op::AtomicUMax), 1),
            "and" => (Op::AtomicAnd, 1),
            "or" => (Op::AtomicOr, 1),
            "xor" => (Op::AtomicXor, 1),
            "cmpxchg" | "compare_exchange_strong" | "compare_exchange_weak" => (Op::AtomicCompareExchange, 2),
            _ => return None,
        };
        let (&pointer, rest) = arguments.split_first()?;
        let (values, explicit) = rest.split_at_checked(values)?;
        let is_old = ["inc", "dec", "xchg", "cmpxchg", "add", "sub", "min", "max", "and", "or", "xor"].contains(&name);
        let usual = if is_old { Semantics::empty() } else { Semantics::SEQUENTIALLY_CONSISTENT };
        let orders = 1 + usize::from(op == Op::AtomicCompareExchange);
        let scope = self.scope(explicit.get(orders), Scope::Device)?;
        let [order, on_failure] = [0, orders - 1].map(|index| self.order(explicit.get(index), usual));
        let [order, on_failure] = [order?, on_failure?].map(|order| self.number(order.bits()));
        match *values {
            [expected, new] if is_old => self.give(op, &[pointer, scope, order, on_failure, new, expected]),
            [place, new] => {
                let ty = self.module.type_of(new);
                let expected = self.step(Op::Load, ty, &[place]);
                let found = self.step(op, ty, &[pointer, scope, order, on_failure, new, expected]);
                self.step(Op::Store, NO_ID, &[place, found]);
                let bits = self.int_type(self.module.layout(ty)?.size as u32 * 8);
                let both = [found, expected].map(|value| self.step(Op::Bitcast, bits, &[value]));
                self.give_truth(Op::IEqual, &both)
            }
            [value] if is_float && name.ends_with("sub") => {
                let negated = self.step(Op::FNegate, self.result_type, &[value]);
                self.give(op, &[pointer, scope, order, negated])
            }
            _ => self.give(op, &[&[pointer, scope, order], values].concat()),
        }
    }
}
