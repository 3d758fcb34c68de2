//! An immutable module and look-ups on it. Each table is built when it is first needed.

use std::sync::OnceLock;

use rspirv::spirv::{Decoration, ExecutionModel};
use rustc_hash::{FxHashMap, FxHashSet};

use super::environment::Conformance;
use super::id_map::IdMap;
use super::uses::Dialect;
use super::{Flaw, Function, Id, Instruction, Key, Layout, NO_ID, Op, outline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub big_endian: bool,
    pub version: u32,
    pub generator: u32,
    pub bound: Id,
    pub schema: u32,
}

/// A *position* is an index into [`Module::instructions`].
#[derive(Debug)]
pub struct Module {
    pub header: Header,
    instructions: Vec<Instruction>,
    /// The position of each id's definition.
    definitions: OnceLock<IdMap>,
    users: OnceLock<Users>,
    functions: OnceLock<Vec<Function>>,
    pub(super) dialect: OnceLock<Dialect>,
    pub(super) layouts: OnceLock<FxHashMap<Id, Layout>>,
    pub(super) image_types: OnceLock<FxHashSet<Id>>,
    pub(super) imported_types: OnceLock<FxHashSet<Id>>,
    pub(super) flaws: OnceLock<FxHashSet<(Key, Flaw)>>,
    pub(super) conformance: OnceLock<Conformance>,
}

/// The users of the instruction at position `n` are at `positions[starts[n]..starts[n + 1]]`.
#[derive(Debug)]
struct Users {
    starts: Vec<u32>,
    positions: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub position: usize,
    pub name: String,
    pub function: Id,
    pub is_kernel: bool,
}

impl Module {
    pub fn new(header: Header, instructions: Vec<Instruction>) -> Self {
        Self {
            header,
            instructions,
            definitions: OnceLock::new(),
            users: OnceLock::new(),
            functions: OnceLock::new(),
            dialect: OnceLock::new(),
            layouts: OnceLock::new(),
            image_types: OnceLock::new(),
            imported_types: OnceLock::new(),
            flaws: OnceLock::new(),
            conformance: OnceLock::new(),
        }
    }

