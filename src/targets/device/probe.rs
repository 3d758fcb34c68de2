//! The smallest kernel that shows whether a device executes anything.

use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op, StorageClass};

use crate::launch::{Arg, Launch};
use crate::spirv::Operand;

const KERNEL: &str = "probe";
const ANSWER: u32 = 0x600d_cafe;

/// `kernel void probe(global uint *out, uint value) { *out = value; }`
pub fn module() -> Vec<u8> {
    let [void, uint, pointer, signature, function, out, value, label, bound] = [1, 2, 3, 4, 5, 6, 7, 8, 9];
    let name = Operand::string(KERNEL).map(Operand::word);
    let entry: Vec<_> = [ExecutionModel::Kernel as u32, function].into_iter().chain(name).collect();
    let instructions: [(Op, &[u32]); 15] = [
        (Op::Capability, &[Capability::Addresses as u32]),
        (Op::Capability, &[Capability::Kernel as u32]),
        (Op::MemoryModel, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]),
        (Op::EntryPoint, &entry),
        (Op::TypeVoid, &[void]),
        (Op::TypeInt, &[uint, 32, 0]),
        (Op::TypePointer, &[pointer, StorageClass::CrossWorkgroup as u32, uint]),
        (Op::TypeFunction, &[signature, void, pointer, uint]),
        (Op::Function, &[void, function, 0, signature]),
        (Op::FunctionParameter, &[pointer, out]),
        (Op::FunctionParameter, &[uint, value]),
        (Op::Label, &[label]),
        (Op::Store, &[out, value]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![MAGIC_NUMBER, 0x0001_0000, 0, bound, 0];
    for (op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn launch() -> Launch {
    let args = vec![Arg::Buffer(vec![0; 4]), Arg::Value(ANSWER.to_le_bytes().into())];
    Launch { kernel: KERNEL.into(), global: vec![1], local: vec![1], args }
}

pub fn executed(buffers: &[Vec<u8>]) -> bool {
    buffers == [ANSWER.to_le_bytes()]
}
