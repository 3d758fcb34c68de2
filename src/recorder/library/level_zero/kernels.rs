//! Hooks that keep track of modules, kernels and their arguments.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_char;
use std::sync::Arc;

use super::super::foreign::{Word, call, handle, items, number, text};
use super::super::process::{lock, new_id, process};
use super::super::watch;
use super::super::wire::{Argument, Constant, Form, Offer, Program, Unit};
use super::api::{Descriptor, Head, Hook, NULL, on_success, trace, ze};
use super::objects;

const SEVERAL_MODULES: u32 = 0x2_0002;
const KERNEL_PROPERTIES: u32 = 0x1e;

#[derive(Clone, Default)]
pub struct Kernel {
    module: Word,
    name: String,
    sub_group_size: Option<u64>,
    arguments: BTreeMap<u32, Argument>,
    group: Option<[u32; 3]>,
    offset: [u32; 3],
}

pub struct Launch {
    pub offer: Offer,
    pub program: Option<Arc<Program>>,
    pub module: Word,
    pub waits: Vec<Word>,
}

#[repr(C)]
struct ModuleDescriptor {
    head: Head,
    format: u32,
    size: usize,
    code: *const u8,
    options: *const c_char,
    constants: *const Constants,
}

#[repr(C)]
struct ProgramDescriptor {
    head: Head,
    count: u32,
    sizes: *const usize,
    codes: *const *const u8,
    options: *const *const c_char,
    constants: *const *const Constants,
}

#[repr(C)]
struct Constants {
    count: u32,
    ids: *const u32,
    values: *const *const u8,
}

#[repr(C)]
struct KernelDescriptor {
    head: Head,
    flags: u32,
    name: *const c_char,
}

pub fn hooks() -> Vec<Hook> {
    vec![
        trace!("ModuleCreate", |_a: Word, _b: Word, descriptor: *const ModuleDescriptor, out: *const Word| {
            let (descriptor, out) = (*descriptor, *out);
            // SAFETY: the driver has accepted the one and written the other.
            on_success(move || _ = unsafe { objects().modules.insert(*out, program(&*descriptor).into()) })
        }),
        trace!("ModuleDestroy", |module: Word| {
            objects().modules.remove(module);
            None
        }),
        trace!("ModuleDynamicLink", |count: u32, modules: *const Word| {
            let (count, modules) = (*count as usize, *modules);
            // SAFETY: the driver has accepted them.
            on_success(move || link(unsafe { items(modules, count) }))
        }),
        trace!("ModuleGetGlobalPointer", |_module: Word, name: *const c_char| {
            let name = *name;
            // SAFETY: the driver has found this name.
            on_success(move || _ = lock(&process().exposed).insert(unsafe { text(name) }))
        }),
        trace!("KernelCreate", |module: Word, descriptor: *const KernelDescriptor, out: *const Word| {
            let (module, descriptor, out) = (*module, *descriptor, *out);
            on_success(move || {
                // SAFETY: the driver has accepted the one and written the other.
                let (name, handle) = unsafe { (text((*descriptor).name), *out) };
                let kernel = Kernel { module, name, sub_group_size: sub_group_size(handle), ..Kernel::default() };
                objects().kernels.insert(handle, kernel);
            })
        }),
        trace!("KernelDestroy", |kernel: Word| {
            objects().kernels.remove(kernel);
            None
        }),
        trace!("KernelSetGroupSize", |kernel: Word, x: u32, y: u32, z: u32| {
            let (kernel, group) = (*kernel, [*x, *y, *z]);
            on_success(move || change(kernel, |kernel| kernel.group = Some(group)))
        }),
        trace!("KernelSetGlobalOffsetExp", |kernel: Word, x: u32, y: u32, z: u32| {
            let (kernel, offset) = (*kernel, [*x, *y, *z]);
            on_success(move || change(kernel, |kernel| kernel.offset = offset))
        }),
        trace!("KernelSetArgumentValue", |kernel: Word, index: u32, size: usize, value: *const u8| {
            let (kernel, index, size, value) = (*kernel, *index, *size, *value);
            // SAFETY: the driver has accepted them.
            on_success(move || unsafe { set_argument(kernel, index, size, value) })
        }),
    ]
}