    /// A SPIR-V 1.0 module of these instructions.
    pub fn of(instructions: Vec<Instruction>) -> Self {
        let bound = instructions.iter().map(|instruction| instruction.result).max().unwrap_or(NO_ID) + 1;
        Self::new(Header { big_endian: false, version: 0x1_0000, generator: 0, bound, schema: 0 }, instructions)
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub fn into_instructions(self) -> Vec<Instruction> {
        self.instructions
    }

    pub fn word_count(&self) -> usize {
        self.instructions.iter().map(Instruction::word_count).sum()
    }

    /// The SPIR-V version as `(major, minor)`.
    pub fn version(&self) -> (u8, u8) {
        let [_, minor, major, _] = self.header.version.to_le_bytes();
        (major, minor)
    }

    fn definitions(&self) -> &IdMap {
        self.definitions.get_or_init(|| {
            let mut table = IdMap::for_instructions(self.instructions.len());
            for (instruction, position) in self.instructions.iter().zip(0..) {
                if instruction.result != NO_ID {
                    table.insert(instruction.result, position);
                }
            }
            table
        })
    }

    /// Greater than every id that is defined.
    pub fn id_limit(&self) -> Id {
        self.definitions().id_limit()
    }

    /// Where `id` is defined.
    #[inline]
    pub fn position(&self, id: Id) -> Option<usize> {
        self.definitions().get(id).map(|position| position as usize)
    }

    /// The instruction that defines `id`.
    #[inline]
    pub fn def(&self, id: Id) -> Option<&Instruction> {
        self.position(id).map(|position| &self.instructions[position])
    }

    /// The type of the value `id`, or `NO_ID`.
    pub fn type_of(&self, id: Id) -> Id {
        self.def(id).map_or(NO_ID, |definition| definition.result_type)
    }

    /// The instructions that use `id`, with their positions, in order and once for each use.
    pub fn users(&self, id: Id) -> impl Iterator<Item = (usize, &Instruction)> {
        let users = self.users.get_or_init(|| self.find_users());
        let span = self.position(id).map_or(0..0, |at| users.starts[at] as usize..users.starts[at + 1] as usize);
        users.positions[span].iter().map(|&position| (position as usize, &self.instructions[position as usize]))
    }

    fn find_users(&self) -> Users {
        let uses = || {
            let instructions = self.instructions.iter().zip(0u32..);
            instructions.flat_map(|(user, at)| user.uses().filter_map(move |id| Some((self.position(id)?, at))))
        };
        let mut starts = vec![0u32; self.instructions.len() + 1];
        uses().for_each(|(used, _)| starts[used + 1] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        // Filling moves each cursor, held one slot up, from its start to its end.
        let mut positions = vec![0; total as usize];
        for (used, user) in uses() {
            positions[starts[used + 1] as usize] = user;
            starts[used + 1] += 1;
        }
        Users { starts, positions }
    }

    pub fn functions(&self) -> &[Function] {
        self.functions.get_or_init(|| outline::functions(&self.instructions))
    }

    /// The function that holds the instruction at `position`.
    pub fn function_at(&self, position: usize) -> Option<&Function> {
        let functions = self.functions();
        functions.get(functions.partition_point(|f| f.span.end <= position)).filter(|f| f.span.contains(&position))
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.function_at(self.position(id).filter(|&position| self[position].op == Op::Function)?)
            .filter(|function| function.id == id)
    }

    /// The instructions in the functions' blocks, without labels and debug information.
    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        let blocks = self.functions().iter().flat_map(|function| &function.blocks);
        let all =
            blocks.flat_map(|block| &self.instructions[block.span.start + 1..=block.terminator.max(block.span.start)]);
        all.filter(|instruction| !self.is_debug_info(instruction))
    }

    /// Whether any function does more than return.
    pub fn does_anything(&self) -> bool {
        self.code().any(|instruction| instruction.op != Op::Return)
    }

    /// Everything before the first function.
    pub fn globals(&self) -> &[Instruction] {
        &self.instructions[..self.functions().first().map_or(self.instructions.len(), |first| first.span.start)]
    }

    pub fn entry_points(&self) -> impl Iterator<Item = EntryPoint> {
        let declarations = self.globals().iter().enumerate().filter(|(_, global)| global.op == Op::EntryPoint);
        declarations.map(|(position, declaration)| EntryPoint {
            position,
            name: declaration.string(2).0,
            function: declaration.word(1),
            is_kernel: declaration.word(0) == ExecutionModel::Kernel as u32,
        })
    }

    /// The `OpDecorate`s of this kind on `id`, direct or through a group. Their parameters start at operand 2.
    pub fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &Instruction> {
        let annotations = move |id| self.users(id).map(|(_, user)| user).take_while(|user| !user.op.is_type());
        let groups = annotations(id).filter(|user| user.op == Op::GroupDecorate).map(|user| user.word(0));
        std::iter::once(id).chain(groups).flat_map(move |target| {
            annotations(target).filter(move |user| {
                matches!(user.op, Op::Decorate | Op::DecorateId | Op::DecorateString)
                    && (user.word(0), user.word(1)) == (target, kind as u32)
            })
        })
    }

    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&Instruction> {
        self.decorations(id, kind).next()
    }

    /// The `OpName` of `id`.
    pub fn name(&self, id: Id) -> Option<String> {
        self.users(id).find(|(_, user)| user.op == Op::Name).map(|(_, name)| name.string(1).0)
    }

    /// The bits of a scalar constant, or of a scalar spec constant's default.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        let constant = self.def(id)?;
        match constant.op {
            Op::Constant | Op::SpecConstant => Some(u64::from(constant.word(0)) | u64::from(constant.word(1)) << 32),
            Op::ConstantTrue | Op::SpecConstantTrue => Some(1),
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => Some(0),
            _ => None,
        }
    }
}

/// The look-up tables are left behind.
impl Clone for Module {
    fn clone(&self) -> Self {
        Self::new(self.header, self.instructions.clone())
    }
}

impl std::ops::Index<usize> for Module {
    type Output = Instruction;

    fn index(&self, position: usize) -> &Instruction {
        &self.instructions[position]
    }
}
