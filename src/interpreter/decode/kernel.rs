//! The entry point: its execution modes, and its parameters bound to the launch's arguments.

use rspirv::spirv::{ExecutionMode, FunctionParameterAttribute as Attribute};

use super::{Decoded, Decoder};
use crate::interpreter::fault::{Kind, Ran, quote};
use crate::interpreter::program::{Chain, Code, Contents, Pointer, ZERO};
use crate::interpreter::sampler;
use crate::interpreter::value::{Class, Lane, Scalar, Site, Space};
use crate::launch::{Arg, Launch};
use crate::spirv::{Id, Module, Op};

/// The least that OpenCL allows a device for `CL_DEVICE_MEM_BASE_ADDR_ALIGN`.
pub(super) const BUFFER_ALIGN: u64 = 128;

/// The size of sub-groups that the kernel of this name asks for.
pub fn required_sub_group(module: &Module, kernel: &str) -> Option<u32> {
    let entry = module.entry_points().find(|entry| entry.is_kernel && entry.name == kernel)?;
    let mut modes = module.users(entry.function).map(|(_, user)| user).filter(|user| user.op == Op::ExecutionMode);
    modes
        .find(|mode| mode.word(1) == ExecutionMode::SubgroupSize as u32 && mode.word(2).is_power_of_two())
        .map(|mode| mode.word(2))
}

