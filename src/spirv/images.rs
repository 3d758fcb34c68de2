//! Images and samplers. No value can stand in for one: each must come from a kernel's argument or a shader's resource.

use rspirv::spirv::StorageClass;
use rustc_hash::FxHashSet;

use super::{Id, Instruction, Module, NO_ID, Op, grammar};

impl Module {
    fn image_types(&self) -> &FxHashSet<Id> {
        self.image_types.get_or_init(|| {
            let mut found = FxHashSet::default();
            for ty in self.globals() {
                let holds_one = match ty.op {
                    Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeVmeImageINTEL => true,
                    Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct => ty.ids().any(|part| found.contains(&part)),
                    _ => false,
                };
                found.extend(holds_one.then_some(ty.result));
            }
            found
        })
    }

    /// Whether the type is an image or a sampler, or an array or a struct with one in it.
    pub fn holds_image(&self, ty: Id) -> bool {
        self.image_types().contains(&ty)
    }

    pub fn points_to_image(&self, ty: Id) -> bool {
        self.pointee(ty).is_some_and(|pointee| self.holds_image(pointee))
    }

    pub fn stores_image(&self, instruction: &Instruction) -> bool {
        instruction.op == Op::Store && self.holds_image(self.type_of(instruction.word(1)))
    }

    /// The positions of the instructions that use an undefined or null image or sampler, or that produce one.
    pub(super) fn undefined_images(&self) -> Vec<usize> {
        let values =
            || self.image_types().iter().flat_map(|&ty| self.users(ty).filter(move |(_, v)| v.result_type == ty));
        let is_any_stored = values().any(|(_, value)| self.users(value.result).any(|(_, u)| self.stores_image(u)));
        let mut found = Vec::new();
        for (position, value) in values() {
            let is_undefined = match value.op {
                Op::Undef | Op::ConstantNull => {
                    found.extend(self.dependents(value.result).map(|(at, _)| at));
                    false
                }
                Op::Load => !Origins { module: self, is_any_stored }.are_sound(value.word(0), position),
                _ => converts_handle(value) && self.def(value.word(0)).is_some_and(is_made_up),
            };
            found.extend(is_undefined.then_some(position));
        }
        found
    }
}

/// Whether it makes a bindless image from a number.
fn converts_handle(value: &Instruction) -> bool {
    let is_named_so = |name: &str| name.starts_with("ConvertHandleTo") || name.starts_with("ConvertUTo");
    value.op == Op::Bitcast || grammar::lookup(value.opcode()).is_some_and(|entry| is_named_so(entry.opname))
}

fn is_made_up(value: &Instruction) -> bool {
    matches!(value.op, Op::Undef | Op::ConstantNull | Op::Constant)
}

/// Follows a pointer back to what it can point at.
struct Origins<'m> {
    module: &'m Module,
    /// Whether a store that is out of sight can have been one of an image.
    is_any_stored: bool,
}

/// The constant indices that lead from a variable to a part of it. `None` is any index.
type Path = Vec<Option<u64>>;

impl Origins<'_> {
    /// Whether what `pointer` points at can have been given a value by `position`, on every way there.
    fn are_sound(&self, pointer: Id, position: usize) -> bool {
        let module = self.module;
        let (mut seen, mut pending) = (FxHashSet::default(), vec![(pointer, position, Path::new())]);
        while let Some((pointer, position, rest)) = pending.pop() {
            if !seen.insert((pointer, position)) {
                continue;
            }
            let Some((root, mut path)) = self.place(pointer) else { return false };
            path.extend(rest);
            let is_sound = match root.op {
                Op::Variable => {
                    let is_resource = root.word(0) == StorageClass::UniformConstant as u32;
                    is_resource || root.operands.len() > 1 || self.is_written(root.result, &path, position)
                }
                Op::FunctionParameter if self.is_written(root.result, &path, position) => true,
                Op::FunctionParameter => {
                    let at = module.position(root.result).unwrap_or_default();
                    let Some(function) = module.function_at(at) else { return false };
                    let operand = 1 + function.parameters.partition_point(|&earlier| earlier < at);
                    let calls = module.calls_of(function.id);
                    pending.extend(calls.map(|call| (module[call].word(operand), call, path.clone())));
                    // A host can put an image in a struct that it passes by value, but not in a buffer.
                    let is_by_value =
                        module.def(root.result_type).map(|ty| ty.word(0)) == Some(StorageClass::Function as u32);
                    is_by_value || !module.is_entry_point(function.id)
                }
                Op::Load => {
                    pending.extend(module.position(root.result).map(|at| (root.word(0), at, Path::new())));
                    self.is_any_stored
                }
                Op::Phi | Op::Select => {
                    let choices = root.ids().filter(|&id| module.type_of(id) == root.result_type);
                    pending.extend(choices.map(|choice| (choice, position, path.clone())));
                    true
                }
                _ => !is_made_up(root),
            };
            if !is_sound {
                return false;
            }
        }
        true
    }

    /// The pointer that this one was derived from, and the way from there.
    fn place(&self, mut pointer: Id) -> Option<(&Instruction, Path)> {
        let module = self.module;
        let (mut path, mut seen) = (Path::new(), FxHashSet::default());
        while seen.insert(pointer) {
            let value = module.def(pointer)?;
            let Some(first) = first_index(value) else { return Some((value, path)) };
            path.splice(..0, value.words_from(first).map(|index| module.constant_bits(index)));
            pointer = value.word(0);
        }
        None
    }

    /// Whether each way to `position` passes something that can write this part of `root`.
    fn is_written(&self, root: Id, path: &Path, position: usize) -> bool {
        let module = self.module;
        let Some((function, block)) = module.block_at(position) else { return true };
        let writes = self.writes(root, path);
        if writes.iter().any(|at| !function.span.contains(at)) {
            return true;
        }
        if writes.iter().any(|&at| at < position && matches!(function.block_index(at), Some(b) if b == 0 || b == block))
        {
            return true;
        }
        let flow = module.flow(function);
        let mut closed: FxHashSet<usize> = writes.iter().filter_map(|&at| function.block_index(at)).collect();
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if block == 0 {
                return false;
            }
            pending.extend(flow.predecessors[block].iter().filter(|&&from| closed.insert(from)));
        }
        !writes.is_empty()
    }

    /// The positions that store to this part of `root`, or that hand its address to code that may.
    fn writes(&self, root: Id, path: &Path) -> Vec<usize> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![root]);
        while let Some(pointer) = pending.pop() {
            let agrees = |(own, wanted): (&Option<u64>, &Option<u64>)| own.zip(*wanted).is_none_or(|(a, b)| a == b);
            if !seen.insert(pointer) || self.place(pointer).is_none_or(|(_, own)| !own.iter().zip(path).all(agrees)) {
                continue;
            }
            for (at, user) in self.module.dependents(pointer) {
                match user.op {
                    Op::Store | Op::CopyMemory | Op::CopyMemorySized if user.word(0) == pointer => found.push(at),
                    Op::Store | Op::FunctionCall | Op::Phi | Op::Select if self.is_any_stored => found.push(at),
                    _ if user.result != NO_ID && first_index(user).is_some() => pending.push(user.result),
                    _ => {}
                }
            }
        }
        found
    }
}

