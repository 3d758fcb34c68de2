//! Turns what a kernel can reach into a [`Program`].
//!
//! An instruction that is unknown or malformed becomes a step that refuses to run, so it matters only if it is reached.

mod address;
mod arithmetic;
mod atomic;
mod block;
mod built_in;
mod composite;
mod floating;
mod function;
mod global;
mod group;
mod image;
mod integer_dot;
mod kernel;
mod loops;
mod matrix;
mod memory;
mod opencl;
mod opencl_bits;
mod opencl_error;
mod opencl_math;
mod opencl_memory;
mod padding;
mod shape;
mod variable;

use std::rc::Rc;

use rspirv::spirv::Decoration;
use rustc_hash::FxHashMap;

pub use kernel::required_sub_group;
pub use opencl::extended_name;

use super::Checks;
use super::fault::{Kind, Ran};
use super::float::Flushes;
use super::program::{Code, LANES_PER_STEP, Move, Pc, Program, Shape, Step, ZERO};
use super::rule::{Input, Map, Rule};
use super::value::{Cause, Class, Lane, Register, Scalar, Site};
use super::{FloatOptions, Options};
use crate::launch::Launch;
use crate::spirv::{Id, Instruction, Module, Op};

/// The error says why the interpreter cannot run the instruction.
type Decoded<T = ()> = Result<T, &'static str>;

/// Decodes one family of instructions, and gives [`UNKNOWN`] for the rest.
type Family<'a> = fn(&mut Decoder<'a>, &Instruction) -> Decoded;

const UNKNOWN: &str = "it does not know the instruction";
const MALFORMED: &str = "the operands are malformed, or of a type that it does not know,";
const TOO_LARGE: &str = "a value or variable is too large";

/// The most lanes that a program's registers, shapes and steps may name together.
const MAX_LANES: usize = 1 << 23;

fn require(condition: bool) -> Decoded {
    if condition { Ok(()) } else { Err(MALFORMED) }
}

/// Consecutive registers, one for each lane.
#[derive(Clone)]
struct Value {
    register: Register,
    shape: Rc<Shape>,
}

impl Value {
    /// A scalar that is always 0.
    fn zero() -> Self {
        Self { register: ZERO, shape: Shape::row(Scalar::BOOL, 1) }
    }

    fn lanes(&self) -> u32 {
        self.shape.leaves.len() as u32
    }

    fn element(&self) -> Decoded<Scalar> {
        self.shape.element.ok_or(MALFORMED)
    }

    /// Itself, if its elements are of this class.
    fn of(self, class: Class) -> Decoded<Self> {
        require(self.element()?.class == class).map(|()| self)
    }

    /// Its first register, if it has the shape of `other`.
    fn like(&self, other: &Self) -> Decoded<Register> {
        require(Rc::ptr_eq(&self.shape, &other.shape) || self.shape.leaves == other.shape.leaves)?;
        Ok(self.register)
    }

    fn move_from(&self, from: &Self) -> Decoded<Move> {
        Ok(Move { to: self.register, from: from.like(self)?, lanes: self.lanes() })
    }
}

struct Decoder<'a> {
    module: &'a Module,
    program: Program,
    checks: Checks,
    /// If the program is traced: the ids below this.
    traced_ids: Option<Id>,
    /// Whether a product may be fused with a sum.
    may_contract: bool,
    /// Whether the launch has memory that is not one parameter's alone.
    arguments_may_alias: bool,
    floats: FloatOptions,
    /// What an execution mode allows instructions that have no decoration of their own.
    default_fast_math: u32,
    has_collectives: bool,
    has_compare_and_swap: bool,
    values: FxHashMap<Id, Value>,
    shapes: FxHashMap<Id, Decoded<Rc<Shape>>>,
    paddings: FxHashMap<Id, Option<Rc<[bool]>>>,
    /// The ids of the program's functions, and the index of each.
    functions: Vec<Id>,
    function_indices: FxHashMap<Id, u32>,
    /// The positions of the constants and variables that the prologue has yet to compute.
    pending: Vec<usize>,
    /// Of [`MAX_LANES`].
    lanes_left: usize,
    /// Of the instruction being decoded.
    site: Site,
    in_loop: Option<u32>,
    /// By the operands since the last step, which adds to the cost of the next.
    lanes_touched: u32,
}