fn change(kernel: Word, change: impl FnOnce(&mut Kernel)) {
    objects().kernels.get_mut(&kernel).map(change);
}

/// # Safety
/// `value` is null or has `size` bytes.
unsafe fn set_argument(kernel: Word, index: u32, size: usize, value: *const u8) {
    // SAFETY: the caller's promise.
    let bytes = unsafe { items(value, size) };
    let object = handle(bytes).and_then(|handle| objects().arguments.get(&handle).cloned());
    let argument = match value.is_null() {
        true => Argument::Local { size: size as u64 },
        false => Argument::Value { bytes: bytes.to_vec().into(), object },
    };
    change(kernel, |kernel| _ = kernel.arguments.insert(index, argument));
}

/// For a launch that brings its own, and leaves them set. It gives no sizes, so `capture` is asked.
///
/// # Safety
/// `values` is null, or has a pointer for each parameter. That for local memory leads to its size.
pub unsafe fn set_all(handle: Word, group: [u32; 3], values: *const *const u8) {
    let Launch { offer, program, .. } = describe(handle, [1; 3]);
    let sizes = program.and_then(|program| watch::ask(&program, &offer.kernel)).unwrap_or_default().sizes;
    change(handle, |kernel| (kernel.group, kernel.arguments) = (Some(group), BTreeMap::new()));
    // SAFETY: the caller's promise, and the sizes are the parameters'.
    unsafe {
        for ((index, &size), &value) in (0..).zip(&sizes).zip(items(values, sizes.len())) {
            match size {
                Some(size) => set_argument(handle, index, size as usize, value),
                None => {
                    set_argument(handle, index, number(items(value, size_of::<usize>())) as usize, std::ptr::null())
                }
            }
        }
    }
}

/// With no device and no events yet.
pub fn describe(handle: Word, groups: [u32; 3]) -> Launch {
    let mut kernel = objects().kernels.get(&handle).cloned().unwrap_or_default();
    let group = kernel.group.unwrap_or([1; 3]).map(u64::from);
    let (global, offset) = ([0, 1, 2].map(|axis| group[axis] * u64::from(groups[axis])), kernel.offset.map(u64::from));
    // This is how Intel's driver answers `get_work_dim`.
    let axes = (1..3).rfind(|&axis| global[axis] != 1 || offset[axis] != 0).map_or(1, |last| last + 1);
    let count = kernel.arguments.keys().last().map_or(0, |last| last + 1);
    let offer = Offer {
        obstacle: kernel.group.is_none().then(|| "its work-group size was never set".into()),
        global: global[..axes].into(),
        local: group[..axes].into(),
        is_local_given: true,
        offset: offset[..axes].into(),
        sub_group_size: kernel.sub_group_size,
        arguments: (0..count).map(|index| kernel.arguments.remove(&index).unwrap_or(Argument::Unset)).collect(),
        kernel: kernel.name,
        ..Offer::default()
    };
    Launch { offer, program: objects().modules.get(&kernel.module).cloned(), module: kernel.module, waits: Vec::new() }
}

fn sub_group_size(kernel: Word) -> Option<u64> {
    const LARGEST_SUB_GROUP_AT: usize = 6;
    let mut properties = Descriptor::new(KERNEL_PROPERTIES, [0; 18]);
    // SAFETY: the driver has just made the kernel, and the properties have their size.
    let result = unsafe { ze!(zeKernelGetProperties(kernel, &raw mut properties)) };
    Some(properties.fields[LARGEST_SUB_GROUP_AT].into()).filter(|&size| result == 0 && size > 0)
}

