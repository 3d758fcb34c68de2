//! Which uses keep an id alive, and which only describe it.

use rspirv::spirv::Capability;

use super::{Function, Id, Instruction, Module, NO_ID, Op};

/// What a module declares once and many questions depend on.
#[derive(Debug)]
pub(super) struct Dialect {
    debug_sets: Vec<Id>,
    structured: bool,
    logical: bool,
}

impl Instruction {
    /// Whether this says something about the id in its first operand, and goes when that id goes.
    pub fn is_attachment(&self) -> bool {
        use Op::*;
        matches!(
            self.op,
            Name | MemberName
                | Decorate
                | DecorateId
                | DecorateString
                | MemberDecorate
                | MemberDecorateString
                | ExecutionMode
                | ExecutionModeId
                | TypeForwardPointer
        )
    }

    /// Where the operands start that merely list ids, so that each can be dropped.
    pub fn list_start(&self) -> Option<usize> {
        match self.op {
            Op::EntryPoint => Some(self.string(2).1),
            Op::GroupDecorate | Op::GroupMemberDecorate => Some(1),
            _ => None,
        }
    }
}

impl Module {
    fn dialect(&self) -> &Dialect {
        self.dialect.get_or_init(|| {
            let of = |op| self.globals().iter().filter(move |global| global.op == op);
            let is_debug = |name: String| {
                name.starts_with("NonSemantic.") && !name.ends_with("Printf")
                    || name.contains("DebugInfo")
                    || name == "SPIRV.debug"
            };
            let is_kernel = of(Op::Capability).any(|declared| declared.word(0) == Capability::Kernel as u32)
                || self.entry_points().any(|entry| entry.is_kernel);
            Dialect {
                debug_sets: of(Op::ExtInstImport)
                    .filter(|set| is_debug(set.string(0).0))
                    .map(|set| set.result)
                    .collect(),
                structured: !is_kernel,
                logical: self.pointer_bytes().is_none(),
            }
        })
    }

    /// Whether this is a shader, whose control flow must be structured.
    pub fn is_structured(&self) -> bool {
        self.dialect().structured
    }

    /// Whether pointers are abstract: they cannot be null, stored, or chosen at run time.
    pub fn has_logical_pointers(&self) -> bool {
        self.dialect().logical
    }

    /// Line information, or an instruction of a debug or non-semantic set.
    pub fn is_debug_info(&self, instruction: &Instruction) -> bool {
        match instruction.op {
            Op::Line | Op::NoLine => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.dialect().debug_sets.contains(&instruction.word(0)),
            _ => false,
        }
    }

    /// Whether `user` only describes `id`: a name, a decoration, an interface list, or debug information about code.
    pub fn only_describes(&self, user: &Instruction, id: Id) -> bool {
        match user.op {
            Op::EntryPoint => user.word(1) != id,
            Op::GroupDecorate | Op::GroupMemberDecorate => user.word(0) != id,
            _ if user.is_attachment() => user.word(0) == id,
            _ if self.is_debug_info(user) => self.position(id).is_some_and(|at| {
                (self[at].op == Op::Variable || at >= self.globals().len()) && !self.is_debug_info(&self[at])
            }),
            _ => false,
        }
    }

    /// The instructions that need `id`, with their positions, once for each use.
    pub fn dependents(&self, id: Id) -> impl Iterator<Item = (usize, &Instruction)> {
        self.users(id).filter(move |(_, user)| !self.only_describes(user, id))
    }

    /// Whether anything but a name is attached to `id`, which then differs from its look-alikes.
    pub fn is_decorated(&self, id: Id) -> bool {
        self.users(id).any(|(_, user)| user.is_attachment() && user.op != Op::Name)
    }

    /// Whether `id` is defined and nothing needs it.
    pub fn is_unused(&self, id: Id) -> bool {
        self.def(id).is_some() && self.dependents(id).next().is_none()
    }

    /// Whether the instruction gives a value that others can compute with.
    pub fn is_value(&self, instruction: &Instruction) -> bool {
        instruction.result != NO_ID
            && instruction.op != Op::Function
            && self.def(instruction.result_type).is_some_and(|ty| ty.op != Op::TypeVoid)
    }

    /// The positions of the calls of `function`.
    pub fn calls_of(&self, function: Id) -> impl Iterator<Item = usize> {
        self.users(function)
            .filter(move |(_, user)| user.op == Op::FunctionCall && user.word(0) == function)
            .map(|(at, _)| at)
    }

    pub fn is_entry_point(&self, function: Id) -> bool {
        self.dependents(function).any(|(_, user)| user.op == Op::EntryPoint)
    }

    /// Whether the function's body and all its uses are in sight, so that its parameters and result can change.
    pub fn has_free_signature(&self, function: &Function) -> bool {
        !function.blocks.is_empty()
            && self.dependents(function.id).all(|(_, user)| match user.op {
                Op::EntryPoint => true,
                Op::FunctionCall => user.word(0) == function.id && user.operands.len() == function.parameters.len() + 1,
                _ => false,
            })
    }
}
