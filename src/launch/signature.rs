//! What a kernel takes, as a launch sees it.

use anyhow::{Result, bail};
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, StorageClass};

use super::scalar::Scalar;
use crate::spirv::{EntryPoint, Id, Instruction, Module, Op, Type};

/// A type that is larger or deeper than this counts as plain bytes.
const MAX_PARTS: usize = 1 << 14;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Signature {
    pub kernel: String,
    pub parameters: Vec<Parameter>,
    /// The work-group size that the kernel insists on.
    pub required_local: Option<[u64; 3]>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<String>,
    pub kind: Kind,
    /// Of a value, or of one element of a buffer or of local memory.
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Buffer,
    Local,
    Value,
    /// An image, a sampler or the like, by the name of its type.
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// In bytes, with padding. Never 0.
    pub size: usize,
    /// In order of offset. What they do not cover is padding.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: usize,
    pub scalar: Scalar,
    pub is_pointer: bool,
}

impl Signature {
    /// The signature of the entry point `kernel`, or of the only kernel.
    pub fn of(module: &Module, kernel: Option<&str>) -> Result<Self> {
        let entry = find_kernel(module, kernel)?;
        let Some(function) = module.function(entry.function) else {
            bail!("the entry point {:?} names no function", entry.name)
        };
        // llvm-spirv wraps a kernel in a function that only calls it, and may name only the inner parameters.
        let body = &module.instructions()[function.span.clone()];
        let forwards = |call: &&Instruction| {
            call.op == Op::FunctionCall
                && call.words_from(1).eq(function.parameters.iter().map(|&at| module[at].result))
        };
        let wrapped = body.iter().find(forwards).and_then(|call| module.function(call.word(0)));
        let parameter = |(index, &at): (usize, &usize)| {
            let inner = wrapped.and_then(|wrapped| wrapped.parameters.get(index));
            let name = module.name(module[at].result).or_else(|| module.name(module[*inner?].result));
            let (kind, shape) = classify(module, &module[at]);
            Parameter { name, kind, shape }
        };
        let local_size = module.globals().iter().find(|mode| {
            mode.op == Op::ExecutionMode
                && (mode.word(0), mode.word(1)) == (entry.function, ExecutionMode::LocalSize as u32)
        });
        Ok(Self {
            kernel: entry.name,
            parameters: function.parameters.iter().enumerate().map(parameter).collect(),
            required_local: local_size.map(|mode| [2, 3, 4].map(|index| mode.word(index).into())),
        })
    }

    /// `argument 2 ("count")`, for messages.
    pub fn label(&self, argument: usize) -> String {
        match self.parameters.get(argument).and_then(|parameter| parameter.name.as_ref()) {
            Some(name) => format!("argument {argument} ({name:?})"),
            None => format!("argument {argument}"),
        }
    }
}

fn find_kernel(module: &Module, name: Option<&str>) -> Result<EntryPoint> {
    let kernels: Vec<_> = module.entry_points().filter(|entry| entry.is_kernel).collect();
    let names = || kernels.iter().map(|kernel| format!("{:?}", kernel.name)).collect::<Vec<_>>().join(", ");
    match (name, kernels.as_slice()) {
        (_, []) => bail!("the module has no Kernel entry point to launch"),
        (None, [only]) => Ok(only.clone()),
        (None, _) => bail!("the module has several kernels; choose one with --kernel: {}", names()),
        (Some(name), _) => match kernels.iter().find(|kernel| kernel.name == name) {
            Some(kernel) => Ok(kernel.clone()),
            None => bail!("the module has no kernel {name:?}; it has {}", names()),
        },
    }
}

