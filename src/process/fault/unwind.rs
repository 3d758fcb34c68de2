//! From one x86-64 frame to its caller, by the call frame information that C++ exceptions use (`.eh_frame`).

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EvaluationResult, LittleEndian, Register, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, Value,
};

use super::image::{Image, Process};

const STACK_POINTER: usize = 7;
const RETURN_ADDRESS: usize = 16;

/// In DWARF's numbering.
#[derive(Clone, Copy)]
pub struct Registers(pub [u64; 17]);

impl Registers {
    pub fn instruction(&self) -> u64 {
        self.0[RETURN_ADDRESS]
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[STACK_POINTER]
    }

    /// The caller of a function that has not run yet, as after a call through a bad pointer.
    pub fn before_call(mut self, process: &Process) -> Option<Self> {
        self.0[RETURN_ADDRESS] = process.word(self.stack_pointer())?;
        self.0[STACK_POINTER] += 8;
        Some(self)
    }

    /// Where the function at `address` starts, and its caller. `image` holds `address`. `None` at the outermost frame, and at
    /// a rule that ordinary functions do not use.
    pub fn caller(self, process: &Process, image: &Image, address: u64) -> Option<(u64, Self)> {
        let (index, frames) = (image.frame_index.as_ref()?, image.frames.as_ref()?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address).set_eh_frame(frames.address);
        let index = EhFrameHdr::new(&index.bytes, LittleEndian).parse(&bases, 8).ok()?;
        let (frames, mut context) = (EhFrame::new(&frames.bytes, LittleEndian), UnwindContext::new());
        let entry = index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
        let rules = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;

        let value_of = |Register(number)| self.0.get(usize::from(number)).copied();
        let evaluate = |expression: &UnwindExpression<usize>| {
            let mut evaluation = expression.get(&frames).ok()?.evaluation(entry.cie().encoding());
            let mut state = evaluation.evaluate();
            loop {
                state = match state.ok()? {
                    EvaluationResult::RequiresRegister { register, .. } => {
                        evaluation.resume_with_register(Value::Generic(value_of(register)?))
                    }
                    EvaluationResult::RequiresMemory { address, .. } => {
                        evaluation.resume_with_memory(Value::Generic(process.word(address)?))
                    }
                    EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                    _ => return None,
                };
            }
        };
        let base = match rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => value_of(*register)?.wrapping_add_signed(*offset),
            CfaRule::Expression(expression) => evaluate(expression)?,
        };
        let mut caller = self;
        (caller.0[STACK_POINTER], caller.0[RETURN_ADDRESS]) = (base, 0);
        for (Register(number), rule) in rules.registers() {
            let place = match rule {
                RegisterRule::Offset(offset) => base.wrapping_add_signed(*offset),
                RegisterRule::Expression(expression) => evaluate(expression)?,
                _ => continue,
            };
            *caller.0.get_mut(usize::from(*number))? = process.word(place)?;
        }
        (caller.instruction() != 0).then_some((entry.initial_address(), caller))
    }
}