impl Decoder<'_> {
    pub(super) fn kernel(&mut self, launch: &Launch) -> Ran {
        let module = self.module;
        let entry = module.entry_points().find(|entry| entry.is_kernel && entry.name == launch.kernel);
        let Some(kernel) = entry.and_then(|entry| module.function(entry.function)) else {
            return Err(Kind::CannotTell.because(format!("the module has no kernel {:?}", launch.kernel)));
        };
        if kernel.parameters.len() != launch.args.len() {
            let (wanted, given) = (kernel.parameters.len(), launch.args.len());
            return Err(
                Kind::CannotTell.because(format!("the kernel takes {wanted} arguments and the launch has {given}"))
            );
        }
        self.execution_modes(kernel.id, launch)?;
        let refuse =
            |site: Site, reason: &str| Kind::CannotTell.because(format!("{reason} at {}", quote(module, site)));
        // The first object is `NO_OBJECT`, and the first function is `KERNEL`.
        self.add_object(0, Space::Global, 0, 1, Contents::Zero).map_err(|reason| refuse(0, reason))?;
        self.allocations(&kernel.parameters, launch).map_err(|reason| refuse(kernel.span.start as Site, reason))?;
        self.function_index(kernel.id);
        // Decoding a call adds its callee to the list.
        while self.program.functions.len() < self.functions.len() {
            self.function(self.program.functions.len() as u32);
        }
        self.program.prologue = self.pc();
        for (index, &position) in kernel.parameters.iter().enumerate() {
            self.site = position as Site;
            self.argument(module[position].result, index, launch).map_err(|reason| refuse(self.site, reason))?;
        }
        self.prologue();
        self.emit(Code::Return { from: ZERO, lanes: 0 });
        Ok(())
    }

    fn execution_modes(&mut self, kernel: Id, launch: &Launch) -> Ran {
        use ExecutionMode as Mode;
        let is_mode = |op| matches!(op, Op::ExecutionMode | Op::ExecutionModeId);
        for (position, mode) in self.module.users(kernel).filter(|(_, user)| is_mode(user.op)) {
            let number = |index| match mode.op {
                Op::ExecutionMode => mode.word(index).into(),
                _ => self.module.constant_bits(mode.word(index)).unwrap_or(0),
            };
            match Mode::from_u32(mode.word(1)) {
                Some(Mode::ContractionOff) => self.may_contract = false,
                Some(Mode::DenormPreserve) if !self.floats.flush => self.program.flushes.0 &= !mode.word(2),
                Some(Mode::FPFastMathDefault) => self.default_fast_math |= number(3) as u32,
                Some(Mode::LocalSize | Mode::LocalSizeId) => {
                    let required = [2, 3, 4].map(number);
                    if (0..3).any(|axis| launch.local.get(axis).copied().unwrap_or(1) != required[axis]) {
                        let detail = format!("the kernel requires {required:?} and the launch has {:?}", launch.local);
                        return Err(Kind::WorkGroupSize.because(detail));
                    }
                }
                Some(
                    mode @ (Mode::DenormFlushToZero
                    | Mode::RoundingModeRTZ
                    | Mode::RoundingModeRTPINTEL
                    | Mode::RoundingModeRTNINTEL),
                ) => {
                    let at = quote(self.module, position as Site);
                    return Err(Kind::CannotTell.because(format!("it does not know the mode {mode:?} at {at}")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An allocation that only one parameter reaches takes on what that one declares.
    fn allocations(&mut self, parameters: &[usize], launch: &Launch) -> Decoded {
        for (index, (allocation, sole)) in launch.allocations.iter().zip(launch.sole_arguments()).enumerate() {
            let position =
                sole.filter(|&argument| matches!(launch.args[argument], Arg::Pointer(_))).map(|at| parameters[at]);
            let parameter = position.map(|position| self.module[position].result);
            let space = parameter.and_then(|parameter| Some(self.pointer(parameter).ok()?.space));
            let usual = if allocation.image.is_some() { Space::Image } else { Space::Global };
            let space = space.filter(|space| *space == Space::Constant).unwrap_or(usual);
            let (site, size) = (position.unwrap_or(0) as Site, allocation.size() as u64);
            let object = self.add_object(site, space, size, BUFFER_ALIGN, Contents::Allocation(index))?;
            self.program.allocations.push(object);
            let is_own =
                |(arg, _): &(&Arg, _)| matches!(arg, Arg::Pointer(own) if own.allocation == index && own.offset == 0);
            let first = launch.args.iter().zip(parameters).find(is_own).map(|(_, &at)| self.module[at].result);
            self.program.objects[object as usize].padding =
                first.and_then(|first| self.padding(self.pointee(first).ok()?));
            let never_written = |parameter| {
                [Attribute::NoWrite, Attribute::NoReadWrite].iter().any(|&claim| self.has_attribute(parameter, claim))
            };
            self.program.objects[object as usize].read_only |=
                self.checks.promises && parameter.is_some_and(never_written);
            self.arguments_may_alias |= parameter.is_none() && allocation.image.is_none();
        }
        Ok(())
    }

    fn argument(&mut self, parameter: Id, index: usize, launch: &Launch) -> Decoded {
        const MISFIT: &str = "the launch's argument does not fit the parameter";
        let arg = &launch.args[index];
        let value = self.incoming(parameter)?;
        let pointee = self.pointee(parameter).ok();
        let layout = self.layout(pointee.unwrap_or(self.module.type_of(parameter))).ok();
        let natural = layout.map_or(1, |layout| layout.align).max(self.alignment(parameter).unwrap_or(1));
        let (space, size, align) = match (value.shape.element.map(|scalar| scalar.class), arg) {
            (Some(Class::Pointer(space @ (Space::Generic | Space::Global | Space::Constant))), Arg::Pointer(to)) => {
                let base = Pointer { register: value.register, space, align: 1 };
                self.emit(Code::Variable { to: base.register, object: self.program.allocations[to.allocation] });
                let (offset, indices) = (to.offset.into(), Box::default());
                self.emit(Code::Chain(Chain { to: base.register, base, offset, indices, in_bounds: false }));
                return Ok(());
            }
            (Some(Class::Pointer(_)), Arg::Null) => {
                self.program.registers[value.register as usize] = Lane::known(0);
                return Ok(());
            }
            (Some(Class::Int), Arg::Image { allocation }) => {
                self.program.registers[value.register as usize] =
                    Lane::known(self.program.allocations[*allocation].into());
                return Ok(());
            }
            (Some(Class::Int), Arg::Sampler(given)) => {
                self.program.registers[value.register as usize] = Lane::known(sampler::bits_of(*given));
                return Ok(());
            }
            // Drivers pack local arguments, each by its declared alignment or its element's.
            (Some(Class::Pointer(Space::Local)), Arg::Local(size)) => (Space::Local, *size as usize, natural),
            (Some(Class::Pointer(Space::Private)), Arg::Value(data)) => (Space::Private, data.bytes.len(), natural),
            (Some(Class::Pointer(_)), _) => return Err(MISFIT),
            (_, Arg::Value(data)) if data.bytes.len() >= value.shape.extent => (Space::Private, data.bytes.len(), 1),
            _ => return Err(MISFIT),
        };
        let contents = if space == Space::Local { Contents::Uninitialised } else { Contents::Argument(index) };
        let object = self.add_object(self.site, space, size as u64, align, contents)?;
        self.program.objects[object as usize].padding = pointee.and_then(|pointee| self.padding(pointee));
        if pointee.is_some() {
            self.emit(Code::Variable { to: value.register, object });
            return Ok(());
        }
        // A value that is no pointer is loaded from the object that holds its bytes.
        let address = self.temporary(Scalar::int(64), 1)?.register;
        self.emit(Code::Variable { to: address, object });
        let pointer = Pointer { register: address, space, align: 1 };
        self.emit(Code::Load { to: value.register, pointer, shape: value.shape });
        Ok(())
    }
}
