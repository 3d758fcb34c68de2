use super::*;
use crate::process::Cancel;
use crate::spirv::tools::{Validator, assemble};
use crate::spirv::{Flaw, Operand, Patch, Sweep};

const KERNEL: &str = r#"OpCapability Addresses; OpCapability Kernel; OpCapability Int8; OpCapability Int16
    OpCapability Int64; OpCapability GenericPointer; OpCapability ImageBasic; OpCapability Groups; FEATURES
    %std = OpExtInstImport "OpenCL.std"; OpMemoryModel Physical64 OpenCL; OpEntryPoint Kernel %main "secret"; NOTES
    %void = OpTypeVoid; %bool = OpTypeBool; %i8 = OpTypeInt 8 0; %i16 = OpTypeInt 16 0; %i32 = OpTypeInt 32 0
    %i64 = OpTypeInt 64 0; %f32 = OpTypeFloat 32; %v2i32 = OpTypeVector %i32 2; %v4f32 = OpTypeVector %f32 4
    %device = OpConstant %i32 1; %group = OpConstant %i32 2; %subgroup = OpConstant %i32 3
    %zero = OpConstant %i32 0; %long = OpConstant %i64 1; %half = OpConstant %f32 0.5; %xy = OpConstantNull %v2i32
    TYPES; %kernel = OpTypeFunction %void %T; %main = OpFunction %void None %kernel; %arg = OpFunctionParameter %T
    %entry = OpLabel; BODY; OpReturn; OpFunctionEnd"#;

/// A kernel with an argument of the type `%T`, as its features, decorations, declarations and body.
fn kernel([features, notes, types, body]: [&str; 4]) -> String {
    let types = if types.contains("%T =") { types.into() } else { format!("{types}; %T = OpTypeVector %i8 2") };
    let text = KERNEL.replace("FEATURES", features).replace("NOTES", notes);
    text.replace("TYPES", &types).replace("BODY", body).replace(';', "\n")
}

fn sentences(text: &str) -> Vec<String> {
    breaches(&assemble(text).unwrap()).iter().map(Breach::to_string).collect()
}

/// `text` has one breach, which spirv-val misses, and none once `wrong` is replaced with `right`.
#[track_caller]
fn check(text: &str, said: &str, (wrong, right): (&str, &str)) {
    let found = sentences(text);
    assert!(matches!(&found[..], [only] if only.contains(said) && !only.contains("secret")), "{found:?}");
    let validator = Validator::find(None, &[]).unwrap().unwrap();
    assert_eq!(validator.validate(&assemble(text).unwrap(), &Cancel::default()).unwrap(), None);
    assert_eq!(sentences(&text.replace(wrong, right)), [""; 0]);
}

