//! IR that IGC seldom writes for a whole kernel, but may for a reduced one.

use super::lift;
use crate::interpreter::{Checks, Interpreter};
use crate::launch::{Arg, Candidate, Launch};
use crate::run::{Limits, Settings, Tool};

/// Runs a body that has the i32 `%x` and sets the i64 `%result`. `Err` has the gaps of a run that was not defined.
fn run(body: &str, x: u32) -> Result<u64, Vec<String>> {
    run_with_globals("", body, x)
}

fn run_with_globals(globals: &str, body: &str, x: u32) -> Result<u64, Vec<String>> {
    let body: String = body
        .lines()
        .map(str::trim)
        .map(|line| if line.ends_with(':') { format!("{line}\n") } else { format!("  {line}\n") })
        .collect();
    let dump = format!(
        "target datalayout = \"e-p:64:64:64\"\n{globals}\n\
         define spir_kernel void @k(ptr addrspace(1) %out, i32 %x, i32 %syncBuffer) {{\n\
         {body}  store i64 %result, ptr addrspace(1) %out\n  ret void\n}}\n"
    );
    let launch = Launch::new("k", &[1], &[1]).with_buffer(vec![0; 8]).with(Arg::value(x.to_le_bytes()));
    let lifted = lift(&dump, &launch).unwrap();
    let interpreter = Interpreter::with_checks(&Settings::default(), Checks::IGC_IR).unwrap();
    let ran = interpreter.run(&Candidate { module: lifted.module, launch: Some(launch) }, &Limits::default());
    match ran.unwrap().buffers.as_deref() {
        Some([output]) if output.unspecified.is_empty() => Ok(u64::from_le_bytes(output.bytes[..].try_into().unwrap())),
        _ => Err(lifted.gaps.into_iter().collect()),
    }
}

#[test]
fn odd_widths_wrap_and_keep_their_sign() {
    let body = "%a = zext i32 %x to i33
                %b = add i33 %a, %a
                %c = sdiv i33 %b, 3
                %d = ashr i33 %c, 1
                %result = sext i33 %d to i64";
    assert_eq!(run(body, 30), Ok(10));
    assert_eq!(run(body, -30i32 as u32), Ok(-10i64 as u64));
    let bools = "%a = trunc i32 %x to i1
                 %b = icmp slt i1 %a, false
                 %result = sext i1 %b to i64";
    assert_eq!([run(bools, 2), run(bools, 3)], [Ok(0), Ok(u64::MAX)]);
}

#[test]
fn a_narrow_store_leaves_its_neighbours_alone() {
    let body = "%p = alloca i64
                store i64 -1, ptr %p
                %a = trunc i32 %x to i24
                store i24 %a, ptr %p
                %q = getelementptr i8, ptr %p, i32 1
                %b = load i40, ptr %q
                %result = zext i40 %b to i64";
    assert_eq!(run(body, 0x1122_3344), Ok(0xff_ffff_2233));
}

#[test]
fn a_vector_of_bools_packs_into_bits() {
    let body = "%bytes = bitcast i32 %x to <4 x i8>
                %set = icmp ne <4 x i8> %bytes, zeroinitializer
                %bits = bitcast <4 x i1> %set to i4
                %result = zext i4 %bits to i64";
    assert_eq!(run(body, 0x0700_0109), Ok(0b1011));
}

#[test]
fn overflow_is_reported_beside_the_wrapped_result() {
    let overflows = |name: &str, x: i32| {
        let body = format!(
            "%pair = call {{ i32, i1 }} @llvm.{name}.with.overflow.i32(i32 %x, i32 2)
             %flag = extractvalue {{ i32, i1 }} %pair, 1
             %result = zext i1 %flag to i64"
        );
        run(&body, x as u32) == Ok(1)
    };
    let (max, min) = (i32::MAX, i32::MIN);
    let edges = [
        ("uadd", -3, -2),
        ("sadd", max - 2, max - 1),
        ("usub", 2, 1),
        ("ssub", min + 2, min + 1),
        ("umul", max, min),
        ("smul", min / 2, min / 2 - 1),
    ];
    for (name, fits, exceeds) in edges {
        assert_eq!([overflows(name, fits), overflows(name, exceeds)], [false, true], "{name}");
    }
}

