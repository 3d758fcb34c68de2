use std::path::Path;
use std::sync::Arc;

use super::{Allowance, Arg, Bounds, Candidate, Kind, Launch, Pointer, Signature};
use crate::spirv::{Module, tools};

/// `k(global Pair *pairs, global float4 *vectors, local int *scratch, int count, float3 scale, Pair first)`, where a
/// `Pair` is `{ double, short }`.
const KERNEL: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k"
    OpName %count "count"
    OpDecorate %first FuncParamAttr ByVal
    %void = OpTypeVoid
    %short = OpTypeInt 16 0
    %int = OpTypeInt 32 0
    %float = OpTypeFloat 32
    %double = OpTypeFloat 64
    %float3 = OpTypeVector %float 3
    %float4 = OpTypeVector %float 4
    %Pair = OpTypeStruct %double %short
    %global_Pair = OpTypePointer CrossWorkgroup %Pair
    %global_float4 = OpTypePointer CrossWorkgroup %float4
    %local_int = OpTypePointer Workgroup %int
    %private_Pair = OpTypePointer Function %Pair
    %type = OpTypeFunction %void %global_Pair %global_float4 %local_int %int %float3 %private_Pair
    %k = OpFunction %void None %type
    %pairs = OpFunctionParameter %global_Pair
    %vectors = OpFunctionParameter %global_float4
    %scratch = OpFunctionParameter %local_int
    %count = OpFunctionParameter %int
    %scale = OpFunctionParameter %float3
    %first = OpFunctionParameter %private_Pair
    %entry = OpLabel
    OpReturn
    OpFunctionEnd
"#;

fn module() -> Module {
    tools::assemble(KERNEL).unwrap()
}

fn derived() -> Launch {
    Launch::derive(&module(), None, &[6, 4], &[3, 2], 1).unwrap()
}

fn data(keys: &str) -> Result<Vec<u8>, String> {
    let text =
        format!("kernel = 'k'\nglobal = 1\n[[arg]]\nkind = 'local'\nbytes = 1\n[[arg]]\nkind = 'buffer'\n{keys}");
    let launch = Launch::parse(&text, Path::new("")).map_err(|error| format!("{error:#}"))?;
    Ok(launch.allocations[0].data.bytes.to_vec())
}