pub fn decode(module: &Module, launch: &Launch, options: &Options, traced_ids: Option<Id>) -> Ran<Program> {
    let Some(pointer_bytes) = module.pointer_bytes() else {
        return Err(Kind::CannotTell.because("it runs kernels with physical addressing, and not shaders"));
    };
    let checks = options.checks;
    let floats = if checks.precision { options.floats } else { FloatOptions::default() };
    let program = Program {
        registers: vec![Lane::known(0)],
        pointer_bits: pointer_bytes as u32 * 8,
        flushes: Flushes(if checks.precision { 16 | 32 | if floats.flush { 64 } else { 0 } } else { 0 }),
        ..Program::default()
    };
    let mut decoder = Decoder {
        module,
        program,
        checks,
        traced_ids,
        may_contract: checks.precision,
        arguments_may_alias: false,
        floats,
        default_fast_math: 0,
        has_collectives: module.instructions().iter().any(|instruction| group::is_collective(instruction.op)),
        has_compare_and_swap: module
            .instructions()
            .iter()
            .any(|it| it.is_within(Op::AtomicCompareExchange, Op::AtomicCompareExchangeWeak)),
        values: FxHashMap::default(),
        shapes: FxHashMap::default(),
        paddings: FxHashMap::default(),
        functions: Vec::new(),
        function_indices: FxHashMap::default(),
        pending: Vec::new(),
        lanes_left: MAX_LANES,
        site: 0,
        in_loop: None,
        lanes_touched: 0,
    };
    decoder.kernel(launch)?;
    Ok(decoder.program)
}

impl<'a> Decoder<'a> {
    fn instruction(&mut self, instruction: &Instruction) -> Decoded {
        if !instruction.is_known() {
            return self.first_to_know(instruction, &[Self::predicated, Self::matrix]);
        }
        self.first_to_know(
            instruction,
            &[
                Self::arithmetic,
                Self::floating,
                Self::conversion,
                Self::composite,
                Self::memory,
                Self::address,
                Self::atomic,
                Self::group,
                Self::image,
                Self::matrix,
                Self::integer_dot,
                Self::miscellaneous,
            ],
        )
    }