#[test]
fn a_gap_matters_only_to_a_run_that_reaches_it() {
    let body = "%rare = icmp eq i32 %x, 1
                br i1 %rare, label %odd, label %end
                odd:
                %time = call i64 @llvm.genx.GenISA.cycleCounter.i64()
                br label %end
                end:
                %result = phi i64 [ 7, %0 ], [ %time, %odd ]";
    assert_eq!(run(body, 0), Ok(7));
    assert_eq!(run(body, 1), Err(vec!["llvm.genx.GenISA.cycleCounter.i64".into()]));
}

#[test]
fn an_unknown_implicit_argument_has_no_value() {
    let gaps = run("%result = zext i32 %syncBuffer to i64", 0);
    assert_eq!(gaps, Err(vec!["the implicit argument %syncBuffer".into()]));
}

#[test]
fn deep_structs_and_endless_empty_arrays_are_laid_out_at_once() {
    let deep = format!("{}i64{}", "{ i8, ".repeat(50), " }".repeat(50));
    let body = format!(
        "%p = alloca i64
         store [{} x {{}}] zeroinitializer, ptr %p
         %q = getelementptr {deep}, ptr null, i32 1
         %result = ptrtoint ptr %q to i64",
        u64::MAX
    );
    assert_eq!(run(&body, 0), Ok(51 * 8));
}

#[test]
fn a_variable_that_holds_its_own_address_is_a_gap() {
    let ring = "@ring = addrspace(1) global ptr addrspace(1) @ring, align 8";
    let gaps = run_with_globals(ring, "%result = load i64, ptr addrspace(1) @ring", 0);
    assert_eq!(gaps, Err(vec!["the initialiser of @ring: an address".into()]));
}

#[test]
fn constant_expressions_nest() {
    let body = "%result = add i64 1, select (i1 icmp ne (ptr addrspace(2) @text, ptr addrspace(2) null), \
                i64 sub (i64 ptrtoint (ptr addrspace(2) getelementptr (i8, ptr addrspace(2) @text, i32 2) to i64), \
                i64 ptrtoint (ptr addrspace(2) @text to i64)), i64 9)";
    assert_eq!(run_with_globals("@text = addrspace(2) constant [3 x i8] c\"abc\"", body, 0), Ok(3));
}

#[test]
fn dp4a_takes_each_factors_sign_and_saturates_if_asked() {
    let dot = |signs: &str, start: i32, saturates: bool| {
        // The bytes -1 or 255, times -2 or 254.
        let body = format!(
            "%sum = call i32 @llvm.genx.GenISA.dp4a.{signs}.i32(i32 %x, i32 65280, i32 65024, i1 {saturates})
             %result = zext i32 %sum to i64"
        );
        run(&body, start as u32).unwrap() as i32
    };
    assert_eq!(["ss", "su", "us", "uu"].map(|signs| dot(signs, 0, false)), [2, -254, -510, 255 * 254]);
    assert_eq!([dot("ss", i32::MAX, false), dot("ss", i32::MAX, true)], [i32::MIN + 1, i32::MAX]);
    assert_eq!([dot("su", i32::MIN, true), dot("uu", -5, true)], [i32::MIN, -1]);
}

#[test]
fn a_sum_rounds_toward_zero_however_little_is_taken_away() {
    let body = "%sum = call double @llvm.genx.GenISA.add.rtz.f64(double 1.0, double -1.0e-300)
                %result = bitcast double %sum to i64";
    assert_eq!(run(body, 0), Ok(1f64.next_down().to_bits()));
    let body = "%sum = call float @llvm.genx.GenISA.fma.rtz.f32(float -2.0, float 4.0, float 0x3810000000000000)
                %bits = bitcast float %sum to i32
                %result = zext i32 %bits to i64";
    assert_eq!(run(body, 0), Ok((-8f32).next_up().to_bits().into()));
}