fn lighter(launch: &Launch) -> Vec<Launch> {
    launch.simplifications().into_iter().filter_map(|(id, _)| launch.simplified(id)).collect()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[needs::executable("spirv-as")]
#[test]
fn a_signature_tells_memory_from_values() {
    let parameters = Signature::of(&module(), None).unwrap().parameters;
    let found: Vec<_> = parameters.into_iter().map(|parameter| (parameter.kind, parameter.shape.size)).collect();
    let (buffer, value) = (|size| (Kind::Buffer, size), |size| (Kind::Value, size));
    assert_eq!(found, [buffer(16), buffer(16), (Kind::Local, 4), value(4), value(16), value(16)]);
}

#[test]
fn every_form_of_data_has_its_bytes() {
    for (keys, expected) in [
        ("bytes = 2", "0000"),
        ("type = 'u64'\nvalues = [18446744073709551615]", "ffffffffffffffff"),
        ("type = 'i16'\nvalues = [-2, 0xffff]\ncount = 3", "fefffffffeff"),
        ("type = 'half'\nvalues = [1, -inf]", "003c00fc"),
        ("type = 'uchar3'\nvalues = [1, 2, 3, 4, 5, 6]", "0102030004050600"),
        ("fields = [{ type = 'u8', values = [1] }, { type = 'u8x2', values = [2, 3] }]\ncount = 2", "0100020301000203"),
        ("fields = [{ type = 'u8', values = [1] }, { type = 'u16', values = [2] }]\npacked = true", "010200"),
        // SplitMix64's first output for this seed, which stored files rely on.
        ("type = 'u64'\nseed = 0", "afcd1d7b39a820e2"),
    ] {
        assert_eq!(data(keys).map(hex::encode).as_deref(), Ok(expected), "{keys}");
    }
    let random = data("type = 'u8'\ncount = 99\nseed = 5\nmin = 3\nmax = 5").unwrap();
    assert_eq!((random.iter().min(), random.iter().max()), (Some(&3), Some(&5)));
}

#[test]
fn bad_data_names_its_argument_and_the_cause() {
    for (keys, cause) in [
        ("type = 'u8'\nvalues = [256]", "256 does not fit in u8"),
        ("type = 'i32'\nvalues = [0.5]", "not an integer"),
        ("type = 'f16'\nvalues = [1e9]", "does not fit in f16"),
        ("type = 'i322'\ncount = 1", "unknown type"),
        ("type = 'i32x2'\nvalues = [1]", "whole vectors"),
        ("bytes = 4\nfile = 'x'", "exactly one of"),
        ("bytes = 4\ncount = 2", "`count` does not go with `bytes`"),
        ("bytes = 99999999999", "over the limit"),
        ("fields = [{ bytes = 4096 }]\ncount = 9223372036854775807", "over the limit"),
        ("file = 'no such file'", "no such file"),
        ("byte = 4", "unknown field `byte`"),
        ("values = [1,, 2]", "line 8"),
    ] {
        let error = data(keys).unwrap_err();
        assert!(error.starts_with("argument 1") && error.contains(cause), "{keys}: {error}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_written_launch_reads_back_bit_for_bit_however_it_is_saved() {
    let (module, folder) = (module(), tempfile::tempdir().unwrap());
    let path = folder.path().join("launch.toml");
    let (mut random, ledger) = (fastrand::Rng::with_seed(1), crate::files::Ledger::new(&folder.path().join("list")));
    for size in [0, 3, 16, 70_000, 64, 4096] {
        let mut launch = derived();
        launch.allocations[1] = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(size)).into();
        launch.args[4] = Arg::value(floats(&[-0.0, f32::NAN, f32::INFINITY, 1e-45]));
        launch.replace(&path, &module, &ledger).unwrap();
        assert_eq!(Launch::read(&path).unwrap(), launch);
        assert_eq!(folder.path().join("launch.arg1.bin").exists(), size == 70_000);
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains("values = [-0.0, nan, inf, 1e-45]"), "{text}");
        let saved = folder.path().join("saved.toml");
        std::fs::write(&saved, format!("\u{feff}\r\n{}", text.replace('\n', "\r\n\t"))).unwrap();
        assert_eq!(Launch::read(&saved).unwrap(), launch);
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_launch_that_does_not_fit_names_the_argument() {
    let module = module();
    let misfit = |change: fn(&mut Launch)| {
        let mut launch = derived();
        change(&mut launch);
        launch.fit(&module).unwrap_err().to_string()
    };
    let wide = misfit(|launch| launch.args[3] = Arg::value(vec![0; 8]));
    assert_eq!(wide, "argument 3 (\"count\") has 8 bytes, but the kernel takes 4");
    assert!(
        misfit(|launch| launch.args[2] = Arg::Pointer(Pointer { allocation: 0, offset: 0 }))
            .starts_with("argument 2 has kind \"buffer\"")
    );
    assert!(misfit(|launch| launch.args.truncate(5)).starts_with("argument 5 is missing"));
    assert!(misfit(|launch| launch.args.push(Arg::Local(1))).starts_with("argument 6 is one too many"));
    assert!(misfit(|launch| launch.local[0] = 4).contains("not a multiple"));
    assert!(misfit(|launch| launch.kernel = "j".into()).ends_with("it has \"k\""));
}

#[needs::executable("spirv-as")]
#[test]
fn tail_padding_and_the_group_size_may_be_left_out() {
    let mut launch = derived();
    (launch.args[4], launch.args[5], launch.local) = (Arg::value(vec![1; 12]), Arg::value(vec![1; 10]), Vec::new());
    let launch = launch.fit(&module()).unwrap();
    let padded = |length| Arg::value([vec![1; length], vec![0; 16 - length]].concat());
    assert_eq!((&launch.args[4..], launch.local), (&[padded(12), padded(10)][..], vec![6, 4]));
}

#[needs::executable("spirv-as")]
#[test]
fn floats_compare_within_the_tolerance_and_integers_exactly() {
    let layouts = derived().layouts(&module()).unwrap();
    let vectors = |actual: &[f32], tolerance| {
        let expected = floats(&[f32::NAN, 100.0, 0.0, f32::INFINITY, 5.0]);
        let allowance = Allowance { tolerance, ..Allowance::default() };
        layouts[1].first_difference(&expected, &floats(actual), &allowance).map(|found| found.to_string())
    };
    assert_eq!(vectors(&[-f32::NAN, 100.001, 1e-6, f32::INFINITY, 5.0], 1e-4), None);
    assert!(vectors(&[f32::NAN, 100.001, 0.0, f32::INFINITY, 5.0], 0.0).is_some());
    assert!(vectors(&[f32::NAN, 100.0, 0.0, f32::MAX, 5.0], 1e-4).is_some());
    assert_eq!(
        vectors(&[f32::NAN, 100.0, 0.0, f32::INFINITY, 5.5], 1e-4).unwrap(),
        "argument 1, index 1 (at byte 0 of the element): expected 5.0, actual 5.5"
    );
    let pair_differs = |at: usize, unspecified: &[usize]| {
        let mut actual = [0; 16];
        actual[at] = 1;
        layouts[0]
            .first_difference(
                &[0; 16],
                &actual,
                &Allowance { tolerance: 1e-4, ..Allowance::default() }.leaving_out(unspecified),
            )
            .is_some()
    };
    assert!(pair_differs(8, &[]), "the short");
    assert!(!pair_differs(8, &[8]) && !pair_differs(0, &[]) && !pair_differs(10, &[]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_float_is_wrong_only_outside_its_own_bounds() {
    let layouts = derived().layouts(&module()).unwrap();
    let bounds = vec![(4, Bounds { zero: true, ..Bounds::between(1.0, 2.0) }), (8, Bounds::ANY)];
    let allowance = Allowance { bounds, margin: 0.25, ..Allowance::default() };
    let is_wrong = |actual: [f32; 5]| {
        let expected = floats(&[0.0, 1.5, 7.0, f32::NAN, 1e-30]);
        layouts[1].first_difference(&expected, &floats(&actual), &allowance).map(|found| found.is_wrong)
    };
    assert_eq!(is_wrong([0.0, 2.0, 7.0, -f32::NAN, 1e-30]), None);
    assert_eq!(is_wrong([0.0, -0.0, 7.0, f32::NAN, 1e-30]), None);
    assert_eq!(is_wrong([0.0, 1.5, 8.0, f32::NAN, 1e-30]), Some(false));
    assert_eq!(is_wrong([0.0, 1.5, 8.0, f32::NAN, 1e-30f32.next_up()]), Some(true));
    assert_eq!(is_wrong([-0.0, 1.5, 7.0, f32::NAN, 1e-30]), Some(true));
    assert_eq!(is_wrong([0.0, 2.2, 7.0, f32::NAN, 1e-30]), Some(false));
    assert_eq!(is_wrong([0.0, 0.5, 7.0, f32::NAN, 1e-30]), Some(true));
    assert_eq!(is_wrong([0.0, 1.5, 7.0, 0.0, 1e-30]), Some(true));
}

#[needs::executable("spirv-as")]
#[test]
fn a_bfloat16_and_an_integer_are_held_to_bounds_where_a_run_put_them() {
    let layouts = derived().layouts(&module()).unwrap();
    let floats = vec![(0, super::Scalar::BFLOAT), (2, super::Scalar::unsigned(2))];
    let bounds = vec![(0, Bounds::between(1.0, 2.0)), (2, Bounds::between(40_000.0, 40_004.0))];
    let allowance = Allowance { floats, bounds, margin: 0.5, ..Allowance::default() };
    let bytes = |float: f32, integer: u16| [half::bf16::from_f32(float).to_le_bytes(), integer.to_le_bytes()].concat();
    let is_wrong = |float, integer| {
        layouts[1].first_difference(&bytes(1.5, 40_001), &bytes(float, integer), &allowance).map(|it| it.is_wrong)
    };
    assert_eq!([is_wrong(2.0, 40_004), is_wrong(3.0, 40_001)], [None, Some(true)]);
    assert_eq!([is_wrong(1.5, 40_005), is_wrong(1.5, 40_007)], [Some(false), Some(true)]);
}

#[needs::executable("spirv-as")]
#[test]
fn simplifications_fit_and_end_at_the_lightest_launch() {
    let module = module();
    for boldest in [true, false] {
        let mut launch = Launch::derive(&module, None, &[6, 2], &[3, 1], 1).unwrap();
        launch.allocations.fill(vec![7; 100].into());
        loop {
            let lighter = lighter(&launch);
            lighter.iter().for_each(|lighter| lighter.check(&module).unwrap());
            let Some(next) = (if boldest { lighter.first() } else { lighter.last() }) else { break };
            launch = next.clone();
        }
        assert_eq!(launch.global, [1]);
        assert!(launch.all_data().all(|data| data.bytes.len() <= 16 && data.bytes.iter().all(|&byte| byte == 0)));
    }
}

/// Journals store these. Both are what release 0.1.0 computes.
#[test]
fn digests_never_change() {
    let header = [0x0723_0203u32, 0x1_0000, 0, 1, 0].map(u32::to_le_bytes).concat();
    let launch = Launch::new("k", &[8, 2], &[4, 1]).with_buffer(b"ab".to_vec()).with(Arg::Local(64));
    let launch = launch.with(Arg::value(vec![7])).with_buffer(Vec::new());
    let candidate = Candidate { module: Module::from_bytes(&header).unwrap(), launch: Some(launch) };
    assert_eq!(hex::encode(candidate.digest()), "8cfa2eb1aef61217b8479a1675cb3c74c74f5112ac4fdd785f4412b5c0093daa");
    assert_eq!(
        hex::encode(candidate.without_launch().digest()),
        "e6aeff096f41512037d3bfdaa70b95ab0b107e7c264554a90f5f88a077c9e0d2"
    );
}

#[test]
fn a_simplification_shares_the_allocations_that_it_leaves_alone() {
    let launch = Launch::new("k", &[8], &[4]).with_buffer(vec![1; 64]).with_buffer(vec![2; 64]);
    let copies = |lighter: Launch| {
        launch
            .allocations
            .iter()
            .zip(&lighter.allocations)
            .filter(|(old, new)| !Arc::ptr_eq(&old.data.bytes, &new.data.bytes))
            .count()
    };
    assert_eq!(lighter(&launch).into_iter().map(copies).max(), Some(1));
}

/// For [`KERNEL`]: two arguments share memory that leads to more, and the struct holds a pointer.
const LINKED: &str = "kernel = 'k'\nglobal = 8\nlocal = 4\noffset = 100
    arg = [
        { kind = 'buffer', to = 'shared', offset = 16 },
        { kind = 'buffer', to = 'shared' },
        { kind = 'local', bytes = 4 },
        { kind = 'value', type = 'i32', values = [1] },
        { kind = 'value', bytes = 16 },
        { kind = 'value', fields = [{ to = 'far', offset = 3 }, { type = 'i16', values = [5] }] },
    ]
    memory = [
        { name = 'loop', to = 'loop' },
        { name = 'far', packed = true, fields = [{ bytes = 70000 }, { type = 'u8', values = [9] }, { bytes = 9000 }] },
        { name = 'shared', bytes = 32, seed = 1, pointers = [{ at = 8, to = 'loop', offset = 8 }] },
    ]";

fn linked(change: impl Fn(&str) -> String) -> anyhow::Result<Launch> {
    Launch::parse(&change(LINKED), Path::new(""))?.fit(&module())
}

#[needs::executable("spirv-as")]
#[test]
fn pointers_and_sparse_data_are_written_so_that_they_read_back() {
    let (module, mut launch) = (module(), linked(str::to_owned).unwrap());
    let names: Vec<_> = launch.layouts(&module).unwrap().into_iter().map(|layout| layout.name).collect();
    let expected =
        ["the memory around argument 0", "the memory behind byte 0 of argument 5", "allocation 2 behind argument 0"];
    assert_eq!(names, expected);
    let mut digests = std::collections::BTreeSet::new();
    loop {
        let text = launch.to_toml(&module);
        assert!(text.len() < 2000, "{text}");
        assert_eq!(Launch::parse(&text, Path::new("")).unwrap(), launch, "{text}");
        assert!(digests.insert(Candidate { module: module.clone(), launch: Some(launch.clone()) }.digest()));
        let Some(next) = lighter(&launch).into_iter().rfind(|lighter| lighter.check(&module).is_ok()) else { break };
        launch = next;
    }
    assert_eq!((launch.allocations.len(), launch.has_nested_pointers(), launch.offset), (1, false, Vec::new()));
}

#[needs::executable("spirv-as")]
#[test]
fn a_bad_pointer_is_named() {
    for (from, to, cause) in [
        ("to = 'far'", "to = 'near'", "argument 5: no [[memory]] has the name \"near\""),
        ("offset = 16", "offset = 33", "argument 0 has the offset 33, but its memory has only 32 bytes"),
        ("at = 8", "at = 25", "memory \"shared\": the pointer at byte 25 lies past the end"),
        ("{ at = 8,", "{ at = 4, to = 'far' }, { at = 8,", "overlaps"),
        ("to = 'far'", "to = 'loop'", "memory \"far\": no argument leads to it"),
        ("name = 'far'", "name = 'loop'", "two of [[memory]]"),
        ("to = 'shared' }", "to = 'shared', bytes = 4 }", "`to` goes with no data"),
        (
            "name = 'far',",
            "name = 'far', image = { width = 1, height = 1, order = 'r', channel = 'u8' },",
            "points into an image",
        ),
        ("offset = 100", "offset = [1, 2]", "same number of dimensions"),
        ("offset = 100", "offset = 4294967295", "over the limit"),
    ] {
        let error = format!("{:#}", linked(|text| text.replacen(from, to, 1)).unwrap_err());
        assert!(error.contains(cause), "{to}: {error}");
    }
}

/// The failure needs one work-item far into the range, by its id or by its value, and one value of a table.
#[test]
fn a_long_range_shrinks_to_what_the_failure_needs() {
    const ITEMS: usize = 1 << 12;
    const GUILTY: usize = 2931;
    let numbers = |count: usize| (1..=count as u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>();
    for needs_id in [false, true] {
        let fails = |launch: &Launch| {
            let at = |allocation: usize, index: usize| {
                launch.allocations[allocation].data.bytes.get(4 * index..4 * index + 4)
            };
            let mut ids = launch.origin()[0] as usize..(launch.origin()[0] + launch.global[0]) as usize;
            let is_guilty = |id| at(0, id) == Some(&(GUILTY as u32 + 1).to_le_bytes()) && (!needs_id || id == GUILTY);
            ids.any(is_guilty) && at(1, 77) == Some(&78u32.to_le_bytes())
        };
        let mut launch = Launch::new("k", &[ITEMS as u64], &[64]).with_buffer(numbers(ITEMS)).with_buffer(numbers(100));
        let step = |launch: &Launch| {
            launch.simplifications().into_iter().filter_map(|(id, _)| launch.simplified(id)).find(fails)
        };
        while let Some(next) = step(&launch) {
            launch = next;
        }
        let values = launch.all_data().flat_map(|data| data.bytes.chunks(4)).filter(|word| *word != [0; 4]).count();
        assert_eq!((launch.work_items(), values), (1, 2), "{:?} from {:?}", launch.global, launch.offset);
        assert_eq!(launch.allocations[0].size() < 1000, !needs_id);
    }
}
