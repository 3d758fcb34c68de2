//! Joins a module and its libraries into one module.

use rspirv::spirv::{Decoration, LinkageType};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Header, Id, Instruction, Module, NO_ID, Op};

pub struct Linkage {
    pub name: String,
    pub is_import: bool,
}

impl Module {
    pub fn linkage(&self, id: Id) -> Option<Linkage> {
        let decoration = self.decoration(id, Decoration::LinkageAttributes)?;
        let (name, next) = decoration.string(2);
        Some(Linkage { name, is_import: decoration.word(next) == LinkageType::Import as u32 })
    }

    /// The functions and variables that it imports or exports.
    pub fn symbols(&self) -> impl Iterator<Item = (Id, Linkage)> {
        let decorations = self
            .globals()
            .iter()
            .filter(|it| it.op == Op::Decorate && it.word(1) == Decoration::LinkageAttributes as u32);
        decorations.filter_map(|decoration| Some((decoration.word(0), self.linkage(decoration.word(0))?)))
    }

    /// With those of `libraries` that it needs. Its own ids keep their numbers, and only its own kernels stay.
    /// `None` if it needs none.
    pub fn linked_with(&self, libraries: &[Self]) -> Option<Self> {
        let exporter = |name: &str| {
            libraries.iter().position(|library| library.symbols().any(|(_, own)| !own.is_import && own.name == name))
        };
        let (mut parts, mut is_taken, mut next) = (vec![self], vec![false; libraries.len()], 0);
        while let Some(&part) = parts.get(next) {
            let needed = part.symbols().filter(|(_, own)| own.is_import).filter_map(|(_, own)| exporter(&own.name));
            parts.extend(needed.filter(|&at| !std::mem::replace(&mut is_taken[at], true)).map(|at| &libraries[at]));
            next += 1;
        }
        let bound = parts.iter().map(|part| part.id_limit()).sum();
        let header = Header { bound, ..parts.iter().max_by_key(|part| part.version())?.header };
        (parts.len() > 1).then(|| Self::new(header, join(&parts)))
    }
}

fn join(parts: &[&Module]) -> Vec<Instruction> {
    let starts: Vec<_> =
        parts.iter().scan(0, |next, part| Some(std::mem::replace(next, *next + part.id_limit()))).collect();
    // Each symbol is its first definition, or else its first declaration.
    let mut symbols: Vec<_> = parts
        .iter()
        .zip(&starts)
        .flat_map(|(part, start)| part.symbols().map(move |(id, own)| (id + start, own)))
        .collect();
    symbols.sort_by_key(|(_, own)| own.is_import);
    let mut by_name = FxHashMap::default();
    let resolved = symbols.into_iter().map(|(id, own)| (id, *by_name.entry(own.name).or_insert(id)));
    let mut replaced: FxHashMap<Id, Id> = resolved.filter(|(id, first)| id != first).collect();

    let (mut all, mut declared, mut dropped) = (Vec::new(), FxHashMap::default(), FxHashSet::default());
    for (part, &start) in parts.iter().zip(&starts) {
        let moved = |id: Id| if id == NO_ID || id >= part.id_limit() { NO_ID } else { id + start };
        for (position, original) in part.instructions().iter().enumerate() {
            let mut own = original.clone();
            own.result = moved(own.result);
            own.map_uses(|id| replaced.get(&moved(id)).copied().unwrap_or(moved(id)));
            let function = part.function_at(position);
            let is_entry = matches!(own.op, Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId | Op::MemoryModel);
            let describes = original.is_attachment().then(|| moved(original.word(0)));
            let owner = function.map_or(describes.unwrap_or(own.result), |function| moved(function.id));
            if replaced.contains_key(&owner) || (is_entry && start > 0) {
                dropped.insert(own.result);
                continue;
            }
            if is_shared(part, original) {
                let words = (own.op, own.result_type, own.words_from(0).collect::<Vec<_>>());
                if let Some(&first) = declared.get(&words).filter(|_| start > 0) {
                    replaced.extend((own.result != NO_ID).then_some((own.result, first)));
                    dropped.insert(own.result);
                    continue;
                }
                declared.insert(words, own.result);
            }
            let section = function
                .map_or_else(|| section(own.op), |function| DECLARATIONS + 1 + u8::from(!function.blocks.is_empty()));
            all.push((section, own));
        }
    }
    all.retain(|(_, own)| !(own.is_attachment() && dropped.contains(&own.word(0))));
    all.sort_by_key(|(section, _)| *section);
    let resolve = |(_, mut own): (u8, Instruction)| {
        own.map_uses(|id| replaced.get(&id).copied().unwrap_or(id));
        own
    };
    all.into_iter().map(resolve).collect()
}