fn classify(module: &Module, parameter: &Instruction) -> (Kind, Shape) {
    let by_value = module
        .decorations(parameter.result, Decoration::FuncParamAttr)
        .any(|attribute| attribute.word(2) == FunctionParameterAttribute::ByVal as u32);
    let unsupported = |what| (Kind::Unsupported(what), Shape::bytes(1));
    let value = |ty| match Shape::of(module, ty) {
        Some(shape) => (Kind::Value, shape),
        None => unsupported(module.def(ty).map_or_else(|| "an undeclared type".into(), Instruction::name)),
    };
    let Type::Pointer { storage, pointee } = module.ty(parameter.result_type) else {
        return value(parameter.result_type);
    };
    let kind = match storage {
        _ if by_value => return value(pointee),
        StorageClass::CrossWorkgroup
        | StorageClass::UniformConstant
        | StorageClass::Generic
        | StorageClass::DeviceOnlyINTEL
        | StorageClass::HostOnlyINTEL => Kind::Buffer,
        StorageClass::Workgroup => Kind::Local,
        _ => return unsupported(format!("a pointer to {storage:?} memory")),
    };
    (kind, Shape::of(module, pointee).unwrap_or_else(|| Shape::bytes(1)))
}

impl Shape {
    fn bytes(size: usize) -> Self {
        Self { size, fields: if size == 1 { vec![Field::BYTE] } else { Vec::new() } }
    }

    fn of(module: &Module, ty: Id) -> Option<Self> {
        let size = usize::try_from(module.layout(ty)?.size).ok().filter(|&size| size > 0)?;
        let mut walk = Walk { module, fields: Vec::new(), parts: 0 };
        Some(walk.visit(ty, 0, 0).map_or_else(|| Self::bytes(size), |()| Self { size, fields: walk.fields }))
    }

    /// The size without the padding at the end.
    pub(super) fn unpadded_size(&self) -> usize {
        self.fields.last().map_or(self.size, |last| last.offset + last.scalar.size)
    }

    /// The type that every field has.
    pub(super) fn only_scalar(&self) -> Option<Scalar> {
        let first = self.fields.first()?.scalar;
        self.fields.iter().all(|field| field.scalar == first).then_some(first)
    }

    /// The fields of as many elements as start within `length` bytes, with their offsets from the first.
    pub(super) fn repeated(&self, length: usize) -> impl Iterator<Item = Field> {
        let (size, fields) =
            if self.fields.is_empty() { (1, &[Field::BYTE][..]) } else { (self.size, &self.fields[..]) };
        let element = move |start| fields.iter().map(move |field| Field { offset: start + field.offset, ..*field });
        (0..length).step_by(size).flat_map(element).take_while(move |field| field.offset < length)
    }
}

impl Field {
    const BYTE: Self = Self { offset: 0, scalar: Scalar::BYTE, is_pointer: false };
}

struct Walk<'a> {
    module: &'a Module,
    fields: Vec<Field>,
    parts: usize,
}

impl Walk<'_> {
    fn visit(&mut self, ty: Id, offset: usize, depth: usize) -> Option<()> {
        self.parts += 1;
        let module = self.module;
        let layout = module.layout(ty).filter(|_| self.parts <= MAX_PARTS && depth <= MAX_DEPTH)?;
        let size = layout.size as usize;
        let (element, count) = match module.ty(ty) {
            Type::Vector { element, count } => (element, count as usize),
            Type::Array { element, length } => (element, length? as usize),
            Type::Struct { members } => {
                let mut members = members.iter().zip(&layout.offsets);
                return members.try_for_each(|(&member, &at)| self.visit(member, offset + at as usize, depth + 1));
            }
            _ if size > 8 => return None,
            leaf => {
                let is_float = matches!(leaf, Type::Float { bits: 16 | 32 | 64 });
                let scalar = if is_float { Scalar::float_of(size) } else { Scalar::integer(size) };
                self.fields.push(Field { offset, scalar, is_pointer: matches!(leaf, Type::Pointer { .. }) });
                return Some(());
            }
        };
        let stride = module.layout(element)?.size as usize;
        (0..count).try_for_each(|index| self.visit(element, offset + index * stride, depth + 1))
    }
}