/// For an instruction that derives a pointer from its first operand, the operand at which its indices start.
fn first_index(value: &Instruction) -> Option<usize> {
    match value.op {
        Op::AccessChain | Op::InBoundsAccessChain => Some(1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => Some(2),
        Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => {
            Some(value.operands.len())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::spirv::tools::assemble;

    /// Whether a kernel with this body, which ends with `%image`, has an undefined image.
    fn is_undefined(body: &str) -> bool {
        let text = format!(
            r#"OpCapability Addresses; OpCapability ImageBasic; OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %main "main"
            %void = OpTypeVoid; %bool = OpTypeBool; %int = OpTypeInt 32 0
            %zero = OpConstant %int 0; %one = OpConstant %int 1
            %T = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly; %pair = OpTypeStruct %T %T
            %private = OpTypePointer Function %T; %both = OpTypePointer Function %pair
            %global = OpTypePointer CrossWorkgroup %T; %null = OpConstantNull %private; %undef = OpUndef %T
            %getter = OpTypeFunction %T %private; %kernel = OpTypeFunction %void %T %bool %global
            %get = OpFunction %T None %getter; %from = OpFunctionParameter %private
            %start = OpLabel; %got = OpLoad %T %from; OpReturnValue %got; OpFunctionEnd
            %main = OpFunction %void None %kernel
            %given = OpFunctionParameter %T; %flag = OpFunctionParameter %bool; %buffer = OpFunctionParameter %global
            %entry = OpLabel; %x = OpVariable %private Function; %xy = OpVariable %both Function
            %first = OpAccessChain %private %xy %zero; %second = OpAccessChain %private %xy %one
            {body}
            %format = OpImageQueryFormat %int %image; OpReturn; OpFunctionEnd"#
        );
        !assemble(&text.replace(';', "\n")).unwrap().undefined_images().is_empty()
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_image_must_come_from_an_argument_on_every_way() {
        let branches = |other: &str| {
            format!(
                "OpBranchConditional %flag %a %b; %a = OpLabel; OpStore %x %given; OpBranch %c
                %b = OpLabel; {other}; OpBranch %c; %c = OpLabel; %image = OpLoad %T %x"
            )
        };
        for (sound, unsound) in [
            ("%image = OpCopyObject %T %given", "%image = OpCopyObject %T %undef"),
            ("OpStore %x %given; %image = OpLoad %T %x", "%image = OpLoad %T %x; OpStore %x %given"),
            ("OpStore %first %given; %image = OpLoad %T %first", "OpStore %first %given; %image = OpLoad %T %second"),
            ("OpStore %x %given; %image = OpFunctionCall %T %get %x", "%image = OpFunctionCall %T %get %x"),
            ("OpStore %buffer %given; %image = OpLoad %T %buffer", "%image = OpLoad %T %buffer"),
            (&branches("OpStore %x %given"), &branches("OpNop")),
        ] {
            assert!(!is_undefined(sound), "{sound}");
            assert!(is_undefined(unsound), "{unsound}");
        }
        assert!(is_undefined("%image = OpLoad %T %null"));
    }
}
