//! Functions: calls and parameters.

use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute as Attribute};

use super::{Decoded, Decoder, MALFORMED, Value, require};
use crate::interpreter::program::{Code, Function, KERNEL, Pointer, Promise};
use crate::interpreter::value::{Cause, Lane, Scalar};
use crate::spirv::{Id, Instruction, NO_ID};

/// No module has an id this large. Set in a by-value parameter's id, it names the caller's pointer.
const INCOMING: Id = 1 << 31;

impl Decoder<'_> {
    /// Queues the function for decoding when it is first named.
    pub(super) fn function_index(&mut self, id: Id) -> u32 {
        *self.function_indices.entry(id).or_insert_with(|| {
            self.functions.push(id);
            self.functions.len() as u32 - 1
        })
    }

    pub(super) fn has_attribute(&self, parameter: Id, attribute: Attribute) -> bool {
        self.module.decorations(parameter, Decoration::FuncParamAttr).any(|found| found.word(2) == attribute as u32)
    }

    /// Where the caller puts an argument.
    pub(super) fn incoming(&mut self, parameter: Id) -> Decoded<Value> {
        let value = self.value(parameter)?;
        if !self.has_attribute(parameter, Attribute::ByVal) || self.pointee(parameter).unwrap_or(NO_ID) == NO_ID {
            return Ok(value);
        }
        if !self.values.contains_key(&(parameter | INCOMING)) {
            let pointer = self.allocate(value.shape, Lane::undefined(Cause::Unmodelled, self.site))?;
            self.values.insert(parameter | INCOMING, pointer);
        }
        self.value(parameter | INCOMING)
    }

    pub(super) fn call(&mut self, call: &Instruction) -> Decoded {
        let callee = self.module.function(call.word(0)).ok_or(MALFORMED)?;
        if callee.blocks.is_empty() {
            return Err("the module has no body for the function that is called");
        }
        require(callee.parameters.len() + 1 == call.operands.len())?;
        let mut arguments = Vec::new();
        for (&position, argument) in callee.parameters.iter().zip(call.words_from(1)) {
            arguments.push(self.incoming(self.module[position].result)?.move_from(&self.value(argument)?)?);
        }
        let to = self.value_of_type(call.result, self.module.type_of(callee.id))?;
        let function = self.function_index(callee.id);
        self.emit(Code::Call { function, arguments: arguments.into(), to: to.register });
        Ok(())
    }

    pub(super) fn function(&mut self, index: u32) {
        let module = self.module;
        self.program.functions.push(Function { entry: self.pc(), ..Function::default() });
        let Some(function) = module.function(self.functions[index as usize]).filter(|found| !found.blocks.is_empty())
        else {
            return self.emit(Code::Refuse("the kernel has no body"));
        };
        // Some producers swap these two, so only what both promise is checked.
        let control = FunctionControl::from_bits_truncate(module[function.span.start].word(0));
        self.program.functions[index as usize].writes_nothing =
            control.intersects(FunctionControl::PURE | FunctionControl::CONST) && self.checks.promises;
        for &position in &function.parameters {
            self.attempt(position, |this, parameter| this.parameter(parameter.result, index));
        }

        self.blocks(function);
    }

    /// Copies an argument that is passed by value, and notes what any other pointer promises.
    fn parameter(&mut self, id: Id, function: u32) -> Decoded {
        // A parameter of an unknown type matters only where it is used.
        let Ok(incoming) = self.incoming(id) else { return Ok(()) };
        let Ok(pointer) = self.pointer(id) else { return Ok(()) };
        let is_by_value = incoming.register != pointer.register;
        if is_by_value {
            let held = self.pointee(id)?;
            let size = self.literal(Scalar::int(64), self.layout(held)?.size)?.register;
            self.private_variable(id, held, false)?;
            self.emit(Code::CopyMemory { to: pointer, from: Pointer { register: incoming.register, ..pointer }, size });
            return Ok(());
        }
        let [no_write, no_read, no_alias, no_capture] =
            [Attribute::NoWrite, Attribute::NoReadWrite, Attribute::NoAlias, Attribute::NoCapture]
                .map(|claim| self.has_attribute(id, claim));
        let no_alias = no_alias || self.decoration(id, Decoration::Restrict).is_some();
        // Kernel arguments that cannot alias are read-only objects if it promises not to write them.
        let is_followed = function != KERNEL || self.arguments_may_alias;
        if (no_write || no_read || no_alias || no_capture) && is_followed && self.checks.promises {
            let promise =
                Promise { parameter: pointer.register, site: self.site, no_write, no_read, no_alias, no_capture };
            self.program.functions[function as usize].promises.push(promise);
        }
        Ok(())
    }
}
