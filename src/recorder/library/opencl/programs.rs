//! Hooks that keep track of programs, kernels and their arguments.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use super::super::foreign::{Word, call, items, number, text};
use super::super::process::new_id;
use super::super::wire::{Argument, Constant, Form, Program, Unit};
use super::api::{Entry, Hooks, NULL, below, entry, hook, info, info_for, info_number, is_intel_gpu, words};
use super::objects;

const PROGRAM_REFERENCES: u32 = 0x1160;
const PROGRAM_DEVICES: u32 = 0x1163;
const BINARY_SIZES: u32 = 0x1165;
const BINARIES: u32 = 0x1166;
const VARIABLE_BYTES: u32 = 0x1185;
const KERNEL_REFERENCES: u32 = 0x1192;
const SVM_POINTERS: u32 = 0x11b6;
const USM_POINTERS: u32 = 0x4203;

#[derive(Clone, Default)]
pub struct Kernel {
    pub program: Option<Arc<Program>>,
    pub arguments: BTreeMap<u32, Argument>,
    /// The lists of SVM and of USM pointers.
    pub indirect: BTreeMap<u32, Vec<u64>>,
}

pub fn hooks() -> Hooks {
    [creation_hooks(), building_hooks(), kernel_hooks()].concat()
}

fn creation_hooks() -> Hooks {
    vec![
        entry!(CreateProgramWithIl, |pass, context: Word, code: *const u8, size: usize, error: Word| -> Word {
            // SAFETY: the driver has accepted them.
            note_program(pass(), Form::Spirv, || unsafe { items(code, size) }.into())
        }),
        entry!(CreateProgramWithSource, |pass,
                                         a: Word,
                                         count: u32,
                                         parts: *const Word,
                                         sizes: *const usize,
                                         e: Word|
         -> Word {
            // SAFETY: the driver has accepted them, and a part with no size ends in a NUL.
            let part = |(index, &part): (usize, &Word)| unsafe {
                match items(sizes, count as usize).get(index) {
                    None | Some(0) => CStr::from_ptr(part as *const c_char).to_bytes(),
                    Some(&size) => items(part as *const u8, size),
                }
            };
            // SAFETY: the same.
            let parts = || unsafe { items(parts, count as usize) }.iter().enumerate();
            note_program(pass(), Form::Source, || parts().flat_map(part).copied().collect())
        }),
        entry!(CreateProgramWithBinary, |pass,
                                         a: Word,
                                         b: Word,
                                         c: Word,
                                         sizes: *const usize,
                                         binaries: *const *const u8,
                                         f: Word,
                                         g: Word|
         -> Word {
            // SAFETY: the driver has accepted them, so there is a first.
            note_program(pass(), Form::Binary, || unsafe { items(*binaries, *sizes) }.into())
        }),
        entry!(CreateProgramWithBuiltInKernels, |pass, a: Word, b: Word, c: Word, d: Word, e: Word| -> Word {
            note_program(pass(), Form::Binary, Vec::new)
        }),
        entry!(ReleaseProgram, |pass, program: Word| -> i32 {
            if info_number(Entry::GetProgramInfo, program, PROGRAM_REFERENCES) == Some(1) {
                objects().programs.remove(&program);
            }
            pass()
        }),
    ]
}

pub fn note_program(handle: Word, form: Form, code: impl FnOnce() -> Vec<u8>) -> Word {
    if handle != NULL {
        let units = vec![Unit { form, code: code().into(), ..Unit::default() }];
        objects().next_constants.remove(&handle);
        objects().programs.insert(handle, (Program { units, ..Program::default() }.into(), false));
    }
    handle
}

