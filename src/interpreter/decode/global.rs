//! Constants and variables.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::shape::space;
use super::{Decoded, Decoder, MALFORMED, TOO_LARGE, UNKNOWN, require};
use crate::interpreter::link::linkage;
use crate::interpreter::program::{Code, Contents, Object, Shape};
use crate::interpreter::value::{Cause, Class, Lane, ObjectId, Site, Space, mask};
use crate::spirv::{Id, Instruction, Op};

const MAX_SHARED_BYTES: usize = 1 << 29;
const MAX_PRIVATE_BYTES: usize = 1 << 24;
const MAX_ALIGN: u64 = 1 << 20;

/// The built-in variables that a kernel can read, with their lanes.
fn built_in_lanes(which: BuiltIn) -> Option<usize> {
    match which as u32 {
        24..=28 | 31..=33 => Some(3),
        29 | 30 | 34 | 36..=41 => Some(1),
        4416..=4420 => Some(4),
        _ => None,
    }
}

impl Decoder<'_> {
    /// What the registers of a value hold at first. A global that takes computing is queued for the prologue.
    pub(super) fn initial_lane(&mut self, position: usize, shape: &Shape) -> Lane {
        let (definition, site) = (&self.module[position], position as Site);
        if definition.op == Op::Undef {
            return Lane::undefined(Cause::Undef, site);
        }
        if let Some(bits) = self.module.constant_bits(definition.result) {
            return Lane::known(bits & shape.leaves.first().map_or(0, |leaf| mask(leaf.scalar.bits)));
        }
        if position < self.module.globals().len() || definition.op.is_constant() {
            self.pending.push(position);
        }
        Lane::undefined(Cause::Unmodelled, site)
    }

    /// Emits the queued globals in the module's order. One that fails stays unknown, which matters only if it is used.
    pub(super) fn prologue(&mut self) {
        let start = self.program.steps.len();
        while let Some(position) = self.pending.pop() {
            self.site = position as Site;
            let before = self.program.steps.len();
            if self.global(&self.module[position]).is_err() {
                self.program.steps.truncate(before);
            }
        }
        self.program.steps[start..].sort_by_key(|step| match step.code {
            Code::Variable { .. } => (0, step.site),
            Code::Initialise { .. } => (2, step.site),
            _ => (1, step.site),
        });
    }

    fn global(&mut self, global: &Instruction) -> Decoded {
        match global.op {
            Op::Variable | Op::UntypedVariableKHR => self.global_variable(global),
            Op::SpecConstantOp => {
                let op = Op::from_u32(global.word(0)).ok_or(UNKNOWN)?;
                let inner =
                    Instruction::new(op, global.result_type, global.result, global.operands.iter().skip(1).copied());
                let pure = [Self::arithmetic, Self::composite, Self::address];
                pure.iter()
                    .map(|family| family(self, &inner))
                    .find(|tried| *tried != Err(UNKNOWN))
                    .unwrap_or(Err(UNKNOWN))
            }
            _ => self.composite(global),
        }
    }

    /// The type that a variable holds, and its initialiser.
    fn variable_parts(&self, variable: &Instruction) -> Decoded<(Id, Option<Id>)> {
        let initialiser = |index: usize| variable.operands.get(index).map(|operand| operand.word());
        match variable.op {
            Op::UntypedVariableKHR => Ok((variable.word(1), initialiser(2))),
            _ => Ok((self.pointee(variable.result)?, initialiser(1))),
        }
    }

    fn global_variable(&mut self, variable: &Instruction) -> Decoded {
        let (id, (held, initialiser)) = (variable.result, self.variable_parts(variable)?);
        let storage = StorageClass::from_u32(variable.word(0)).ok_or(MALFORMED)?;
        let (space, to) = (space(storage)?, self.pointer(id)?.register);
        let linkage = linkage(self.module, id);
        // No device initialises local memory.
        let initialiser = initialiser.filter(|_| space != Space::Local).and_then(|id| self.module.def(id));
        let contents = match (self.built_in(id, linkage.as_ref().map(|(name, _)| name.as_str())), initialiser) {
            (Some(which), _) => self.built_in_contents(which, held)?,
            _ if storage == StorageClass::Input || linkage.is_some_and(|(_, imported)| imported) => {
                return Err(UNKNOWN);
            }
            (_, Some(initialiser)) if initialiser.op == Op::ConstantNull => Contents::Zero,
            _ => Contents::Uninitialised,
        };
        let initial = match initialiser {
            Some(initialiser) if contents == Contents::Uninitialised && initialiser.op != Op::Undef => {
                let value = self.value(initialiser.result)?;
                require(value.shape.leaves == self.shape(held)?.leaves)?;
                Some(value)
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

    fn built_in(&self, id: Id, symbol: Option<&str>) -> Option<BuiltIn> {
        let by_name = || {
            let name = symbol?.strip_prefix("__spirv_BuiltIn")?;
            (24..42).chain(4416..4421).filter_map(BuiltIn::from_u32).find(|which| format!("{which:?}") == name)
        };
        self.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32).or_else(by_name)
    }

    fn built_in_contents(&mut self, which: BuiltIn, held: Id) -> Decoded<Contents> {
        let (shape, lanes) = (self.shape(held)?, built_in_lanes(which).ok_or(UNKNOWN)?);
        let scalar = shape.element.ok_or(MALFORMED)?;
        require(scalar.class == Class::Int && shape.leaves.len() == lanes)?;
        require(lanes != 3 || scalar.bits == self.program.pointer_bits || self.lowered)?;
        self.program.uses_sub_groups |= which as u32 >= BuiltIn::SubgroupSize as u32;
        Ok(Contents::BuiltIn { which, scalar, lanes })
    }

    pub(super) fn function_variable(&mut self, variable: &Instruction) -> Decoded {
        require(variable.word(0) == StorageClass::Function as u32)?;
        let (held, initialiser) = self.variable_parts(variable)?;
        let dormant = initialiser.is_none() && !self.lowered && self.has_lifetime(variable.result);
        let object = self.private_copy(variable.result, held, dormant)?;
        if let Some(initialiser) = initialiser {
            let value = self.value(initialiser)?;
            require(value.shape.leaves == self.shape(held)?.leaves)?;
            self.emit(Code::Initialise { from: value.register, object, shape: value.shape });
        }
        Ok(())
    }

    /// Makes `id` point to a new variable of the function being decoded.
    pub(super) fn private_copy(&mut self, id: Id, held: Id, dormant: bool) -> Decoded<ObjectId> {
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
        let align = self.alignment(id).unwrap_or(layout.align.max(if space == Space::Constant { 128 } else { 1 }));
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
