//! Types as values to match on, and their layout in memory under OpenCL's rules.

use rspirv::spirv::{AddressingModel, Decoration, StorageClass};
use rustc_hash::FxHashMap;

use super::{Id, Module, Op, Operand};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Bool,
    Int {
        bits: u32,
    },
    Float {
        bits: u32,
    },
    Vector {
        element: Id,
        count: u32,
    },
    Matrix {
        column: Id,
        count: u32,
    },
    /// The length is unknown for a run-time array and for one sized by an expression.
    Array {
        element: Id,
        length: Option<u64>,
    },
    Struct {
        members: Vec<Id>,
    },
    /// An untyped pointer's pointee is `NO_ID`.
    Pointer {
        storage: StorageClass,
        pointee: Id,
    },
    Function {
        returns: Id,
        parameters: Vec<Id>,
    },
    /// Images, samplers, events and the like, and any id that is not a type.
    Opaque,
}

/// In bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    /// Where each member of a struct starts.
    pub offsets: Vec<u64>,
}

impl Module {
    /// The type that `id` declares.
    pub fn ty(&self, id: Id) -> Type {
        let Some(declaration) = self.def(id) else { return Type::Opaque };
        let (first, second) = (declaration.word(0), declaration.word(1));
        match declaration.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => Type::Int { bits: first },
            Op::TypeFloat => Type::Float { bits: first },
            Op::TypeVector => Type::Vector { element: first, count: second },
            Op::TypeMatrix => Type::Matrix { column: first, count: second },
            Op::TypeArray | Op::TypeRuntimeArray => Type::Array { element: first, length: self.constant_bits(second) },
            Op::TypeStruct => Type::Struct { members: declaration.words_from(0).collect() },
            Op::TypePointer | Op::TypeUntypedPointerKHR => {
                StorageClass::from_u32(first).map_or(Type::Opaque, |storage| Type::Pointer { storage, pointee: second })
            }
            Op::TypeFunction => Type::Function { returns: first, parameters: declaration.words_from(1).collect() },
            _ => Type::Opaque,
        }
    }

    /// The element type and length of a vector type. Any other type is its own single lane.
    pub fn lanes(&self, ty: Id) -> (Id, u32) {
        self.def(ty)
            .filter(|vector| vector.op == Op::TypeVector)
            .map_or((ty, 1), |vector| (vector.word(0), vector.word(1)))
    }

    pub fn pointee(&self, ty: Id) -> Option<Id> {
        self.def(ty).filter(|pointer| pointer.op == Op::TypePointer).map(|pointer| pointer.word(1))
    }

    /// The type of the member or element at `index` of a composite type.
    pub fn part(&self, ty: Id, index: u64) -> Option<Id> {
        let composite = self.def(ty)?;
        match composite.op {
            Op::TypeStruct => composite.operands.get(index as usize)?.id(),
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => Some(composite.word(0)),
            _ => None,
        }
    }

    /// The words that spell `value` in a constant of the integer or float type `ty`.
    pub fn literal(&self, ty: Id, value: u64) -> impl Iterator<Item = Operand> + use<> {
        let (bits, signed) =
            self.def(ty).map_or((32, false), |ty| (ty.word(0), ty.op == Op::TypeInt && ty.word(1) == 1));
        let spare = 64 - bits.clamp(1, 64);
        let value = if signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare };
        let words = [value as u32, (value >> 32) as u32].into_iter().chain(std::iter::repeat(0));
        words.take(bits.div_ceil(32).min(1024) as usize).map(Operand::Literal)
    }

    /// The size of a pointer, or `None` under logical addressing. A module with no memory model counts as 64-bit.
    pub fn pointer_bytes(&self) -> Option<u64> {
        let model = self.globals().iter().find(|global| global.op == Op::MemoryModel);
        match model.map_or(Some(AddressingModel::Physical64), |model| AddressingModel::from_u32(model.word(0)))? {
            AddressingModel::Physical32 => Some(4),
            AddressingModel::Physical64 => Some(8),
            _ => None,
        }
    }

    /// The layout of the type `id`, if it has a size.
    pub fn layout(&self, id: Id) -> Option<&Layout> {
        let layouts = self.layouts.get_or_init(|| {
            let pointer_bytes = self.pointer_bytes();
            let mut known = FxHashMap::default();
            // Pointers come first because one may be declared after the struct that holds it.
            for pointers in [true, false] {
                for global in self.globals().iter().filter(|g| g.op.is_type() && (g.op == Op::TypePointer) == pointers)
                {
                    if let Some(layout) = self.lay_out(global.result, pointer_bytes, &known) {
                        known.insert(global.result, layout);
                    }
                }
            }
            known
        });
        layouts.get(&id)
    }

    fn lay_out(&self, id: Id, pointer_bytes: Option<u64>, known: &FxHashMap<Id, Layout>) -> Option<Layout> {
        let natural = |size: u64| {
            let size = size.checked_next_power_of_two()?;
            Some(Layout { size, align: size, offsets: Vec::new() })
        };
        match self.ty(id) {
            Type::Bool => natural(1),
            Type::Int { bits } | Type::Float { bits } => natural(u64::from(bits).div_ceil(8)),
            Type::Pointer { .. } => natural(pointer_bytes?),
            Type::Vector { element, count } => natural(known.get(&element)?.size.checked_mul(count.into())?),
            Type::Array { element, length } => {
                let element = known.get(&element)?;
                Some(Layout { size: element.size.checked_mul(length?)?, align: element.align, offsets: Vec::new() })
            }
            Type::Struct { members } => {
                let packed = self.decoration(id, Decoration::CPacked).is_some();
                let mut layout = Layout { size: 0, align: 1, offsets: Vec::new() };
                for member in members {
                    let member = known.get(&member)?;
                    let align = if packed { 1 } else { member.align };
                    let offset = layout.size.checked_next_multiple_of(align)?;
                    layout.offsets.push(offset);
                    layout.size = offset.checked_add(member.size)?;
                    layout.align = layout.align.max(align);
                }
                layout.size = layout.size.checked_next_multiple_of(layout.align)?;
                Some(layout)
            }
            Type::Void | Type::Matrix { .. } | Type::Function { .. } | Type::Opaque => None,
        }
    }
}
