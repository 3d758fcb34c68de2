//! Statements, a line each. Loops end after a few rounds.

use super::features::Feature::*;
use super::places::Place;
use super::types::{Kind, UINT};
use super::writer::Writer;

/// Each has four counters of its own, because the order of different operations would matter.
const ATOMICS: [&str; 6] = ["add", "xor", "min", "max", "and", "or"];

pub const COUNTERS: usize = ATOMICS.len() * 4;

#[derive(Clone, Copy)]
pub struct Scope {
    /// How much deeper blocks may nest.
    pub depth: u32,
    /// Every work-item of the group gets here, equally often.
    pub is_together: bool,
    /// The innermost loop has no barrier or group operation.
    pub may_break: bool,
}

impl Scope {
    fn inner(self) -> Self {
        Self { depth: self.depth - 1, ..self }
    }

    fn divergent(self) -> Self {
        Self { is_together: false, ..self.inner() }
    }
}

type Form = fn(&mut Writer, Scope) -> String;

impl Writer {
    pub fn statements(&mut self, count: usize, scope: Scope) -> String {
        let is_kernel = self.result.is_none();
        let may_return = !(is_kernel && (self.has(LocalMemory) || self.has(SubGroups)));
        let mut forms: Vec<Form> = vec![Self::assignment; 3];
        forms.extend(self.allowed::<Form>(&[(Structs, Self::struct_copy)]));
        if !self.functions.is_empty() {
            forms.push(Self::call);
        }
        if is_kernel {
            forms.extend(self.allowed::<Form>(&[(GenericPointers, Self::repoint), (Atomics, Self::atomic)]));
        }
        if scope.is_together {
            forms
                .extend(self.allowed::<Form>(&[(LocalMemory, Self::exchange), (SubGroups, Self::sub_group)]).repeat(2));
        } else if may_return {
            forms.extend(self.allowed::<Form>(&[(Returns, Self::early_return)]));
        }
        if scope.may_break {
            forms.push(|writer, _| format!("if {} {};\n", writer.condition(), writer.pick(&["break", "continue"])));
        }
        if scope.depth > 0 {
            let blocks =
                self.allowed::<Form>(&[(Branches, Self::branch), (Switches, Self::switch), (Loops, Self::repeat)]);
            forms.extend(blocks.repeat(scope.depth as usize));
        }
        (0..count).map(|_| self.pick(&forms)(self, scope)).collect()
    }

    fn block(&mut self, scope: Scope) -> String {
        let count = self.random.usize(1..=2 + scope.depth as usize);
        self.statements(count, scope)
    }

    /// Mostly keeps the old value in play, so that an earlier mistake reaches the output.
    fn assignment(&mut self, _: Scope) -> String {
        let (target, ty) = self.target();
        let value = self.integer(ty, 2);
        let operators: &[_] = if ty.is_signed() { &["^=", "^=", "^=", "="] } else { &["^=", "+=", "-=", "="] };
        format!("{target} {} {value};\n", self.pick(operators))
    }

    /// Mixes in a scalar, which is computed first because it may have side effects.
    fn absorb(&mut self, value: &str) -> String {
        let (target, ty) = self.target();
        format!("{{ {} got = {value}; {target} ^= got; }}\n", ty.scalar())
    }

    fn struct_copy(&mut self, scope: Scope) -> String {
        let change = self.assignment(scope);
        format!("{{ State old = s; {} if {} s = old; }}\n", change.trim_end(), self.condition())
    }

    fn call(&mut self, _: Scope) -> String {
        let function = &self.functions[self.random.usize(..self.functions.len())];
        let (name, result, parameters) = (function.name.clone(), function.result, function.parameters.clone());
        let mut arguments: Vec<_> = parameters.into_iter().map(|ty| self.integer(ty, 0)).collect();
        arguments.extend(
            ["g", "n"].into_iter().chain(self.allowed(&[(Structs, "s"), (GenericPointers, "p")])).map(String::from),
        );
        let lane = if result.lanes > 1 { format!("[{}]", self.random.usize(..result.lanes)) } else { String::new() };
        self.absorb(&format!("{name}({}){lane}", arguments.join(", ")))
    }

    fn repoint(&mut self, _: Scope) -> String {
        let mut arrays = vec!["spare", "own"];
        arrays.extend(self.allowed(&[(LocalMemory, "mine")]));
        self.random.shuffle(&mut arrays);
        match self.random.u8(..5) {
            0 | 1 if self.has(SpaceCasts) => {
                let space = self.pick(&["global", "local", "private"]);
                self.absorb(&format!("to_{space}(p) ? to_{space}(p)[1] : 7"))
            }
            3 => format!("if {} p = {};\n", self.condition(), arrays[0]),
            _ => format!("p = {} ? (uint *){} : (uint *){};\n", self.condition(), arrays[0], arrays[1]),
        }
    }

