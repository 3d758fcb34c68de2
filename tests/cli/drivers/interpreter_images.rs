//! The interpreter reads and writes images as CPU runtimes do, and refuses what OpenCL leaves undefined.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::support::{BINARY, expect, programs, shrink, tool};

fn prepare(source: &str, level: &str, launch: &str) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("input.spv"), programs::compile(source, level).unwrap()).unwrap();
    fs::write(dir.path().join("launch.toml"), format!("kernel = 'subject'\n{launch}")).unwrap();
    dir
}

/// What a runtime gets wrong, if anything, in images of this format.
fn disagreement(runtime: &str, order: &str, channel: &str) -> Option<String> {
    let defines = match &channel[..1] {
        "i" => "#define SUFFIX i\n#define T int4",
        "u" if !channel.contains("norm") => "#define SUFFIX ui\n#define T uint4",
        _ => "#define SUFFIX f\n#define T float4\n#define FLOATS",
    };
    let image =
        format!("kind = 'image', image = {{ width = 5, height = 3, order = '{order}', channel = '{channel}' }}");
    let launch = format!(
        "global = [15]\nlocal = [5]\narg = [{{ {image}, file = 'in.bin' }}, {{ {image}, file = 'in.bin' }}, \
         {{ kind = 'buffer', bytes = 3840 }}, {{ kind = 'sampler', sampler = {{ normalized = true, addressing = 'mirrored-repeat' }} }}]"
    );
    let dir = prepare(&format!("{defines}\n{}", include_str!("../../interpreted/images.cl")), "-O1", &launch);
    let mut random = fastrand::Rng::with_seed(5);
    let bytes = channel.trim_start_matches(char::is_alphabetic).parse::<usize>().unwrap() / 8;
    let channels = if order.len() > 4 { 1 } else { order.len() };
    let values = (0..15 * channels).map(|_| match channel {
        "f32" => (random.f32() * 4.0 - 2.0).to_bits(),
        "f16" => half::f16::from_f32(random.f32() * 4.0 - 2.0).to_bits().into(),
        "i32" => random.i32(-99_999..99_999) as u32,
        _ => random.u32(..),
    });
    let data: Vec<u8> = values.flat_map(|value| value.to_le_bytes().into_iter().take(bytes)).collect();
    fs::write(dir.path().join("in.bin"), data).unwrap();
    let mut check = Command::new(tool(runtime));
    check
        .current_dir(&dir)
        .arg(BINARY)
        .args("check input.spv --launch launch.toml --oracle opencl --tries 1".split(' '));
    let ran = check.output().unwrap();
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    (ran.status.code() != Some(1)).then(|| format!("{order} {channel} on {runtime}: {said}"))
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu", "with-pocl")]
#[test]
fn each_format_and_sampler_agrees_with_a_runtime() {
    let intel = "rgba f32,rgba f16,rgba unorm8,bgra unorm8,rgba snorm8,rgba unorm16,rgba snorm16,rgba i8,rgba i16,rgba i32,\
        rgba u8,rgba u16,rgba u32,r f32,rg unorm8,r u16,a unorm8,intensity f32,luminance unorm16";
    let pocl = "rgba f32,argb unorm8,rgba i16,rgba u8";
    let formats = [("with-intel-cpu", intel), ("with-pocl", pocl)].into_iter().flat_map(|(runtime, formats)| {
        formats.split(',').map(move |format| (runtime, format.split_once(' ').unwrap()))
    });
    let failures: Vec<_> =
        formats.filter_map(|(runtime, (order, channel))| disagreement(runtime, order, channel)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// One work-item has the floats 1 and 3 as an image, twice, and a float for its result.
fn two_pixels(body: &str) -> TempDir {
    let image = "{ kind = 'image', image = { width = 2, height = 1, order = 'r', channel = 'f32' }, type = 'f32', values = [1, 3] }";
    let source = format!(
        "kernel void subject(global float *out, read_only image2d_t in, read_write image2d_t both) {{ {body} }}"
    );
    prepare(
        &source,
        "-O0",
        &format!("global = [1]\nlocal = [1]\narg = [{{ kind = 'buffer', bytes = 4 }}, {image}, {image}]"),
    )
}

fn run(dir: &Path) -> Command {
    let mut command = shrink(dir);
    command.args(["run", "input.spv", "--launch", "launch.toml"]);
    command
}

#[needs::executable("llvm-spirv-15", "spirv-val")]
#[test]
fn what_opencl_leaves_undefined_is_refused() {
    for (kind, body) in [
        ("out of bounds", "write_imagef(both, (int2)(2, 0), 1);"),
        ("out of bounds", "*out = read_imagef(in, (int2)(0, -1)).x;"),
        ("undefined value", "*out = read_imagef(in, CLK_FILTER_NEAREST | CLK_ADDRESS_NONE, (int2)(2, 0)).x;"),
        ("invalid operand", "*out = read_imagei(in, (int2)0).x;"),
        ("invalid operand", "*out = read_imagef(in, CLK_FILTER_NEAREST | CLK_ADDRESS_REPEAT, (float2)0).x;"),
        ("invalid operand", "*out = read_imagef(in, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP, (int2)0).x;"),
        ("invalid operand", "*out = read_imagef(in, CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP, (float2)NAN).x;"),
        ("race", "write_imagef(both, (int2)0, 5); *out = read_imagef(both, (int2)0).x;"),
    ] {
        let said = expect(1, &mut run(two_pixels(body).path())).stderr;
        assert!(said.contains(&format!("undefined behaviour: {kind}: ")), "{body}: {said}");
    }
}

#[needs::executable("llvm-spirv-15", "spirv-val")]
#[test]
fn a_read_is_exact_or_has_the_bounds_of_its_sampler() {
    let fenced = "write_imagef(both, (int2)0, 5); \
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item); \
        *out = read_imagef(both, (int2)0).x;";
    let sampled =
        |sampler, x| format!("*out = read_imagef(in, CLK_ADDRESS_CLAMP_TO_EDGE | {sampler}, (float2)({x}, 0.5f)).x;");
    for (body, usual, bounds) in [
        (fenced.into(), "5.0", None),
        (sampled("CLK_FILTER_NEAREST", "1"), "3.0", None),
        (sampled("CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_TRUE", "0.5f"), "3.0", Some("1.0 to 3.0")),
        (sampled("CLK_FILTER_LINEAR", "1"), "2.0", Some("1.98")),
    ] {
        let ran = expect(0, &mut run(two_pixels(&body).path()));
        assert!(ran.stdout.contains(&format!("argument 0: {usual}\n")), "{body}: {}", ran.stdout);
        let found = ran.stderr.split_once(" may be ").map(|(_, bounds)| bounds);
        assert!(
            found.is_some() == bounds.is_some() && found.unwrap_or("").starts_with(bounds.unwrap_or("")),
            "{body}: {found:?}"
        );
    }
}