/// Each keeps its own variables, and from now on has the others' code too.
fn link(handles: &[Word]) {
    let modules = &mut objects().modules;
    let all: Vec<_> =
        handles.iter().filter_map(|it| modules.get(it)).flat_map(|program| program.units.clone()).collect();
    for handle in handles {
        if let Some(program) = modules.get_mut(handle).map(Arc::make_mut) {
            program.id = new_id();
            for unit in &all {
                if program.units.iter().all(|own| own.id != unit.id) {
                    program.units.push(unit.clone());
                }
            }
        }
    }
}

/// # Safety
/// The driver has accepted the descriptor.
unsafe fn program(descriptor: &ModuleDescriptor) -> Program {
    let form = if descriptor.format == 0 { Form::Spirv } else { Form::Binary };
    // SAFETY: the caller's promise. An optional list is null or as long as the others.
    unsafe {
        let unit = |code, size, options, constants: *const Constants| {
            let code = items(code, size);
            let constants = constants.as_ref().map(|constants| spec_constants(constants, code)).unwrap_or_default();
            Unit { id: new_id(), form, code: code.to_vec().into(), options: text(options), constants }
        };
        let mut next = descriptor.head.next;
        while next != NULL && (*(next as *const Head)).kind != SEVERAL_MODULES {
            next = (*(next as *const Head)).next;
        }
        let units = match (next as *const ProgramDescriptor).as_ref() {
            None => vec![unit(descriptor.code, descriptor.size, descriptor.options, descriptor.constants)],
            Some(several) => {
                let count = several.count as usize;
                let part = |index| {
                    let options = items(several.options, count).get(index).copied().unwrap_or(std::ptr::null());
                    let constants = items(several.constants, count).get(index).copied().unwrap_or(std::ptr::null());
                    unit(*several.codes.add(index), *several.sizes.add(index), options, constants)
                };
                (0..count).map(part).collect()
            }
        };
        Program { id: new_id(), units, ..Program::default() }
    }
}

/// Only the module says how many bytes each value has.
///
/// # Safety
/// The driver has accepted both.
unsafe fn spec_constants(constants: &Constants, module: &[u8]) -> Vec<Constant> {
    let (sizes, count) = (spec_constant_sizes(module), constants.count as usize);
    // SAFETY: the caller's promise.
    unsafe {
        let constant =
            |(id, &value)| Some(Constant { id: u64::from(id), bits: number(items(value, *sizes.get(&id)?)) });
        items(constants.ids, count).iter().copied().zip(items(constants.values, count)).filter_map(constant).collect()
    }
}

/// By `SpecId`.
fn spec_constant_sizes(module: &[u8]) -> HashMap<u32, usize> {
    const HEADER_WORDS: usize = 5;
    const TYPE_INT: u32 = 21;
    const TYPE_FLOAT: u32 = 22;
    const SPEC_CONSTANT_TRUE: u32 = 48;
    const SPEC_CONSTANT: u32 = 50;
    const DECORATE: u32 = 71;
    const SPEC_ID: u32 = 1;
    let words: Vec<_> = module.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let (mut spec_ids, mut type_sizes, mut sizes) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    while let Some([first, operands @ ..]) = rest.first().and_then(|first| rest.split_off(..(first >> 16) as usize)) {
        match (first & 0xffff, operands) {
            (DECORATE, &[target, SPEC_ID, id]) => _ = spec_ids.insert(target, id),
            (TYPE_INT | TYPE_FLOAT, &[result, bits, ..]) => _ = type_sizes.insert(result, bits.div_ceil(8) as usize),
            (SPEC_CONSTANT_TRUE..=SPEC_CONSTANT, [kind, result, ..]) => {
                sizes.extend(spec_ids.get(result).map(|&id| (id, type_sizes.get(kind).copied().unwrap_or(1))));
            }
            _ => {}
        }
    }
    sizes
}
