//! Imports and built-ins. Something outside the module defines them, so an edit may remove one but never alter it.

use rspirv::spirv::{Decoration, FunctionParameterAttribute, LinkageType};
use rustc_hash::FxHashSet;

use super::{Id, Instruction, Key, Module, Op, Operand};

impl Module {
    /// Each imported function and variable, with its type.
    fn imports(&self) -> impl Iterator<Item = (Id, Id)> {
        let functions = self.functions().iter().filter(|function| function.blocks.is_empty());
        let linked = self.globals().iter().filter(|global| is_import_linkage(global));
        let variables = linked.filter_map(|linkage| self.def(linkage.word(0))).filter(|v| v.op == Op::Variable);
        let functions = functions.map(|function| (function.id, self[function.span.start].word(1)));
        functions.chain(variables.map(|variable| (variable.result, variable.result_type)))
    }

    /// Whether the type is a part, however deep, of an import's type.
    pub fn is_imported_type(&self, ty: Id) -> bool {
        let types = self.imported_types.get_or_init(|| {
            let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(self.imports().map(|(_, ty)| ty)));
            while let Some(ty) = pending.pop() {
                let declaration = self.def(ty).filter(|declaration| declaration.op.is_type() && found.insert(ty));
                pending.extend(declaration.into_iter().flat_map(Instruction::ids));
            }
            found
        });
        types.contains(&ty)
    }

    /// Whether the annotation says which built-in or import its target is, or how an import is called.
    pub fn declares_external(&self, annotation: &Instruction) -> bool {
        let target = annotation.word(0);
        match (annotation.op, Decoration::from_u32(annotation.word(1))) {
            (Op::Decorate, Some(Decoration::BuiltIn)) => true,
            (Op::Decorate, Some(Decoration::LinkageAttributes)) => is_import_linkage(annotation),
            (Op::Decorate, Some(Decoration::CPacked)) => self.is_imported_type(target),
            // The attributes up to `Sret` decide how an argument is passed.
            (Op::Decorate, Some(Decoration::FuncParamAttr)) => {
                annotation.word(2) <= FunctionParameterAttribute::Sret as u32
                    && self.position(target).and_then(|at| self.function_at(at)).is_some_and(|f| f.blocks.is_empty())
            }
            (Op::GroupDecorate, _) => {
                annotation.operands.len() > 1
                    && self.users(target).any(|(_, user)| user.op == Op::Decorate && self.declares_external(user))
            }
            _ => false,
        }
    }

    /// Whether something that stays from `base` has lost such an annotation. Both must number their ids alike.
    pub(super) fn loses_declaration_of(&self, base: &Self) -> bool {
        let has_target = |annotation: &&Instruction| {
            let mut targets = annotation.ids().skip(usize::from(annotation.op == Op::GroupDecorate));
            targets.any(|target| self.def(target).is_some())
        };
        let wanted = base.globals().iter().filter(|global| base.declares_external(global)).filter(has_target);
        let mut missing: FxHashSet<Key> = wanted.map(|annotation| annotation.key).collect();
        for annotation in self.globals().iter().filter(|global| global.op.is_annotation()) {
            missing.remove(&annotation.key);
        }
        !missing.is_empty()
    }

    /// Whether an import that stays from `base` has another type. Both must number their ids alike.
    pub(super) fn retypes_import_of(&self, base: &Self) -> bool {
        let type_of =
            |import: &Instruction| if import.op == Op::Function { import.word(1) } else { import.result_type };
        !self.has_types_of(base, base.imports().filter_map(|(id, old)| Some((type_of(self.def(id)?), old))).collect())
    }

    /// Whether, in each pair, this module's type has the same structure as `other`'s.
    pub(super) fn has_types_of(&self, other: &Self, mut pairs: Vec<(Id, Id)>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(pair @ (own, theirs)) = pairs.pop() {
            let is_same = match (self.def(own), other.def(theirs)) {
                _ if !seen.insert(pair) => true,
                // An array's length.
                (Some(a), Some(_)) if a.op.is_constant() => self.constant_bits(own) == other.constant_bits(theirs),
                (Some(a), Some(b)) => {
                    let agree = |operands| match operands {
                        (&Operand::Id(a), &Operand::Id(b)) => {
                            pairs.push((a, b));
                            true
                        }
                        (a, b) => Operand::word(*a) == Operand::word(*b),
                    };
                    (a.opcode(), a.operands.len()) == (b.opcode(), b.operands.len())
                        && a.operands.iter().zip(&b.operands).all(agree)
                }
                (a, b) => a.is_none() && b.is_none(),
            };
            if !is_same {
                return false;
            }
        }
        true
    }
}

fn is_import_linkage(annotation: &Instruction) -> bool {
    annotation.op == Op::Decorate
        && annotation.word(1) == Decoration::LinkageAttributes as u32
        && annotation.words_from(2).last() == Some(LinkageType::Import as u32)
}

#[cfg(test)]
mod tests {
    use crate::spirv::tools::assemble;
    use crate::spirv::{Flaw, Op, Operand, Patch, Sweep};

    const IMPORTER: &str = r#"OpCapability Addresses; OpCapability Kernel; OpCapability Linkage
        OpMemoryModel Physical64 OpenCL
        OpDecorate %width BuiltIn SubgroupSize; OpDecorate %import LinkageAttributes "import" Import
        OpTypeForwardPointer %link CrossWorkgroup
        %int = OpTypeInt 32 0; %float = OpTypeFloat 32; %node = OpTypeStruct %float %link
        %link = OpTypePointer CrossWorkgroup %node; %input = OpTypePointer Input %int
        %signature = OpTypeFunction %int %link; %width = OpVariable %input Input
        %import = OpFunction %int None %signature; %list = OpFunctionParameter %link; OpFunctionEnd"#;

    /// What comes of editing the first instruction with this opcode.
    fn flaw_after(op: Op, edit: impl Fn(&mut Patch, usize)) -> Option<Flaw> {
        let base = assemble(&IMPORTER.replace(';', "\n")).unwrap();
        let mut patch = Patch::new(&base);
        edit(&mut patch, base.instructions().iter().position(|instruction| instruction.op == op).unwrap());
        patch.finish(Sweep::Dead).added_flaw(&base)
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_external_may_go_but_not_change() {
        let remove = |patch: &mut Patch, at| patch.remove(at);
        assert_eq!(flaw_after(Op::Variable, remove), None);
        assert_eq!(flaw_after(Op::Decorate, remove), Some(Flaw::ExternalUndeclared));
        assert_eq!(flaw_after(Op::FunctionParameter, remove), Some(Flaw::ImportRetyped));
        let narrow = |patch: &mut Patch, at| patch.edit(at).operands[0] = Operand::Literal(16);
        assert_eq!(flaw_after(Op::TypeFloat, narrow), Some(Flaw::ImportRetyped));
    }
}