fn building_hooks() -> Hooks {
    vec![
        entry!(SetProgramSpecializationConstant, |pass,
                                                  program: Word,
                                                  id: u32,
                                                  size: usize,
                                                  value: *const u8|
         -> i32 {
            let status = pass();
            if status == 0 {
                // SAFETY: the driver has accepted them.
                let constant = Constant { id: id.into(), bits: number(unsafe { items(value, size) }) };
                objects().next_constants.entry(program).or_default().push(constant);
            }
            status
        }),
        entry!(BuildProgram, |pass,
                              program: Word,
                              b: Word,
                              c: Word,
                              options: *const c_char,
                              e: Word,
                              f: Word|
         -> i32 {
            // SAFETY: the options are null or a string.
            build(program, unsafe { text(options) }, pass)
        }),
        entry!(CompileProgram, |pass,
                                program: Word,
                                b: Word,
                                c: Word,
                                options: *const c_char,
                                headers: u32,
                                f: Word,
                                g: Word,
                                h: Word,
                                i: Word|
         -> i32 {
            // SAFETY: as above.
            let status = build(program, unsafe { text(options) }, pass);
            // A source is not whole without its headers, so only the driver's binary can stand for it.
            if let Some((program, _)) = objects().programs.get_mut(&program).filter(|_| headers > 0) {
                let sources = Arc::make_mut(program).units.iter_mut().filter(|unit| unit.form == Form::Source);
                sources.for_each(|unit| (unit.form, unit.code) = (Form::Binary, Arc::default()));
            }
            status
        }),
        entry!(LinkProgram, |pass,
                             a: Word,
                             b: Word,
                             c: Word,
                             options: *const c_char,
                             count: u32,
                             inputs: *const Word,
                             g: Word,
                             h: Word,
                             i: Word|
         -> Word {
            let linked = pass();
            if linked != NULL {
                // SAFETY: the driver has accepted them.
                unsafe { note_link(linked, items(inputs, count as usize), text(options)) };
            }
            linked
        }),
    ]
}

/// The build is noted first, since its callback may make kernels.
fn build(handle: Word, options: String, pass: impl FnOnce() -> i32) -> i32 {
    let mut known = objects();
    let constants = known.next_constants.get(&handle).cloned().unwrap_or_default();
    let Some((earlier, _)) = known.programs.get(&handle).cloned() else {
        drop(known);
        return pass();
    };
    let unit =
        |unit: &Unit| Unit { id: new_id(), options: options.clone(), constants: constants.clone(), ..unit.clone() };
    let built = Program { id: new_id(), units: earlier.units.iter().map(unit).collect(), ..Program::default() };
    known.programs.insert(handle, (built.into(), false));
    drop(known);
    let status = pass();
    if status != 0 {
        objects().programs.insert(handle, (earlier, false));
    }
    status
}

fn note_link(linked: Word, inputs: &[Word], link_options: String) {
    let mut known = objects();
    let parts: Option<Vec<_>> = inputs.iter().map(|input| Some(known.programs.get(input)?.0.clone())).collect();
    known.programs.remove(&linked);
    if let Some(parts) = parts {
        let units = parts.iter().flat_map(|part| &part.units).map(|unit| Unit { id: new_id(), ..unit.clone() });
        let program = Program { id: new_id(), units: units.collect(), link_options, ..Program::default() };
        known.programs.insert(linked, (program.into(), false));
    }
}

