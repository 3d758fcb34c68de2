//! The entry point: its execution modes, and its parameters bound to the launch's arguments.

use rspirv::spirv::{ExecutionMode, FunctionParameterAttribute as Attribute};

use super::{Decoded, Decoder};
use crate::interpreter::fault::{Kind, Ran, quote};
use crate::interpreter::program::{Code, Contents, Object, Pointer, ZERO};
use crate::interpreter::value::{Class, Scalar, Site, Space};
use crate::launch::{Arg, Launch};
use crate::spirv::{Id, Op};

/// The least that OpenCL allows a device for `CL_DEVICE_MEM_BASE_ADDR_ALIGN`.
pub(super) const BUFFER_ALIGN: u64 = 128;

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
                Some(Mode::SubgroupSize) if mode.word(2).is_power_of_two() => {
                    self.program.sub_group_size = Some(mode.word(2))
                }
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

    fn argument(&mut self, parameter: Id, index: usize, launch: &Launch) -> Decoded {
        const MISFIT: &str = "the launch's argument does not fit the parameter";
        let (value, arg) = (self.incoming(parameter)?, &launch.args[index]);
        let pointee = self.pointee(parameter).ok();
        let layout = self.layout(pointee.unwrap_or(self.module.type_of(parameter))).ok();
        let natural = layout.map_or(1, |layout| layout.align).max(self.alignment(parameter).unwrap_or(1));
        let (space, align) = match (value.shape.element.map(|scalar| scalar.class), arg) {
            (Some(Class::Pointer(Space::Generic)), Arg::Pointer { .. }) => (Space::Global, BUFFER_ALIGN),
            (Some(Class::Pointer(space @ (Space::Global | Space::Constant))), Arg::Pointer { .. }) => {
                (space, BUFFER_ALIGN)
            }
            // Drivers pack local arguments, each by its declared alignment or its element's.
            (Some(Class::Pointer(Space::Local)), Arg::Local(_)) => (Space::Local, natural),
            (Some(Class::Pointer(Space::Private)), Arg::Value(_)) => (Space::Private, natural),
            (Some(Class::Pointer(_)), _) => return Err(MISFIT),
            (_, Arg::Value(bytes)) if bytes.len() >= value.shape.extent => (Space::Private, 1),
            _ => return Err(MISFIT),
        };
        let contents = if space == Space::Local { Contents::Uninitialised } else { Contents::Argument(index) };
        let object = self.add_object(self.site, space, launch.size(arg), align, contents)?;
        let padding = pointee.and_then(|pointee| self.padding(pointee));
        let never_written =
            [Attribute::NoWrite, Attribute::NoReadWrite].map(|claim| self.has_attribute(parameter, claim));
        let Object { read_only, padding: pattern, .. } = &mut self.program.objects[object as usize];
        *read_only |= never_written.contains(&true) && self.checks.promises;
        *pattern = padding;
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