fn built_in(name: &str, ty: &str) -> String {
    let types = format!("%ty = {ty}; %pointer = OpTypePointer Input %ty; %id = OpVariable %pointer Input");
    kernel(["", &format!("OpDecorate %id BuiltIn {name}"), &types, ""])
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn a_built_in_has_its_type_under_each_addressing_model() {
    let said = "the built-in `LocalInvocationId` is a vector of 3 32-bit integers, but OpenCL's SPIR-V environment \
                requires a vector of 3 64-bit integers under Physical64";
    check(&built_in("LocalInvocationId", "OpTypeVector %i32 3"), said, ("Physical64", "Physical32"));
    check(&built_in("NumWorkgroups", "OpTypeVector %i64 4"), "a vector of 4", ("%i64 4", "%i64 3"));
    let size = built_in("SubgroupSize", "OpTypeInt 7 0").replace("Input %ty", "Input %i64").replace("%ty =", ";");
    check(&size, "requires a 32-bit integer", ("SubgroupSize", "GlobalLinearId"));
    let local = built_in("GlobalSize", "OpTypeVector %i64 3").replace("Input", "Workgroup");
    check(&local, "in the Workgroup storage class", ("Workgroup", "Input"));
    check(&local, "requires Input", ("Workgroup", "CrossWorkgroup"));
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn a_kernel_has_opencls_models_and_a_shader_has_no_rules() {
    let text = kernel([""; 4]);
    check(&text.replace("Physical64", "Logical"), "addressing model is Logical", ("Logical", "Physical32"));
    let shader = kernel(["OpCapability Shader", "", "", ""]).replace("64 OpenCL", "64 GLSL450");
    check(&shader, "memory model is GLSL450", ("OpEntryPoint Kernel", "OpEntryPoint GLCompute"));
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn an_argument_is_something_that_the_host_can_pass() {
    let taking = |ty: &str| kernel(["", "OpDecorate %arg FuncParamAttr NoAlias", &format!("%T = {ty}"), ""]);
    check(&taking("OpTypeVector %bool 2"), "a vector of 2 Booleans", ("%bool 2", "%i16 2"));
    check(&taking("OpTypeArray %i32 %long"), "an OpTypeArray", ("OpTypeArray %i32 %long", "OpTypeStruct %i32"));
    check(&taking("OpTypePointer Function %i32"), "a Function pointer", ("NoAlias", "ByVal"));
    for excuse in ["OpCapability DeviceEnqueue", "OpCapability VectorComputeINTEL"] {
        check(&taking("OpTypePointer Generic %i32"), "a Generic pointer", ("OpCapability Groups", excuse));
    }
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn only_a_cycle_that_a_kernel_reaches_is_recursion() {
    let function = |name: &str, callee: &str| {
        format!(
            "%{name} = OpFunction %void None %plain; %{name}0 = OpLabel; %{name}1 = OpFunctionCall %void %{callee}
            OpReturn; OpFunctionEnd"
        )
    };
    let leaf = "%leaf = OpFunction %void None %plain; %l = OpLabel; OpReturn; OpFunctionEnd";
    let body = "%x = OpFunctionCall %void %leaf; %y = OpFunctionCall %void %a; %z = OpFunctionCall %void %leaf";
    let functions = format!("\n{leaf}; {}; {}", function("a", "b"), function("b", "a")).replace(';', "\n");
    let text = kernel(["", "", "%plain = OpTypeFunction %void", body]) + &functions;
    check(&text, "calls itself", ("%b1 = OpFunctionCall %void %a", "%b1 = OpFunctionCall %void %leaf"));
    check(&text, "calls itself", ("%y = OpFunctionCall %void %a", ""));
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn images_are_those_of_opencl() {
    const PLAIN: &str = "%void 2D 0 0 0 0 Unknown ReadOnly";
    let image =
        |ty: &str, body| kernel(["", "", &format!("%T = OpTypeImage {ty}; %v3i32 = OpTypeVector %i32 3"), body]);
    for (ty, said) in [
        ("%f32 2D 0 0 0 0 Unknown ReadOnly", "Sampled Type"),
        ("%void 3D 1 0 0 0 Unknown ReadOnly", "has Depth"),
        ("%void 3D 0 1 0 0 Unknown ReadOnly", "is Arrayed"),
        ("%void 2D 0 0 0 2 Unknown ReadOnly", "Sampled operand"),
        ("%void 2D 0 0 0 0 Unknown", "no Access Qualifier"),
    ] {
        check(&image(ty, ""), said, (ty, PLAIN));
    }
    let offset = image(PLAIN, "%texel = OpImageRead %v4f32 %arg %xy ConstOffset %xy");
    check(&offset, "ConstOffset", ("ConstOffset %xy", ""));
    let wide = image(PLAIN, "%at = OpUndef %v3i32; %texel = OpImageRead %v4f32 %arg %at");
    check(&wide, "coordinate of an OpImageRead is a vector of 3", ("%arg %at", "%arg %xy"));
    check(&wide, "coordinate", ("OpCapability Groups", "OpCapability BindlessImagesINTEL"));
    check(&image(PLAIN, "%texel = OpImageRead %f32 %arg %xy"), "texel", ("2D 0", "2D 1"));
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn atomics_and_execution_scopes() {
    let atomic = kernel(["", "", "%T = OpTypePointer Workgroup %i16", "%v = OpAtomicLoad %i16 %arg %device %zero"]);
    let extension = ("%std =", "OpExtension \"SPV_INTEL_16bit_atomics\"\n%std =");
    check(&atomic, "an OpAtomicLoad works on a 16-bit integer", extension);
    let barrier = kernel(["", "", "", "OpControlBarrier %device %group %zero"]);
    check(&barrier, "execution scope Device", ("Barrier %device", "Barrier %subgroup"));
    let events = "%event = OpTypeEvent; %list = OpTypePointer Function %event";
    let wait = kernel(["", "", events, "%all = OpVariable %list Function; OpGroupWaitEvents %subgroup %device %all"]);
    check(&wait, "requires Workgroup", ("Events %subgroup", "Events %group"));
}

#[needs::executable("spirv-as", "spirv-val")]
#[test]
fn printf_gets_what_its_format_asks_for() {
    let printing = |format: &str, operands: &str| {
        let bytes = || format.bytes().chain([0]).enumerate();
        let parts: String = bytes().map(|(at, byte)| format!("%c{at} = OpConstant %i8 {byte};")).collect();
        let all: String = bytes().map(|(at, _)| format!(" %c{at}")).collect();
        let types = format!(
            "{parts} %n = OpConstant %i32 {}; %text = OpTypeArray %i8 %n; %init = OpConstantComposite %text {all}
            %p = OpTypePointer UniformConstant %text; %q = OpTypePointer UniformConstant %i8
            %format = OpVariable %p UniformConstant %init",
            bytes().count()
        );
        let body = format!("%f = OpBitcast %q %format; %r = OpExtInst %i32 %std printf %f {operands}");
        kernel(["", "", &types, &body])
    };
    let text = printing("secret 100%% %c %-8.3f %5d", "%zero %half %long");
    check(&text, "a 64-bit integer for `%d`", ("%half %long", "%half %zero"));
    check(&printing("%v2hlx", "%arg"), "requires a vector of 2 32-bit integers", ("%f %arg", "%f %xy"));
    assert_eq!(sentences(&printing("%*f %zu", "%zero %half %long")), [""; 0]);
}

#[needs::executable("spirv-as")]
#[test]
fn an_edit_may_keep_a_breach_but_not_change_or_add_one() {
    let flaw_after_lanes = |text: &str, lanes| {
        let base = assemble(text).unwrap();
        let vector = base.globals().iter().position(|it| it.op == Op::TypeVector && it.word(1) == 3).unwrap();
        let mut patch = Patch::new(&base);
        patch.edit(vector).operands[1] = Operand::Literal(lanes);
        patch.finish(Sweep::Nothing).added_flaw(&base)
    };
    let [right, wrong] = ["%i64", "%i32"].map(|ty| built_in("GlobalSize", &format!("OpTypeVector {ty} 3")));
    assert_eq!(flaw_after_lanes(&right, 4), Some(Flaw::BreaksEnvironment));
    assert_eq!(flaw_after_lanes(&wrong, 3), None);
    assert_eq!(flaw_after_lanes(&wrong, 4), Some(Flaw::BreaksEnvironment));
}

#[needs::executable("spirv-as")]
#[test]
fn a_capability_that_lifts_a_rule_is_needed() {
    let can_spare = |storage: &str| {
        let text = kernel(["OpCapability DeviceEnqueue", "", &format!("%T = OpTypePointer {storage} %i8"), ""]);
        let others = [Capability::Kernel, Capability::GenericPointer];
        assemble(&text).unwrap().requirements().can_spare_capability(Some(Capability::DeviceEnqueue), &others)
    };
    assert_eq!([can_spare("CrossWorkgroup"), can_spare("Generic")], [true, false]);
}
