//! The kernel's parameters: the user's, and the implicit ones that IGC appends for the driver to fill in.

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{BuiltIn, Decoration, FunctionParameterAttribute, StorageClass};

use super::builder::{Builder, Lane};
use super::calls::PRINTF_BUFFER;
use super::{Lifter, Value};
use crate::igc::llvm::{Function, LOCAL, LOCAL_OFFSET_MASK, PRIVATE, Parameter, Scalar, Type};
use crate::launch::{Arg, Launch};
use crate::spirv::{Id, Instruction, NO_ID, Op, Operand};

impl<'a> Lifter<'a> {
    pub fn kernel(&mut self, launch: &Launch) -> Result<Id> {
        let (symbol, function) = (self.kernel, self.ir.function(self.kernel)?);
        if let Some(resources) = self.resources {
            self.place_memory(launch, resources)?;
        }
        let (explicit, implicit) =
            function.parameters.split_at_checked(launch.args.len()).context("a kernel that has lost parameters")?;
        let lift = |(index, own)| self.resource_parameter(own, index, launch)?.map_or_else(|| self.explicit(own), Ok);
        let parameters = explicit.iter().enumerate().map(lift).collect::<Result<_>>()?;

        // IGC also passes the fields of by-value structs one by one.
        let (fields, others): (Vec<_>, Vec<_>) = implicit.iter().partition(|p| p.name.starts_with("%const_reg_"));
        let places = self.ir.struct_fields(symbol);
        ensure!(fields.is_empty() || fields.len() == places.len(), "by-value fields that the metadata does not place");
        for (field, (argument, offset)) in fields.into_iter().zip(places) {
            let whole = explicit.get(argument).filter(|whole| whole.by_value.is_some());
            let pointer = self.values[whole.context("a field of no by-value struct")?.name].lane()?;
            let value = self.out.advance(pointer, offset).and_then(|pointer| self.load(pointer, field.ty.clone()))?;
            self.values.insert(field.name, value);
        }
        for Parameter { name, ty, .. } in others {
            let mut lanes = self.fill(ty, Builder::undefined)?;
            if *name == PRINTF_BUFFER {
                lanes = vec![self.printf_buffer()?];
            } else if !self.implicit(&name[1..], &mut lanes)? {
                self.unknown_parameters.push(name);
            }
            self.values.insert(name, Value { ty: ty.clone(), lanes });
        }
        let subjects = Some(self.ir.implicit_subjects(symbol)).filter(|subjects| subjects.len() == implicit.len());
        for (own, subject) in implicit.iter().zip(subjects.into_iter().flatten()) {
            if let Some(lane) = subject.map(|subject| self.resource_fact(own, subject, launch)).transpose()?.flatten() {
                self.values.insert(own.name, lane.into());
                self.unknown_parameters.retain(|unknown| *unknown != own.name);
            }
        }
        match self.resources {
            Some(resources) => self.bind(&function, launch, resources)?,
            None => self.local_arguments(&function, launch)?,
        }
        let id = self.out.fresh();
        self.body(id, &function, parameters)?;
        Ok(id)
    }

    fn explicit(&mut self, Parameter { name, ty, by_value }: &Parameter<'a>) -> Result<Instruction> {
        let (parameter, lanes);
        match (ty, by_value) {
            (Type::Scalar(Scalar::Pointer(PRIVATE)), Some(pointee)) => {
                let bytes = self.out.bytes_type(self.ir.size(pointee))?;
                let contents = self.out.declare(Op::TypeStruct, NO_ID, [Operand::Id(bytes)]);
                let pointer = self.out.pointer_type(StorageClass::Function, contents);
                parameter = self.parameter(pointer);
                let by_value = FunctionParameterAttribute::ByVal as u32;
                self.out.decorate(parameter.result, Decoration::FuncParamAttr, Some(by_value));
                lanes = vec![self.out.untyped(parameter.result, PRIVATE).and_then(|start| self.out.marked(start))?];
            }
            (Type::Scalar(_) | Type::Vector(..), None) => {
                let type_id = self.out.whole_type(ty)?;
                parameter = self.parameter(type_id);
                lanes = self.out.whole_lanes(parameter.result, ty)?;
            }
            _ => bail!("the type of the kernel's parameter {name}"),
        }
        self.values.insert(name, Value { ty: ty.clone(), lanes });
        Ok(parameter)
    }

    /// IGC replaces the first local argument in use with the variable `KERNEL-ExtSLM`, which lies after the kernel's
    /// own local variables. It adds their size to the other local arguments, which the driver passes without it.
    fn local_arguments(&mut self, function: &Function<'a>, launch: &Launch) -> Result<()> {
        let Some(variable) = self.ir.symbol(&format!("{}-ExtSLM", launch.kernel)) else { return Ok(()) };
        let offset = self.local_address(variable)? & LOCAL_OFFSET_MASK;
        let mut replaced = None;
        for (parameter, argument) in function.parameters.iter().zip(&launch.args) {
            let (Arg::Local(size), Type::Scalar(Scalar::Pointer(LOCAL))) = (argument, &parameter.ty) else { continue };
            let pointer = self.values[parameter.name].lane()?;
            if function.uses(parameter.name) {
                self.values.insert(parameter.name, self.out.advance(pointer, offset.wrapping_neg())?.into());
            } else if replaced.is_none_or(|(largest, _)| largest < size) {
                // Arguments that nothing names differ only in size, so the largest can stand for any of them.
                replaced = Some((size, pointer));
            }
        }
        self.values.extend(replaced.map(|(_, pointer)| (variable, pointer.into())));
        Ok(())
    }

    /// Sets those of an implicit argument's lanes whose meaning is known. False if none is.
    fn implicit(&mut self, name: &str, lanes: &mut [Lane]) -> Result<bool> {
        let out = &mut self.out;
        let (built_in, dimensions) = match (name, &mut *lanes) {
            // The first register of a hardware thread.
            ("r0", [_, x, sub_group, _, _, scratch, y, z]) => {
                if out.spaces.is_some() {
                    *scratch = out.int(32, 0)?;
                }
                for (lane, index) in [x, y, z].into_iter().zip(0..) {
                    *lane = out.fixed_dimension(BuiltIn::WorkgroupId, index, 32)?;
                }
                *sub_group = out.count(BuiltIn::SubgroupId, 32)?;
                return Ok(true);
            }
            ("workDim", [lane]) => {
                *lane = out.count(BuiltIn::WorkDim, lane.integer_bits()?)?;
                return Ok(true);
            }
            ("localIdX", _) => (BuiltIn::LocalInvocationId, 0..1),
            ("localIdY", _) => (BuiltIn::LocalInvocationId, 1..2),
            ("localIdZ", _) => (BuiltIn::LocalInvocationId, 2..3),
            ("globalOffset" | "payloadHeader", _) => (BuiltIn::GlobalOffset, 0..3),
            ("globalSize", _) => (BuiltIn::GlobalSize, 0..3),
            ("localSize", _) => (BuiltIn::WorkgroupSize, 0..3),
            ("enqueuedLocalSize", _) => (BuiltIn::EnqueuedWorkgroupSize, 0..3),
            ("numWorkGroups", _) => (BuiltIn::NumWorkgroups, 0..3),
            _ => return Ok(false),
        };
        for (lane, index) in lanes.iter_mut().zip(dimensions) {
            *lane = out.fixed_dimension(built_in, index, lane.integer_bits()?)?;
        }
        Ok(true)
    }
}