/// Whether one copy serves all the parts that have it.
fn is_shared(part: &Module, instruction: &Instruction) -> bool {
    let is_plain =
        (instruction.op.is_type() || instruction.op == Op::Constant) && !part.is_decorated(instruction.result);
    is_plain || matches!(instruction.op, Op::Capability | Op::Extension | Op::ExtInstImport)
}

const DECLARATIONS: u8 = 10;

/// The place of an instruction outside the functions in a module's layout.
fn section(op: Op) -> u8 {
    match op {
        Op::Capability => 0,
        Op::Extension => 1,
        Op::ExtInstImport => 2,
        Op::MemoryModel => 3,
        Op::EntryPoint => 4,
        Op::ExecutionMode | Op::ExecutionModeId => 5,
        Op::String | Op::SourceExtension | Op::Source | Op::SourceContinued => 6,
        Op::Name | Op::MemberName => 7,
        Op::ModuleProcessed => 8,
        _ if op.is_annotation() => 9,
        _ => DECLARATIONS,
    }
}

#[cfg(test)]
mod tests {
    use crate::process::Cancel;
    use crate::spirv::tools::{Validator, assemble};

    fn unit(linkage: &str, functions: &str) -> crate::spirv::Module {
        let text = format!(
            "OpCapability Addresses; OpCapability Linkage; OpCapability Kernel; %std = OpExtInstImport \"OpenCL.std\"
            OpMemoryModel Physical64 OpenCL; OpName %own \"own\"; OpName %int \"int\"; {linkage}
            %int = OpTypeInt 32 0; %one = OpConstant %int 1; %type = OpTypeFunction %int; {functions}"
        );
        assemble(&text.replace(';', "\n")).unwrap()
    }

    /// It exports `name`, which calls the import `next`.
    fn caller(name: &str, next: &str) -> crate::spirv::Module {
        unit(
            &format!(
                "OpDecorate %own LinkageAttributes \"{name}\" Export; OpDecorate %next LinkageAttributes \"{next}\" Import"
            ),
            "%next = OpFunction %int None %type; OpFunctionEnd; %own = OpFunction %int None %type; %l = OpLabel
            %v = OpFunctionCall %int %next; %w = OpExtInst %int %std u_max %v %one; OpReturnValue %w; OpFunctionEnd",
        )
    }

    #[needs::executable("spirv-as", "spirv-val")]
    #[test]
    fn only_the_libraries_that_are_needed_are_joined_and_the_whole_is_valid() {
        let (main, libraries) = (caller("main", "a"), [caller("b", "driver"), caller("unused", "a"), caller("a", "b")]);
        let linked = main.linked_with(&libraries).unwrap();
        let symbols: Vec<_> = linked.symbols().map(|(_, own)| (own.name, own.is_import)).collect();
        let expected = [("main", false), ("a", false), ("b", false), ("driver", true)];
        assert_eq!(symbols, expected.map(|(name, is_import)| (name.to_owned(), is_import)));
        let complaint = Validator::find(None, &[]).unwrap().unwrap().validate(&linked, &Cancel::default()).unwrap();
        assert_eq!(complaint.map(|complaint| complaint.message), None);
        assert!(main.linked_with(&libraries[..2]).is_none());
    }
}