fn kernel_hooks() -> Hooks {
    vec![
        entry!(CreateKernel, |pass, program: Word, name: Word, error: Word| -> Word {
            let kernel = pass();
            note_kernels(program, &[kernel]);
            kernel
        }),
        entry!(CreateKernelsInProgram, |_pass,
                                        program: Word,
                                        room: u32,
                                        kernels: *mut Word,
                                        count_out: *mut u32|
         -> i32 {
            let mut own_count = 0;
            let count = if count_out.is_null() { &raw mut own_count } else { count_out };
            // SAFETY: the application's call, with a place for the count. The driver then wrote that many kernels.
            unsafe {
                let status = below!(CreateKernelsInProgram(program, room, kernels, count));
                note_kernels(program, if status == 0 { items(kernels, room.min(*count) as usize) } else { &[] });
                status
            }
        }),
        entry!(CloneKernel, |pass, original: Word, error: Word| -> Word {
            let (clone, mut known) = (pass(), objects());
            let kernel = known.kernels.get(&original).cloned().unwrap_or_default();
            known.kernels.insert(clone, kernel);
            clone
        }),
        entry!(ReleaseKernel, |pass, kernel: Word| -> i32 {
            if info_number(Entry::GetKernelInfo, kernel, KERNEL_REFERENCES) == Some(1) {
                objects().kernels.remove(&kernel);
            }
            pass()
        }),
        entry!(SetKernelArg, |pass, kernel: Word, index: u32, size: usize, value: *const u8| -> i32 {
            note_argument(pass(), kernel, index, || match value.is_null() {
                true => Argument::Local { size: size as u64 },
                // SAFETY: the driver has accepted them.
                false => Argument::Value { bytes: unsafe { items(value, size) }.to_vec().into(), object: None },
            })
        }),
        entry!(SetKernelArgSvmPointer, |pass, kernel: Word, index: u32, address: u64| -> i32 {
            note_argument(pass(), kernel, index, || Argument::Address { address })
        }),
        entry!(SetKernelExecInfo, |pass, kernel: Word, name: u32, size: usize, value: *const u8| -> i32 {
            let status = pass();
            if let (0, SVM_POINTERS | USM_POINTERS, Some(kernel)) = (status, name, objects().kernels.get_mut(&kernel)) {
                // SAFETY: the driver has accepted them.
                kernel.indirect.insert(name, words(Some(unsafe { items(value, size) }.into())));
            }
            status
        }),
    ]
}

pub fn note_argument(status: i32, kernel: Word, index: u32, argument: impl FnOnce() -> Argument) -> i32 {
    if let (0, Some(kernel)) = (status, objects().kernels.get_mut(&kernel)) {
        kernel.arguments.insert(index, argument());
    }
    status
}

fn note_kernels(program: Word, kernels: &[Word]) {
    for &kernel in kernels.iter().filter(|&&kernel| kernel != NULL) {
        let program = finished(program);
        objects().kernels.insert(kernel, Kernel { program, ..Kernel::default() });
    }
}

/// With what only the driver can tell, once the program is built.
fn finished(handle: Word) -> Option<Arc<Program>> {
    let (mut program, is_finished) = objects().programs.get(&handle)?.clone();
    if !is_finished && program.units.iter().any(|unit| unit.form != Form::Spirv) {
        let devices = words(info(Entry::GetProgramInfo, handle, PROGRAM_DEVICES));
        let variable_bytes = |&device| info_for(Entry::GetProgramBuildInfo, handle, device as Word, VARIABLE_BYTES);
        let program = Arc::make_mut(&mut program);
        program.has_variables = devices.iter().filter_map(variable_bytes).any(|bytes| number(&bytes) > 0);
        // Other drivers keep no SPIR-V, and PoCL would compile every kernel to answer.
        if devices.iter().any(|&device| is_intel_gpu(device as Word)) {
            program.binary = binary(handle).unwrap_or_default().into();
        }
    }
    objects().programs.insert(handle, (program.clone(), true));
    Some(program)
}

fn binary(program: Word) -> Option<Vec<u8>> {
    let sizes = words(info(Entry::GetProgramInfo, program, BINARY_SIZES));
    let mut binaries: Vec<_> = sizes.iter().map(|&size| vec![0_u8; size as usize]).collect();
    let mut places: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
    // SAFETY: each place has the room that the driver asked for.
    let status = unsafe { below!(GetProgramInfo(program, BINARIES, size_of_val(&*places), places.as_mut_ptr(), NULL)) };
    binaries.into_iter().find(|binary| status == 0 && !binary.is_empty())
}
