//! The smallest kernel that shows whether a device executes anything.

use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op, StorageClass};

use crate::launch::{Arg, Launch};
use crate::spirv::{Id, Instruction, Module, NO_ID, Operand};

const KERNEL: &str = "probe";
const ANSWER: u32 = 0x600d_cafe;

/// `kernel void probe(global uint *out, uint value) { *out = value; }`
pub fn module() -> Vec<u8> {
    let [void, uint, pointer, signature, function, out, value, label] = [1, 2, 3, 4, 5, 6, 7, 8];
    let name = Operand::string(KERNEL).map(Operand::word);
    let entry: Vec<_> = [ExecutionModel::Kernel as u32, function].into_iter().chain(name).collect();
    let instructions: [(Op, Id, Id, &[u32]); 15] = [
        (Op::Capability, NO_ID, NO_ID, &[Capability::Addresses as u32]),
        (Op::Capability, NO_ID, NO_ID, &[Capability::Kernel as u32]),
        (Op::MemoryModel, NO_ID, NO_ID, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]),
        (Op::EntryPoint, NO_ID, NO_ID, &entry),
        (Op::TypeVoid, NO_ID, void, &[]),
        (Op::TypeInt, NO_ID, uint, &[32, 0]),
        (Op::TypePointer, NO_ID, pointer, &[StorageClass::CrossWorkgroup as u32, uint]),
        (Op::TypeFunction, NO_ID, signature, &[void, pointer, uint]),
        (Op::Function, void, function, &[0, signature]),
        (Op::FunctionParameter, pointer, out, &[]),
        (Op::FunctionParameter, uint, value, &[]),
        (Op::Label, NO_ID, label, &[]),
        (Op::Store, NO_ID, NO_ID, &[out, value]),
        (Op::Return, NO_ID, NO_ID, &[]),
        (Op::FunctionEnd, NO_ID, NO_ID, &[]),
    ];
    let instructions = instructions
        .map(|(op, ty, result, words)| Instruction::new(op, ty, result, words.iter().copied().map(Operand::Literal)));
    Module::of(instructions.into()).to_bytes()
}

pub fn launch() -> Launch {
    Launch::new(KERNEL, &[1], &[1]).with_buffer(vec![0; 4]).with(Arg::value(ANSWER.to_le_bytes()))
}

pub fn executed(buffers: &[Vec<u8>]) -> bool {
    buffers == [ANSWER.to_le_bytes()]
}
