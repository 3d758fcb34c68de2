//! The functions below the layer, and questions to them.

use std::sync::OnceLock;

use super::super::foreign::{Word, call, number, until_nul};

/// Of OpenCL 3.0's dispatch table.
pub const ENTRIES: usize = 149;
pub static BELOW: OnceLock<[Word; ENTRIES]> = OnceLock::new();

pub const INVALID_VALUE: i32 = -30;
pub const NULL: Word = 0;

/// Places in the dispatch table.
#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Entry {
    GetDeviceInfo = 3, ReleaseContext = 7, GetContextInfo = 8, ReleaseCommandQueue = 11, GetCommandQueueInfo = 12,
    CreateBuffer = 14, CreateImage2D = 15,
    CreateImage3D = 16, ReleaseMemObject = 18, GetMemObjectInfo = 20, GetImageInfo = 21, CreateSampler = 22,
    ReleaseSampler = 24, GetSamplerInfo = 25, CreateProgramWithSource = 26, CreateProgramWithBinary = 27,
    ReleaseProgram = 29, BuildProgram = 30, GetProgramInfo = 32, GetProgramBuildInfo = 33, CreateKernel = 34,
    CreateKernelsInProgram = 35, ReleaseKernel = 37, SetKernelArg = 38, GetKernelInfo = 39,
    GetKernelWorkGroupInfo = 40, WaitForEvents = 41, GetEventInfo = 42, RetainEvent = 43, ReleaseEvent = 44, Flush = 46,
    Finish = 47, EnqueueReadBuffer = 48, EnqueueWriteBuffer = 49, EnqueueCopyBuffer = 50, EnqueueReadImage = 51,
    EnqueueWriteImage = 52, EnqueueCopyImage = 53, EnqueueCopyImageToBuffer = 54, EnqueueCopyBufferToImage = 55,
    EnqueueMapBuffer = 56, EnqueueMapImage = 57, EnqueueUnmapMemObject = 58, EnqueueNDRangeKernel = 59,
    EnqueueTask = 60, EnqueueNativeKernel = 61, EnqueueWaitForEvents = 63, CreateFromGlBuffer = 66,
    EnqueueAcquireGlObjects = 72, EnqueueReleaseGlObjects = 73, CreateSubBuffer = 82,
    SetMemObjectDestructorCallback = 83, CreateUserEvent = 84, SetUserEventStatus = 85, EnqueueReadBufferRect = 86,
    EnqueueWriteBufferRect = 87, EnqueueCopyBufferRect = 88, CreateImage = 96, CreateProgramWithBuiltInKernels = 97,
    CompileProgram = 98, LinkProgram = 99, GetKernelArgInfo = 101, EnqueueFillBuffer = 102, EnqueueFillImage = 103,
    EnqueueMigrateMemObjects = 104, EnqueueMarkerWithWaitList = 105, EnqueueBarrierWithWaitList = 106,
    GetExtensionFunctionAddressForPlatform = 107, CreateFromGlTexture = 108, CreatePipe = 124, SvmAlloc = 126,
    SvmFree = 127, EnqueueSvmFree = 128, EnqueueSvmMemcpy = 129, EnqueueSvmMemFill = 130, EnqueueSvmMap = 131,
    EnqueueSvmUnmap = 132, CreateSamplerWithProperties = 133, SetKernelArgSvmPointer = 134, SetKernelExecInfo = 135,
    CloneKernel = 137, CreateProgramWithIl = 138, EnqueueSvmMigrateMem = 139, GetKernelSubGroupInfo = 142,
    SetProgramSpecializationConstant = 145, CreateBufferWithProperties = 146, CreateImageWithProperties = 147,
}

pub type Hooks = Vec<(Entry, Word)>;

impl Entry {
    pub fn below(self) -> Word {
        BELOW.get().map_or(0, |table| table[self as usize])
    }
}

/// Calls the function below the layer. Its result is a status unless a type is given.
macro_rules! below {
    ($entry:ident($($argument:expr),*)) => { below!($entry($($argument),*) -> i32) };
    ($entry:ident($($argument:expr),*) -> $result:ty) => {
        call!(Entry::$entry.below(), ($($argument),*) -> $result)
    };
}
pub(super) use below;

/// A hook's address. `$real` is the function that it stands before, and the body calls it with `$pass()`.
macro_rules! hook {
    ($real:expr, |$pass:ident $(, $name:ident: $type:ty)*| -> $result:ty $body:block) => {{
        unsafe extern "C" fn hook($($name: $type),*) -> $result {
            // SAFETY: the application's own call, with its own arguments.
            let $pass = || unsafe { call!($real, ($($name),*) -> $result) };
            $body
        }
        hook as *const () as Word
    }};
}
pub(super) use hook;

/// The same for an entry of the dispatch table.
macro_rules! entry {
    ($entry:ident, $($rest:tt)*) => { (Entry::$entry, hook!(Entry::$entry.below(), $($rest)*)) };
}
pub(super) use entry;

/// `get` takes a size, a place for the answer and a place for its size.
fn answer(get: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Option<Vec<u8>> {
    let mut size = 0;
    (get(0, std::ptr::null_mut(), &raw mut size) == 0).then_some(())?;
    let mut bytes = vec![0; size];
    (get(size, bytes.as_mut_ptr(), std::ptr::null_mut()) == 0).then_some(bytes)
}

/// `entry` is a `clGet...Info` of one object.
pub fn info(entry: Entry, object: Word, name: u32) -> Option<Vec<u8>> {
    // SAFETY: all of these have this signature, and the application has just used the handle.
    answer(|size, out, size_out| unsafe { call!(entry.below(), (object, name, size, out, size_out) -> i32) })
}

/// `entry` is one that takes a device or an index as well.
pub fn info_for(entry: Entry, object: Word, part: Word, name: u32) -> Option<Vec<u8>> {
    // SAFETY: as for `info`.
    answer(|size, out, size_out| unsafe { call!(entry.below(), (object, part, name, size, out, size_out) -> i32) })
}

pub fn info_number(entry: Entry, object: Word, name: u32) -> Option<u64> {
    info(entry, object, name).map(|bytes| number(&bytes))
}

pub fn info_text(entry: Entry, object: Word, name: u32) -> Option<String> {
    info(entry, object, name).map(|bytes| until_nul(&bytes))
}

pub fn words(bytes: Option<Vec<u8>>) -> Vec<u64> {
    bytes.unwrap_or_default().chunks(size_of::<Word>()).map(number).collect()
}

pub fn is_intel_gpu(device: Word) -> bool {
    let [kind, vendor] = [0x1000, 0x1001].map(|name| info_number(Entry::GetDeviceInfo, device, name).unwrap_or(0));
    kind & 4 != 0 && vendor == 0x8086
}

/// The driver's own function.
pub fn extension(platform: Word, name: &std::ffi::CStr) -> Option<Word> {
    // SAFETY: the platform came from the driver.
    Some(unsafe { below!(GetExtensionFunctionAddressForPlatform(platform, name.as_ptr()) -> Word) }).filter(|&f| f != 0)
}

/// 0 once it is complete, and negative if it has failed or is no event.
pub fn event_status(event: Word) -> i32 {
    info_number(Entry::GetEventInfo, event, 0x11d3).map_or(INVALID_VALUE, |status| status as i32)
}

pub fn release_event(event: Word) {
    // SAFETY: each caller gives up a reference that the library holds.
    unsafe { below!(ReleaseEvent(event)) };
}
