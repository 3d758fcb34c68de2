//! Runs one pass on a few lines of assembly, for the before-and-after tests.

use super::{Edit, Pass, Scene, Selection};
use crate::launch::Candidate;
use crate::process::Cancel;
use crate::spirv::tools::{Validator, assemble};
use crate::spirv::{Module, Op, Sweep};

const KERNEL: &str = r#"
    OpCapability Addresses; OpCapability Kernel; OpCapability Linkage; OpCapability Int8; OpCapability Int64
    OpCapability GenericPointer; OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "main"
    ANNOTATIONS
    %void = OpTypeVoid; %bool = OpTypeBool; %int = OpTypeInt 32 0
    %global = OpTypePointer CrossWorkgroup %int; %private = OpTypePointer Function %int
    %zero = OpConstant %int 0; %one = OpConstant %int 1; %two = OpConstant %int 2
    %kernel = OpTypeFunction %void %global %int
    DECLARATIONS
    %main = OpFunction %void None %kernel; %out = OpFunctionParameter %global; %n = OpFunctionParameter %int
    %entry = OpLabel
    BODY
    OpFunctionEnd"#;

/// A kernel `main(global int *out, int n)`. A semicolon ends a line.
#[derive(Default)]
pub struct Kernel {
    pub annotations: &'static str,
    /// Types, constants and other functions.
    pub declarations: &'static str,
    pub body: &'static str,
}

pub fn kernel(body: &'static str) -> Kernel {
    Kernel { body, ..Kernel::default() }
}

impl Kernel {
    pub fn declaring(self, declarations: &'static str) -> Self {
        Self { declarations, ..self }
    }

    pub fn annotated(self, annotations: &'static str) -> Self {
        Self { annotations, ..self }
    }

    pub fn module(&self) -> Module {
        let text = KERNEL
            .replace("ANNOTATIONS", self.annotations)
            .replace("DECLARATIONS", self.declarations)
            .replace("BODY", self.body);
        valid(assemble(&text.replace(';', "\n")).unwrap())
    }

    /// What all of the pass's edits with this choice make.
    pub fn after(&self, pass: &Pass, choice: u32) -> Module {
        self.after_some(pass, |edit, _| edit.choice == choice)
    }

    /// What the pass's edits of instructions with this opcode make, in its first choice for them.
    pub fn after_on(&self, pass: &Pass, op: Op) -> Module {
        let first = std::cell::OnceCell::new();
        self.after_some(pass, |edit, found| found == op && *first.get_or_init(|| edit.choice) == edit.choice)
    }

    fn after_some(&self, pass: &Pass, wanted: impl Fn(&Edit, Op) -> bool) -> Module {
        let candidate = Candidate { module: self.module(), launch: None };
        let scene = Scene { candidate: &candidate, trace: &|| None, selection: &Selection::default() };
        let edits: Vec<Edit> =
            pass.edits(&scene).into_iter().filter(|edit| wanted(edit, candidate.module[edit.position].op)).collect();
        assert!(!edits.is_empty(), "{} has no such edit", pass.name);
        let edited = pass.apply(&scene, &edits, Sweep::Dead).unwrap().module;
        assert_eq!(edited.added_flaw(&candidate.module), None, "{}", code(&edited));
        valid(edited)
    }
}

fn valid(module: Module) -> Module {
    let validator = Validator::find(None, &[]).unwrap().expect("this test needs spirv-val on PATH");
    assert_eq!(validator.validate(&module, &Cancel::default()).unwrap(), None, "{}", code(&module));
    module
}

/// The functions' code in one line. Constants stand as their values, parameters as `p0`, labels as `L0`, and other
/// results as `v0`, each counted in order.
pub fn code(module: &Module) -> String {
    let body = || module.instructions()[module.globals().len()..].iter();
    let prefix = |op| match op {
        Op::Function => "f",
        Op::FunctionParameter => "p",
        Op::Label => "L",
        _ => "v",
    };
    let name = |id| {
        let definition = module.def(id).unwrap();
        let kin = body().filter(|other| other.result != 0 && prefix(other.op) == prefix(definition.op));
        match (kin.into_iter().position(|other| other.result == id), module.constant_bits(id)) {
            (Some(count), _) => format!("{}{count}", prefix(definition.op)),
            (None, Some(value)) => value.to_string(),
            (None, None) => format!("{:?}", definition.op),
        }
    };
    let line = |instruction: &crate::spirv::Instruction| {
        let operands = instruction
            .operands
            .iter()
            .map(|operand| operand.id().map_or_else(|| format!("#{}", operand.word()), name));
        let text = std::iter::once(format!("{:?}", instruction.op)).chain(operands).collect::<Vec<_>>().join(" ");
        match instruction.op {
            Op::FunctionEnd | Op::FunctionParameter => None,
            Op::Function | Op::Label => Some(format!("{}:", name(instruction.result))),
            _ if instruction.result == 0 => Some(format!("{text};")),
            _ => Some(format!("{} = {text};", name(instruction.result))),
        }
    };
    body().filter_map(line).collect::<Vec<_>>().join(" ")
}

pub fn count(module: &Module, op: Op) -> usize {
    module.instructions().iter().filter(|instruction| instruction.op == op).count()
}

pub const DIAMOND: &str = "
    %c = OpIEqual %bool %n %two; OpBranchConditional %c %then %else
    %then = OpLabel; %sum = OpIAdd %int %n %one; OpBranch %join
    %else = OpLabel; OpBranch %join
    %join = OpLabel; %v = OpPhi %int %sum %then %n %else; OpStore %out %v; OpReturn";

pub const LOOP: &str = "
    OpBranch %head
    %head = OpLabel; %i = OpPhi %int %n %entry %next %head; %next = OpIMul %int %i %two; OpStore %out %next
    %c = OpULessThan %bool %next %n; OpBranchConditional %c %head %exit
    %exit = OpLabel; OpReturn";

pub const CHAIN: &str =
    "%a = OpIAdd %int %n %one; %b = OpIMul %int %a %two; %c = OpNot %int %b; OpStore %out %c; OpReturn";

pub const HELPER: &str = "
    %unary = OpTypeFunction %int %int; %helper = OpFunction %int None %unary; %x = OpFunctionParameter %int
    %start = OpLabel; %y = OpNot %int %x; OpReturnValue %y; OpFunctionEnd";

pub const CALL: &str = "%r = OpFunctionCall %int %helper %n; OpStore %out %r; OpReturn";