    fn atomic(&mut self, _: Scope) -> String {
        let counters = if self.has(LocalMemory) && self.one_in(2) { "tally" } else { "totals" };
        let operation = self.random.usize(..ATOMICS.len());
        let (index, value) = (self.index(4), self.integer(UINT, 1));
        let ty = if ATOMICS[operation] == "min" { "int" } else { "uint" };
        let space = if counters == "tally" { "local" } else { "global" };
        let counter = format!("({space} {ty} *){counters} + {} + {index}", operation * 4);
        format!("atomic_{}({counter}, ({ty}){value});\n", ATOMICS[operation])
    }

    /// Reads another work-item's local memory. Nobody writes it between the barriers.
    fn exchange(&mut self, _: Scope) -> String {
        let index = self.index(self.group_size * 4);
        let barrier = "barrier(CLK_LOCAL_MEM_FENCE);";
        format!("{{ {barrier} uint seen = shared[{index}]; {barrier} {} }}\n", self.absorb("seen").trim_end())
    }

    fn sub_group(&mut self, _: Scope) -> String {
        let ty = self.scalar_type();
        let ty = ty.with_bits(ty.bits.max(32));
        let (size, value) = (self.sub_group_size, self.integer(ty, 1));
        let call = match self.random.u8(..9) {
            0 => format!("sub_group_broadcast({value}, {} % {size})", self.pick(&["n", "0", "5", "31"])),
            1 | 2 => format!("intel_sub_group_shuffle({value}, {})", self.index(size)),
            3 => format!("intel_sub_group_shuffle_xor({value}, {})", self.random.usize(1..size)),
            4 => {
                let (way, other) = (self.pick(&["up", "down"]), self.read(ty));
                format!("intel_sub_group_shuffle_{way}({value}, {other}, {})", self.index(size))
            }
            5 => format!("!sub_group_{}{}", self.pick(&["any", "all"]), self.condition()),
            _ => {
                let (fold, operation) =
                    (self.pick(&["reduce", "scan_inclusive", "scan_exclusive"]), self.pick(&["add", "min", "max"]));
                let ty = if operation == "add" { ty.with_kind(Kind::Unsigned) } else { ty };
                format!("sub_group_{fold}_{operation}(({ty}){value})")
            }
        };
        self.absorb(&call)
    }

    fn early_return(&mut self, _: Scope) -> String {
        let condition = self.condition();
        match self.result {
            Some(ty) => format!("if {condition} return {};\n", self.integer(ty, 1)),
            // Most work-items go on to write their results.
            None => format!("if (g % 4 == 1 && {condition}) {{ own[0] = {}; return; }}\n", self.integer(UINT, 1)),
        }
    }

    fn branch(&mut self, scope: Scope) -> String {
        let (condition, scope) = if self.one_in(5) {
            (format!("(n & {})", 1 << self.random.u8(..8)), scope.inner())
        } else {
            (self.condition(), scope.divergent())
        };
        let other = if self.one_in(2) { format!(" else {{\n{}}}", self.block(scope)) } else { String::new() };
        format!("if {condition} {{\n{}}}{other}\n", self.block(scope))
    }

    fn switch(&mut self, scope: Scope) -> String {
        // With its top bit in use, LLVM cannot narrow the selector to a width that SPIR-V lacks.
        let mut text = format!("switch ((g * 0x9e3779b9 ^ {}) & 0x80000003) {{\n", self.integer(UINT, 1));
        let mut labels = ["case 0", "case 1", "case 2", "case 0x80000001", "case 0x80000003", "default"];
        self.random.shuffle(&mut labels);
        for label in &labels[..self.random.usize(2..=4)] {
            let body = self.statements(1, scope.divergent());
            text += &format!("{label}:\n{body}{}", self.pick(&["break;\n", "break;\n", ""]));
        }
        text + "}\n"
    }

    fn repeat(&mut self, scope: Scope) -> String {
        let counter = format!("i{}", scope.depth);
        let (rounds, scope) = if self.one_in(3) {
            (self.pick(&["2", "3", "n % 3 + 1"]).into(), Scope { may_break: !scope.is_together, ..scope.inner() })
        } else {
            (format!("{} % 5", self.read(UINT)), Scope { may_break: true, ..scope.divergent() })
        };
        self.places.push(Place::variable(&counter, UINT).read_only());
        let body = self.block(scope);
        self.places.pop();
        if self.one_in(4) {
            format!("{{ uint {counter} = {rounds}; do {{\n{body}}} while ({counter}--); }}\n")
        } else {
            format!("for (uint {counter} = 0, end = {rounds}; {counter} < end; {counter}++) {{\n{body}}}\n")
        }
    }
}
