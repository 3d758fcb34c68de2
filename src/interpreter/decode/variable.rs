//! Variables, and the objects in memory that hold them.

use rspirv::spirv::{Decoration, StorageClass};

use super::kernel::BUFFER_ALIGN;
use super::shape::space;
use super::{Decoded, Decoder, MALFORMED, TOO_LARGE, UNKNOWN, require};
use crate::interpreter::program::{Code, Contents, Object};
use crate::interpreter::value::{ObjectId, Site, Space};
use crate::spirv::{Id, Instruction, Op};

const MAX_SHARED_BYTES: usize = 1 << 29;
const MAX_PRIVATE_BYTES: usize = 1 << 24;
const MAX_ALIGN: u64 = 1 << 20;

impl Decoder<'_> {
    /// The type that a variable holds, and its initialiser.
    fn variable_parts(&self, variable: &Instruction) -> Decoded<(Id, Option<Id>)> {
        let initialiser = |index: usize| variable.operands.get(index).map(|operand| operand.word());
        match variable.op {
            Op::UntypedVariableKHR => Ok((variable.word(1), initialiser(2))),
            _ => Ok((self.pointee(variable.result)?, initialiser(1))),
        }
    }

    pub(super) fn global_variable(&mut self, variable: &Instruction) -> Decoded {
        let (id, (held, initialiser)) = (variable.result, self.variable_parts(variable)?);
        let storage = StorageClass::from_u32(variable.word(0)).ok_or(MALFORMED)?;
        let (space, to) = (space(storage)?, self.pointer(id)?.register);
        let linkage = self.module.linkage(id);
        // No device initialises local memory.
        let initialiser = initialiser.filter(|_| space != Space::Local).and_then(|id| self.module.def(id));
        let contents = match (self.built_in(id, linkage.as_ref()), initialiser) {
            (Some(which), _) => self.built_in_contents(which, held)?,
            _ if storage == StorageClass::Input || linkage.is_some_and(|linkage| linkage.is_import) => {
                return Err(UNKNOWN);
            }
            (_, Some(initialiser)) if initialiser.op == Op::ConstantNull => Contents::Zero,
            _ => Contents::Uninitialised,
        };
        let initial = match initialiser {
            Some(initialiser) if contents == Contents::Uninitialised && initialiser.op != Op::Undef => {
                Some(self.value_of_type(initialiser.result, held)?)
            }
            _ => None,
        };
        let object = self.add_variable(id, held, space, contents)?;
        self.emit(Code::Variable { to, object });
        if let Some(value) = initial {
            self.emit(Code::Initialise { from: value.register, object, shape: value.shape });
        }
        Ok(())
    }

    pub(super) fn function_variable(&mut self, variable: &Instruction) -> Decoded {
        require(variable.word(0) == StorageClass::Function as u32)?;
        let (held, initialiser) = self.variable_parts(variable)?;
        let dormant = initialiser.is_none() && self.checks.lifetimes && self.has_lifetime(variable.result);
        let object = self.private_variable(variable.result, held, dormant)?;
        if let Some(initialiser) = initialiser {
            let value = self.value_of_type(initialiser, held)?;
            self.emit(Code::Initialise { from: value.register, object, shape: value.shape });
        }
        Ok(())
    }

    /// Makes `id` point to a new variable of the function being decoded.
    pub(super) fn private_variable(&mut self, id: Id, held: Id, dormant: bool) -> Decoded<ObjectId> {
        let (to, function) = (self.pointer(id)?.register, self.program.functions.len() - 1);
        let object =
            self.add_variable(id, held, Space::Private, Contents::Variable { function: function as u32, dormant })?;
        self.program.functions[function].variables.push(object);
        self.emit(Code::Variable { to, object });
        Ok(object)
    }

    /// Whether an `OpLifetimeStart` names the variable, directly or through one cast.
    fn has_lifetime(&self, variable: Id) -> bool {
        let starts = |id| self.module.users(id).any(|(_, user)| user.op == Op::LifetimeStart);
        let is_cast = |op| matches!(op, Op::Bitcast | Op::InBoundsPtrAccessChain | Op::PtrAccessChain);
        starts(variable) || self.module.users(variable).any(|(_, user)| is_cast(user.op) && starts(user.result))
    }

    fn add_variable(&mut self, id: Id, held: Id, space: Space, contents: Contents) -> Decoded<ObjectId> {
        let layout = self.layout(held)?;
        // llvm-spirv turns memset into a copy from a constant with no alignment, and claims the target's for both.
        let natural = if space == Space::Constant { layout.align.max(BUFFER_ALIGN) } else { layout.align };
        let align = self.alignment(id).unwrap_or(natural);
        let object = self.add_object(self.site, space, layout.size, align, contents)?;
        let is_constant = self.decoration(id, Decoration::Constant).is_some();
        self.program.objects[object as usize].padding = self.padding(held);
        self.program.objects[object as usize].read_only |= is_constant;
        Ok(object)
    }

    pub(super) fn add_object(
        &mut self,
        site: Site,
        space: Space,
        size: u64,
        align: u64,
        contents: Contents,
    ) -> Decoded<ObjectId> {
        require(align.is_power_of_two() && align <= MAX_ALIGN)?;
        let id = ObjectId::try_from(self.program.objects.len()).map_err(|_| "there are too many variables")?;
        let read_only = space == Space::Constant || matches!(contents, Contents::BuiltIn { .. });
        let mut object =
            Object { site, space, size: size as usize, align, start: 0, contents, read_only, padding: None };
        let (used, limit) = match object.is_per_item() {
            true => (&mut self.program.private_bytes, MAX_PRIVATE_BYTES),
            false => (&mut self.program.shared_bytes, MAX_SHARED_BYTES),
        };
        if size > (limit - *used) as u64 {
            return Err(TOO_LARGE);
        }
        object.start = *used;
        *used += object.size;
        self.program.objects.push(object);
        Ok(id)
    }

    pub(super) fn alignment(&self, id: Id) -> Option<u64> {
        let by_id = || self.module.constant_bits(self.decoration(id, Decoration::AlignmentId)?);
        self.decoration(id, Decoration::Alignment).map(u64::from).or_else(by_id).filter(|align| align.is_power_of_two())
    }
}
