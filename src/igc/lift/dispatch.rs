//! The memory that the driver and the hardware give a kernel, and the implicit arguments that point to it.

use anyhow::{Context, Result, ensure};
use rspirv::spirv::BuiltIn;

use super::builder::{Builder, Lane};
use super::spaces::{FIRST_BOUND, Spaces};
use super::{Lifter, Value};
use crate::igc::llvm::{CONSTANT, Function, GLOBAL, LOCAL, PRIVATE, Parameter, Resources};
use crate::launch::{Arg, Launch};
use crate::spirv::Op;

/// Enough for any type.
const ALIGN: u64 = 128;
const MAX_LANES: u64 = 32;

impl Builder {
    /// Never 0, so that a wrong distance between the private memories of two threads shows.
    pub fn hardware_thread(&mut self) -> Result<Lane> {
        let sub_group = self.count(BuiltIn::SubgroupId, 32)?;
        self.with_constant(Op::IAdd, sub_group, 1)
    }

    /// The private memory of a whole hardware thread. Each work-item has a copy of its own, so an access beyond it
    /// must be out of bounds: on the device it reaches the next thread's.
    pub fn thread_memory(&mut self, resources: &Resources) -> Result<Lane> {
        self.private_memory(resources.private_bytes.saturating_mul(resources.lanes.map_or(MAX_LANES, u64::from)), ALIGN)
    }
}

impl<'a> Lifter<'a> {
    /// Places local memory and scratch space. It must come before any other private memory is taken.
    pub fn place_memory(&mut self, launch: &Launch, resources: &Resources) -> Result<()> {
        ensure!(self.ir.pointer_bits == 64, "32-bit pointers in code generation");
        let arguments: u64 = launch.args.iter().filter_map(local_room).sum();
        let local = self.out.allocate(LOCAL, self.ir.local_bytes(self.kernel) + arguments, ALIGN, None)?;
        let is_in_scratch = resources.uses_scratch && resources.private_bytes > 0 && !self.ir.has_allocas();
        let scratch = is_in_scratch.then(|| self.out.thread_memory(resources)).transpose()?;
        self.out.spaces = Some(Spaces { local, scratch, surfaces: Default::default() });
        Ok(())
    }

    /// Gives their values to the parameters that only code generation makes use of, and fills the binding table.
    pub fn bind(&mut self, function: &Function<'a>, launch: &Launch, resources: &Resources) -> Result<()> {
        // The code adds the size of the kernel's own local variables.
        let mut offset = 0;
        for (parameter, room) in function.parameters.iter().zip(launch.args.iter().map(local_room)) {
            if let Some(room) = room {
                let pointer = self.out.int(32, offset).and_then(|offset| self.out.pointer_at(offset, LOCAL))?;
                self.values.insert(parameter.name, pointer.into());
                offset += room;
            }
        }
        let subjects = self.ir.implicit_subjects(self.kernel);
        let implicit = &function.parameters[launch.args.len()..];
        let subject =
            |index: usize| subjects.get(index).copied().flatten().filter(|_| subjects.len() == implicit.len());
        // If the kernel takes an argument's offset apart, the driver binds its whole allocation.
        let mut offsets = vec![0; function.parameters.len()];
        for (index, _) in implicit.iter().enumerate().filter(|(_, it)| it.name.starts_with("%bufferOffset")) {
            if let Some((at, Arg::Pointer(pointer))) = subject(index).and_then(|at| Some((at, launch.args.get(at)?))) {
                offsets[at] = pointer.offset;
            }
        }
        for (index, Parameter { name, .. }) in implicit.iter().enumerate() {
            let lane = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "%bufferOffset" => {
                    Some(self.out.int(32, subject(index).and_then(|at| offsets.get(at).copied()).unwrap_or(0))?)
                }
                "%bindlessOffset" => match subject(index).and_then(|subject| self.surface(function, subject, &offsets))
                {
                    Some(start) => Some(self.out.address(start).and_then(|it| self.out.resize(it, 32, false))?),
                    None => None,
                },
                "%constBase" => self.program_buffer(CONSTANT).ok(),
                "%globalBase" => self.program_buffer(GLOBAL).ok(),
                "%privateBase" if !resources.uses_scratch => Some(self.private_base(resources)?),
                _ => None,
            };
            if let Some(lane) = lane {
                self.values.insert(name, Value::from(lane));
                self.unknown_parameters.retain(|unknown| unknown != name);
            }
        }
        let surface = |&(entry, parameter): &(u64, usize)| {
            Some((FIRST_BOUND + u32::from(u16::try_from(entry).ok()?), self.surface(function, parameter, &offsets)?))
        };
        let surfaces = resources.bindings.iter().filter_map(surface).collect();
        self.out.spaces.as_mut().context("memory that is not placed")?.surfaces = surfaces;
        Ok(())
    }

    fn surface(&mut self, function: &Function<'a>, parameter: usize, offsets: &[u64]) -> Option<Lane> {
        let name = function.parameters.get(parameter)?.name;
        let pointer = self.values.get(name).filter(|_| !self.unknown_parameters.contains(&name))?.lane().ok()?;
        if offsets[parameter] == 0 {
            Some(pointer)
        } else {
            self.out.advance(pointer, offsets[parameter].wrapping_neg()).ok()
        }
    }

    /// Where the private memory of thread 0 would start.
    fn private_base(&mut self, resources: &Resources) -> Result<Lane> {
        let own = self.out.thread_memory(resources)?;
        let (thread, lanes) = (self.out.hardware_thread()?, self.out.count(BuiltIn::SubgroupMaxSize, 32)?);
        let before = self.out.binary(Op::IMul, thread, lanes).and_then(|before| self.out.resize(before, 64, false))?;
        let back = self.out.with_constant(Op::IMul, before, resources.private_bytes.wrapping_neg())?;
        self.out.op(Op::PtrAccessChain, own.ty, &[own, back])
    }

    /// The current function's frame on the stack. None is larger than the whole stack.
    pub fn stack_frame(&mut self) -> Result<Lane> {
        let bytes = self.resources.context("a stack before code generation")?.private_bytes.saturating_mul(MAX_LANES);
        let variable = match self.frame {
            Some(variable) => variable,
            None => *self.frame.insert(self.out.allocate(PRIVATE, bytes, ALIGN, None)?),
        };
        self.out.untyped(variable, PRIVATE).and_then(|start| self.out.marked(start))
    }
}

fn local_room(argument: &Arg) -> Option<u64> {
    if let Arg::Local(size) = argument { Some(size.next_multiple_of(ALIGN)) } else { None }
}