    fn first_to_know(&mut self, instruction: &Instruction, families: &[Family<'a>]) -> Decoded {
        let mut attempts = families.iter().map(|family| family(self, instruction));
        attempts.find(|attempt| *attempt != Err(UNKNOWN)).unwrap_or(Err(UNKNOWN))
    }

    fn miscellaneous(&mut self, instruction: &Instruction) -> Decoded {
        match instruction.op {
            _ if self.module.is_debug_info(instruction) => {}
            Op::Nop | Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL => {}
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {}
            Op::UntypedPrefetchKHR | Op::SubgroupBlockPrefetchINTEL => {}
            Op::Undef => drop(self.value(instruction.result)),
            Op::ExtInst => self.extended(instruction)?,
            Op::FunctionCall => self.call(instruction)?,
            Op::AssumeTrueKHR => {
                let condition = self.scalar(instruction.word(0))?;
                self.emit(Code::Assume(condition));
            }
            _ => return Err(UNKNOWN),
        }
        Ok(())
    }

    fn pc(&self) -> Pc {
        self.program.steps.len() as Pc
    }

    fn emit(&mut self, code: Code) {
        let only_traces = matches!(code, Code::Visit(_) | Code::Observe { .. });
        let cost = u32::from(!only_traces) + std::mem::take(&mut self.lanes_touched) / LANES_PER_STEP as u32;
        self.program.steps.push(Step { code, site: self.site, cost, in_loop: self.in_loop });
    }

    fn spend(&mut self, lanes: usize) -> Decoded {
        self.lanes_left = self.lanes_left.checked_sub(lanes).ok_or(TOO_LARGE)?;
        Ok(())
    }

    /// Registers that hold `fill` until a step writes them.
    fn allocate(&mut self, shape: Rc<Shape>, fill: Lane) -> Decoded<Value> {
        self.spend(shape.leaves.len())?;
        let register = self.program.registers.len();
        self.program.registers.resize(register + shape.leaves.len(), fill);
        Ok(Value { register: register as Register, shape })
    }

    fn temporary(&mut self, scalar: Scalar, lanes: u32) -> Decoded<Value> {
        self.allocate(Shape::row(scalar, lanes), Lane::undefined(Cause::Unmodelled, self.site))
    }

    fn literal(&mut self, scalar: Scalar, bits: u64) -> Decoded<Value> {
        self.allocate(Shape::row(scalar, 1), Lane::known(bits))
    }

    /// The registers of `id`, which it gets when it is first named.
    fn value(&mut self, id: Id) -> Decoded<Value> {
        if !self.values.contains_key(&id) {
            let position = self.module.position(id).ok_or(MALFORMED)?;
            let shape = self.shape(self.module[position].result_type)?;
            let fill = self.initial_lane(position, &shape);
            let value = self.allocate(shape, fill)?;
            self.values.insert(id, value);
        }
        let value = self.values[&id].clone();
        self.lanes_touched = self.lanes_touched.saturating_add(value.lanes());
        Ok(value)
    }

    /// The value `id`, which must have the shape of the type `ty`.
    fn value_of_type(&mut self, id: Id, ty: Id) -> Decoded<Value> {
        let value = self.value(id)?;
        require(value.shape.leaves == self.shape(ty)?.leaves).map(|()| value)
    }

    fn operand(&mut self, instruction: &Instruction, index: usize) -> Decoded<Value> {
        self.value(instruction.word(index))
    }

    /// The register of an integer or a bool.
    fn scalar(&mut self, id: Id) -> Decoded<Register> {
        let value = self.value(id)?;
        require(value.lanes() == 1 && matches!(value.element()?.class, Class::Int | Class::Bool))?;
        Ok(value.register)
    }

    fn copy(&mut self, to: &Value, from: &Value) -> Decoded {
        self.emit(Code::Move(to.move_from(from)?));
        Ok(())
    }

    fn map(&mut self, rule: Rule, to: &Value, operands: &[Value]) -> Decoded {
        let mut inputs = [Input { register: ZERO, stride: 0, scalar: Scalar::BOOL }; 3];
        // Only a selection takes aggregates, whose lanes then have no type.
        let element = |value: &Value| match rule {
            Rule::Select => Ok(value.shape.element.unwrap_or(Scalar::BOOL)),
            _ => value.element(),
        };
        for (input, operand) in inputs.iter_mut().zip(operands) {
            require(operand.lanes() == to.lanes() || operand.lanes() == 1)?;
            *input =
                Input { register: operand.register, stride: u32::from(operand.lanes() > 1), scalar: element(operand)? };
        }
        require(!matches!(rule, Rule::Float(_)) || inputs[0].scalar.is_float())?;
        self.program.is_estimated |= matches!(rule, Rule::Float(rule) if rule.fast.reorder);
        let rises = matches!(self.module[self.site as usize].op, Op::IAdd | Op::ShiftRightLogical | Op::UConvert);
        self.emit(Code::Map(Map { rises, rule, to: to.register, lanes: to.lanes(), out: element(to)?, inputs }));
        Ok(())
    }

    /// Maps into new registers that have the shape of the first operand.
    fn mapped(&mut self, rule: Rule, operands: &[Value]) -> Decoded<Value> {
        let to = self.temporary(operands[0].element()?, operands[0].lanes())?;
        self.map(rule, &to, operands).map(|()| to)
    }

    /// Maps the `count` operands from `first` on to the instruction's result.
    fn map_operands(&mut self, rule: Rule, instruction: &Instruction, first: usize, count: usize) -> Decoded {
        let operands =
            (first..first + count).map(|index| self.operand(instruction, index)).collect::<Decoded<Vec<_>>>()?;
        let to = self.value(instruction.result)?;
        self.map(rule, &to, &operands)
    }

    /// The first parameter of a decoration, or 0 if it has none.
    fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.module.decoration(id, kind).map(|decoration| decoration.word(2))
    }

    fn constant(&self, id: Id) -> Decoded<u64> {
        self.module.constant_bits(id).ok_or(MALFORMED)
    }
}
