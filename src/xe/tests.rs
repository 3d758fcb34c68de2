//! Short listings, run on one thread of eight lanes. `r1` starts with the address of a buffer of eight dwords.

use super::emulator::possibilities;
use super::platform::PLATFORMS;
use super::program::Program;
use super::ze_info::Kernel;
use super::zebin::Linked;
use super::{Ran, Request, Stop, parse};
use crate::launch::Launch;
use crate::process::Cancel;
use crate::run::Possibility;

const KERNEL: &str = "
execution_env: { grf_count: 128, simd_size: 8, inline_data_payload_size: 32 }
payload_arguments: [{ arg_type: arg_bypointer, offset: 0, size: 8, arg_index: 0, addrspace: global }]";

/// Puts each lane's number in `r2`.
const START: &str = "(W) mov (8|M0) r3.0<1>:w 0x76543210:v
    mov (8|M0) r2.0<1>:d r3.0<1;1,0>:w
    (W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x4C0:uw";
/// Stores `r10` in the buffer.
const END: &str = "(W) send.ugm (1|M0) null r1 r10:1 0x0 0x0200C584
    (W) send.gtwy (1|M0) null r127 null:0 0x0 0x02000010 {EOT}";

/// A label `Ln` is line n of `body`, from 0.
fn run(body: &str) -> Ran<Vec<Possibility>> {
    let relative = regex::Regex::new(r"\bL(\d+)").unwrap();
    let body = relative.replace_all(body, |it: &regex::Captures| format!("L{}", it[1].parse::<u32>().unwrap() + 3));
    let lines = [START, &body, END].map(str::lines).into_iter().flatten().enumerate();
    let listing: String = lines.map(|(address, line)| format!("/* [{address:04X}] */ {line}\n")).collect();
    let (platform, info) = (&PLATFORMS[1], yaml_rust2::YamlLoader::load_from_str(KERNEL).unwrap());
    let kernel = Kernel::read(&info[0]).unwrap();
    let linked =
        Linked { platform, kernel, code: Vec::new(), data: Default::default(), implicit_arguments_lead: false };
    let program = Program { linked, instructions: parse::listing(&listing, 0, platform).unwrap() };
    let launch = Launch::new("k", &[8], &[8]).with_buffer(vec![0; 32]);
    possibilities(
        &program,
        &Request { binary: &[], launch: &launch, budget: 1000, deadline: None, cancel: &Cancel::default() },
    )
}

/// The buffer, which must be beyond doubt.
#[track_caller]
fn output(body: &str) -> Vec<i32> {
    let found = run(body).unwrap();
    assert!(found.len() == 1 && found[0].doubts.is_empty(), "{found:?}");
    found[0].buffers[0].bytes.as_chunks().0.iter().map(|&dword| i32::from_le_bytes(dword)).collect()
}

#[track_caller]
fn assert_doubts(body: &str, words: &str) {
    let found = run(body).unwrap();
    assert!(found[0].doubts.iter().any(|doubt| doubt.about.contains(words)), "{found:?}");
}

#[test]
fn regions_choose_elements_and_every_source_is_read_before_a_write() {
    assert_eq!(
        output("mov (8|M0) r10.0<1>:d r2.1<4;2,1>:d\nmov (4|M0) r10.4<1>:d r2.3<0;1,0>:d"),
        [1, 2, 5, 6, 3, 3, 3, 3]
    );
    assert_eq!(
        output("mov (8|M0) r10.0<1>:d 9:w\nmov (4|M0) r10.0<1>:d r2.0<1;1,0>:d\nmov (4|M0) r10.1<1>:d r10.0<1;1,0>:d")
            [..6],
        [0, 0, 1, 2, 3, 9]
    );
    assert_eq!(
        output("(W) mad (8|M0) a0.0<1>:uw 0x5C:uw r3.0<1;0>:w -4:w\nmov (8|M0) r10.0<1>:d r[a0.0]<1,0>:d"),
        [7, 6, 5, 4, 3, 2, 1, 0]
    );
}

#[test]
fn a_vector_of_immediates_has_a_nibble_for_each_word() {
    assert_eq!(output("mov (8|M0) r10.0<1>:d 1:w\n(W) mov (4|M0) r10.0<1>:ud 0xC080400:uv")[..5], [0, 4, 8, 12, 1]);
}

#[test]
fn a_predicate_masks_a_write_but_chooses_in_a_selection() {
    let flag = "cmp (8|M0) (lt)f0.1 null<1>:d r2.0<1;1,0>:d 3:w\nmov (8|M0) r10.0<1>:d -1:w";
    assert_eq!(output(&format!("{flag}\n(~f0.1) mov (8|M0) r10.0<1>:d r2.0<1;1,0>:d")), [-1, -1, -1, 3, 4, 5, 6, 7]);
    assert_eq!(output(&format!("{flag}\n(f0.1) sel (8|M0) r10.0<1>:d r2.0<1;1,0>:d 9:w")), [0, 1, 2, 9, 9, 9, 9, 9]);
    assert_eq!(output(&format!("{flag}\n(f0.1.any4h) mov (8|M0) r10.0<1>:d 5:w")), [5, 5, 5, 5, -1, -1, -1, -1]);
}

#[test]
fn lanes_leave_a_loop_one_by_one_and_meet_again() {
    let triangles = "mov (8|M0) r10.0<1>:d 0:w
        add (8|M0) r10.0<1>:d r10.0<1;1,0>:d r2.0<1;1,0>:d
        add (8|M0) (gt)f0.0 r2.0<1>:d r2.0<1;1,0>:d -1:w
        (f0.0) goto.b (8|M0) L4 L1
        join (8|M0) L5
        add (8|M0) r10.0<1>:d r10.0<1;1,0>:d 100:w";
    assert_eq!(output(triangles), [100, 101, 103, 106, 110, 115, 121, 128]);
}

#[test]
fn a_call_takes_only_its_lanes_and_returns_when_all_have() {
    let calls = "mov (8|M0) r10.0<1>:d 0:w
        and (8|M0) (ne)f0.0 null<1>:d r2.0<1;1,0>:d 1:w
        (f0.0) call (8|M0) r5.0 L4
        (W) jmpi L8
        cmp (8|M0) (lt)f1.0 null<1>:d r2.0<1;1,0>:d 4:w
        (f1.0) ret (8|M0) r5.0
        mov (8|M0) r10.0<1>:d 10:w
        ret (8|M0) r5.0
        add (8|M0) r10.0<1>:d r10.0<1;1,0>:d 1:w";
    assert_eq!(output(calls), [1, 1, 1, 1, 1, 11, 1, 11]);
}

#[test]
fn the_accumulator_carries_products_and_carries() {
    let product = "mov (8|M0) r4.0<1>:d -100000:d\nmul (8|M0) acc0.0<1>:d r4.0<1;1,0>:d 0x86A0:uw";
    let exact = -100_000i64 * 100_000;
    assert_eq!(output(&format!("{product}\nmach (8|M0) r10.0<1>:d r4.0<1;1,0>:d 100000:d"))[0], exact as i32);
    assert_eq!(
        output(&format!("{product}\nmach (8|M0) r10.0<1>:d r4.0<1;1,0>:d 100000:d {{AccWrEn}}"))[0],
        (exact >> 32) as i32
    );
    let carry =
        "addc (8|M0) r4.0<1>:ud r2.0<1;1,0>:ud 0xFFFFFFFA:ud {AccWrEn}\nmov (8|M0) r10.0<1>:ud acc0.0<1;1,0>:ud";
    assert_eq!(output(carry), [0, 0, 0, 0, 0, 0, 1, 1]);
}

#[test]
fn floats_keep_their_bits_in_a_copy_and_obey_the_rounding_mode() {
    assert_eq!(output("mov (8|M0) r10.0<1>:f 0x7F800001:f")[0], 0x7f80_0001);
    let sum = |mode: u32| {
        let set = format!("(W) xor (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud {}:uw", mode << 4);
        output(&format!("{set}\nmov (8|M0) r4.0<1>:f 0x3F800000:f\nadd (8|M0) r10.0<1>:f r4.0<1;1,0>:f 0x80000001:f"))
            [0]
    };
    assert_eq!([0, 1, 2, 3].map(sum), [0x3f80_0000, 0x3f80_0000, 0x3f7f_ffff, 0x3f7f_ffff]);
}

#[test]
fn an_unwritten_register_matters_only_if_it_reaches_the_output() {
    assert_eq!(output("and (8|M0) r10.0<1>:d r20.0<1;1,0>:d 0:w"), [0; 8]);
    assert_eq!(run("and (8|M0) r10.0<1>:d r20.0<0;1,0>:d 1:w").unwrap().len(), 2);
}

#[test]
fn what_is_unsettled_is_named_only_if_it_reaches_the_output() {
    let third = "mov (8|M0) r4.0<1>:f 0x40400000:f\nmath.inv (8|M0) r10.0<1>:f r4.0<1;1,0>:f";
    assert_doubts(third, "math.inv");
    assert_eq!(output(&format!("{third}\nshr (8|M0) r10.0<1>:ud r10.0<1;1,0>:ud 16:w"))[0], 0x3eaa);
    let least = "mov (8|M0) r4.0<1>:d 0x80000000:d";
    assert_doubts(&format!("{least}\nasr (8|M0) r10.0<1>:d -r4.0<1;1,0>:d 31:w"), "negation");
    assert_eq!(output(&format!("{least}\nmov (8|M0) r10.0<1>:d -r4.0<1;1,0>:d"))[0], i32::MIN);
    assert_doubts("mov (8|M0) r10.0<1>:d r0.3<0;1,0>:d", "header");
    assert_doubts("(W) send.ugm (1|M0) r9 r1 null:0 0x0 0x0220D580", "out of bounds");
}

#[test]
fn what_is_unknown_is_refused_by_name_when_it_is_reached() {
    for unknown in [
        "pln (8|M0) r10.0<1>:f r2.0<0;1,0>:f r4.0<1;1,0>:f",
        "add (8|M0) (ov)f0.0 r10.0<1>:d r2.0<1;1,0>:d 1:w",
        "mov (8|M0) r10.0<1>:d r2.0<1;1,0>:d {Unheard}",
        "mov (8|M0) r10.0<1>:d r2.0<4;1,0>:d",
        "send.smpl (8|M0) r10 r2 null:0 0x0 0x02420000",
    ] {
        let name = unknown.split(" {").next().unwrap();
        assert!(matches!(run(unknown), Err(Stop::Unknown(what)) if what.contains(name)), "{unknown}");
        assert_eq!(output(&format!("(W) jmpi L2\n{unknown}\nmov (8|M0) r10.0<1>:d 1:w")), [1; 8]);
    }
}

#[test]
fn an_endless_loop_and_a_stray_store_are_faults() {
    assert!(matches!(run("(W) jmpi L0"), Err(Stop::Endless(_))));
    assert!(matches!(run("(W) add (1|M0) r1.0<1>:d r1.0<0;1,0>:d 4:w"), Err(Stop::StrayStore(_))));
}

#[test]
fn a_mangled_listing_is_refused_or_runs_but_never_panics() {
    let lines = [
        "(W&~f0.1.any8h) add (8|M0) (lt)f1.0 (sat)r3.0<1>:d -(abs)r2.2<4;2,1>:w 0x4:uw {I@2}",
        "mad (8|M0) r[a0.1,-8]<2>:q r[a0.0]<1,0>:b acc1.0<0;0>:ud r4.0<1>:uq",
        "madm (4|M0) r4.mme1:df r6.nomme:df -r2.nomme:df r8.nomme:df",
        "dpas.8x2 (8|M0) r18:f null:f r9:bf r4.0:bf",
        "send.ugm (8|M0) r10 r2 r4:1 0x0 0x0410158C",
        "send.dc1 (8|M0) r10 r2 r4:1 0x0 0x020D40FF",
        "(f0.0) break (8|M0) L1 L1",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut line = lines[random.usize(..lines.len())].as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..line.len());
            line[at] = if line[at].is_ascii_hexdigit() { random.digit(16) as u8 } else { line[at] };
        }
        let line = String::from_utf8(line).unwrap();

        assert_ne!(run(&line).err(), Some(Stop::Interrupted));
    }
}
