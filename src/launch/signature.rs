//! What a kernel takes, as a launch sees it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rspirv::spirv::{Decoration, Dim, ExecutionMode, FunctionParameterAttribute, StorageClass};

use super::scalar::Scalar;
use super::{POINTER_BYTES, usage};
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
    pub id: Id,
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
    /// A plain one of two dimensions.
    Image,
    Sampler,
    /// A pipe, another kind of image or the like, in words.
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
    /// For a pointer to global memory, what it is declared to point to.
    pub pointee: Option<Id>,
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
            Parameter { id: module[at].result, name, kind, shape }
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

/// The kernel that `wanted` names, in full or by a part that no other has.
pub fn kernel_named(module: &Module, wanted: &str) -> Result<String> {
    let kernels: Vec<_> = module.entry_points().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect();
    let fitting: Vec<_> = kernels.iter().filter(|name| name.contains(wanted)).collect();
    match fitting[..] {
        [only] => Ok(only.clone()),
        [_, _, ..] if !kernels.iter().any(|name| name == wanted) => {
            bail!("several kernels have {wanted:?} in their names; choose one with --kernel: {fitting:?}")
        }
        _ => Ok(find_kernel(module, Some(wanted))?.name),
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
    let unsupported = |what| (Kind::Unsupported(what), Shape::byte());
    match module.def(parameter.result_type) {
        Some(ty) if ty.op == Op::TypeSampler => return (Kind::Sampler, Shape::byte()),
        Some(ty) if ty.op == Op::TypeImage => {
            // The operands say whether it holds depths, is an array and has several samples.
            let is_plain = ty.word(1) == Dim::Dim2D as u32 && [2, 3, 4].iter().all(|&at| ty.word(at) != 1);
            let kind = if is_plain { Kind::Image } else { Kind::Unsupported("an image that is not plain 2D".into()) };
            return (kind, Shape::byte());
        }
        _ => {}
    }
    let value = |ty| match Shape::of(module, ty) {
        Some(shape) => (Kind::Value, shape),
        None => unsupported(module.def(ty).map_or_else(|| "an undeclared type".into(), Instruction::name)),
    };
    let Type::Pointer { storage, pointee } = module.ty(parameter.result_type) else {
        return value(parameter.result_type);
    };
    let kind = match storage {
        _ if is_by_value(module, parameter.result) => return value(pointee),
        _ if usage::is_global(storage) => Kind::Buffer,
        StorageClass::Workgroup => Kind::Local,
        _ => return unsupported(format!("a pointer to {storage:?} memory")),
    };
    (kind, Shape::of(module, pointee).unwrap_or_else(Shape::byte))
}

fn is_by_value(module: &Module, parameter: Id) -> bool {
    let mut attributes = module.decorations(parameter, Decoration::FuncParamAttr);
    attributes.any(|attribute| attribute.word(2) == FunctionParameterAttribute::ByVal as u32)
}

impl Parameter {
    /// By the offset of each address of global memory that it is or holds: the elements there. Where the types say
    /// no more than bytes or an integer, this goes by what the code does.
    pub(super) fn pointees(&self, module: &Module) -> BTreeMap<usize, Shape> {
        let declared =
            |field: &Field| Some((field.offset, Shape::of(module, field.pointee?).unwrap_or_else(Shape::byte)));
        let mut pointees: BTreeMap<_, _> = match self.kind {
            Kind::Buffer if self.shape != Shape::byte() => return [(0, self.shape.clone())].into(),
            Kind::Buffer => [(0, Shape::byte())].into(),
            Kind::Value if self.shape.size >= POINTER_BYTES => self.shape.fields.iter().filter_map(declared).collect(),
            _ => return BTreeMap::new(),
        };
        for (at, types) in usage::addresses(module, self.id, is_by_value(module, self.id)) {
            if self.kind == Kind::Value && at + POINTER_BYTES > self.shape.size {
                continue;
            }
            let pointee = pointees.entry(at).or_insert_with(Shape::byte);
            let mut scalars = types.iter().map(|&ty| Shape::of(module, ty)?.only_scalar());
            if let Some(Some(first)) = scalars.next()
                && scalars.all(|other| other == Some(first))
                && *pointee == Shape::byte()
            {
                *pointee = Shape::vector(first, 1);
            }
        }
        pointees
    }
}

impl Shape {
    pub(super) fn byte() -> Self {
        Self::bytes(1)
    }

    /// With no padding.
    pub(super) fn vector(scalar: Scalar, count: usize) -> Self {
        let field = |index| Field { offset: index * scalar.size, scalar, ..Field::BYTE };
        Self { size: scalar.size * count, fields: (0..count).map(field).collect() }
    }

    fn bytes(size: usize) -> Self {
        Self { size, fields: if size == 1 { vec![Field::BYTE] } else { Vec::new() } }
    }

    pub(super) fn of(module: &Module, ty: Id) -> Option<Self> {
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
    const BYTE: Self = Self { offset: 0, scalar: Scalar::BYTE, pointee: None, is_pointer: false };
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
                let pointee = match leaf {
                    Type::Pointer { storage, pointee } if usage::is_global(storage) => Some(pointee),
                    _ => None,
                };
                self.fields.push(Field { offset, scalar, pointee, is_pointer: matches!(leaf, Type::Pointer { .. }) });
                return Some(());
            }
        };
        let stride = module.layout(element)?.size as usize;
        (0..count).try_for_each(|index| self.visit(element, offset + index * stride, depth + 1))
    }
}
