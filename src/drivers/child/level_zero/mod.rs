//! Level Zero, through its loader.

mod declare;
mod launch;
mod sys;

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, anyhow, bail};

use super::driver::{Driver, Fault, INTEL, Unit, print_build_log, uuid_text};
use crate::drivers::protocol::DeviceInfo;
use crate::launch::Launch;
use declare::Called;
use sys::*;

pub struct LevelZero {
    ze: &'static Loader,
    device: ze_device_handle_t,
    context: ze_context_handle_t,
    /// The queue group that runs kernels.
    ordinal: u32,
}

/// Calls a query twice, for the count and then for the items.
fn enumerate<T: Copy>(blank: T, query: impl Fn(*mut u32, *mut T) -> Called) -> Result<Vec<T>, Fault> {
    let mut count = 0;
    query(&mut count, null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// Calls a function that writes its result through a pointer.
fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Called) -> Result<T, Fault> {
    let mut result = T::default();
    call(&mut result).map(|()| result)
}

/// Intel's driver has kept 1.3 in its number since long ago, and gives its real version through an extension.
fn version(ze: &Loader, driver: ze_driver_handle_t) -> Result<String, Fault> {
    type GetVersionString = unsafe extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> u32;
    const NAME: &CStr = c"zeIntelGetDriverVersionString";
    // SAFETY: the driver is live. The function has the type that `ze_intel_gpu.h` declares, gets the driver's own
    // handle because it bypasses the loader, and writes at most `size` bytes.
    unsafe {
        let found = fetch(|out| ze.zeDriverGetExtensionFunctionAddress(driver, NAME.as_ptr(), out));
        let Some(address) = found.ok().filter(|address| !address.is_null()) else {
            let number = fetch(|out| ze.zeDriverGetProperties(driver, out))?.driverVersion;
            return Ok(format!("{}.{}.{}", number >> 24, number >> 16 & 0xff, number & 0xffff));
        };
        let get = std::mem::transmute::<*mut c_void, GetVersionString>(address);
        let own = fetch(|out| ze.zelLoaderTranslateHandle(ZEL_HANDLE_DRIVER, driver, out))?;
        let mut text = [0u8; 256];
        let mut size = text.len() - 1;
        declare::check("zeIntelGetDriverVersionString", get(own, text.as_mut_ptr().cast(), &mut size))?;
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
    }
}

impl Driver for LevelZero {
    type Device = (&'static Loader, ze_driver_handle_t, ze_device_handle_t);
    type Program = ze_module_handle_t;
    type Kernel = ze_kernel_handle_t;

    fn devices() -> Result<Vec<(Self::Device, DeviceInfo)>> {
        let ze = Loader::load().map_err(|_| anyhow!("the loader, libze_loader.so.1, is not installed"))?;
        let mut found = Vec::new();
        // SAFETY: every handle comes from the loader, and every pointer is to a live value of the declared type.
        unsafe {
            if let Err(fault) = ze.zeInit(0) {
                bail!("no driver is installed, or none found its hardware ({fault})");
            }
            for driver in enumerate(null_mut(), |count, drivers| ze.zeDriverGet(count, drivers))? {
                let version = version(ze, driver)?;
                for device in enumerate(null_mut(), |count, devices| ze.zeDeviceGet(driver, count, devices))? {
                    let properties = fetch(|out| ze.zeDeviceGetProperties(device, out))?;
                    let spirv = fetch(|out| ze.zeDeviceGetModuleProperties(device, out))
                        .map_or(0, |found| found.spirvVersionSupported);
                    let name = CStr::from_bytes_until_nul(&properties.name).unwrap_or_default();
                    let info = DeviceInfo {
                        index: found.len(),
                        name: name.to_string_lossy().trim().into(),
                        uuid: uuid_text(properties.uuid),
                        platform: "Level Zero".into(),
                        driver_version: version.clone(),
                        is_gpu: properties.r#type == ZE_DEVICE_TYPE_GPU,
                        is_intel: properties.vendorId == INTEL,
                        spirv: (spirv != 0).then(|| format!("SPIR-V {}.{}", spirv >> 16, spirv & 0xffff)),
                    };
                    found.push(((ze, driver, device), info));
                }
            }
        }
        Ok(found)
    }

    fn open((ze, driver, device): Self::Device) -> Result<Self> {
        // SAFETY: the handles are live, and every pointer is to a live value of the declared type.
        let (context, groups) = unsafe {
            let groups = |count, groups| ze.zeDeviceGetCommandQueueGroupProperties(device, count, groups);
            let context = fetch(|out| ze.zeContextCreate(driver, &ze_context_desc_t::default(), out))?;
            (context, enumerate(ze_command_queue_group_properties_t::default(), groups)?)
        };
        let ordinal = groups.iter().position(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);
        Ok(Self { ze, device, context, ordinal: ordinal.context("the device has no compute queue")? as u32 })
    }

    fn build(&self, units: &[Unit], options: &CStr) -> Result<ze_module_handle_t, Fault> {
        let ids: Vec<Vec<u32>> =
            units.iter().map(|unit| unit.constants.iter().map(|given| given.id).collect()).collect();
        let bits = |unit: &Unit| unit.constants.iter().map(|given| (&raw const given.bits).cast()).collect();
        let mut values: Vec<Vec<*const c_void>> = units.iter().map(bits).collect();
        let table = |(ids, values): (&Vec<u32>, &mut Vec<_>)| ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_mut_ptr(),
        };
        let tables: Vec<_> = ids.iter().zip(&mut values).map(table).collect();
        let mut constants: Vec<_> =
            tables.iter().map(|table| if table.numConstants > 0 { table } else { null() }).collect();
        let (sizes, mut modules): (Vec<_>, Vec<_>) = units.iter().map(|unit| (unit.il.len(), unit.il.as_ptr())).unzip();
        // The driver joins the flags of all the modules, and the compiler refuses some of them twice.
        let mut flags = vec![c"".as_ptr(); units.len()];
        flags[0] = options.as_ptr();
        let mut description = ze_module_desc_t {
            format: ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: sizes[0],
            pInputModule: modules[0],
            pBuildFlags: flags[0],
            pConstants: constants[0],
            ..Default::default()
        };
        let has_constants = constants.iter().any(|table| !table.is_null());
        let program = ze_module_program_exp_desc_t {
            count: units.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: modules.as_mut_ptr(),
            pBuildFlags: flags.as_mut_ptr(),
            pConstants: if has_constants { constants.as_mut_ptr() } else { null_mut() },
            ..Default::default()
        };
        if units.len() > 1 {
            // A current driver reads the flags in both places, and joins them with no space.
            (description.pNext, description.pBuildFlags) = ((&raw const program).cast(), c"".as_ptr());
        }
        let mut log = null_mut();
        // SAFETY: all that the description points at lives until this function returns.
        let module =
            fetch(|out| unsafe { self.ze.zeModuleCreate(self.context, self.device, &description, out, &mut log) });
        if !log.is_null() {
            print_build_log(&self.log_text(log).unwrap_or_default());
        }
        module
    }

    fn binary(&self, module: ze_module_handle_t) -> Result<Vec<u8>, Fault> {
        // SAFETY: the module is live, and the bytes have room for the size that the first call gives.
        unsafe {
            let mut size = fetch(|out| self.ze.zeModuleGetNativeBinary(module, out, null_mut()))?;
            let mut bytes = vec![0; size];
            self.ze.zeModuleGetNativeBinary(module, &mut size, bytes.as_mut_ptr())?;
            Ok(bytes)
        }
    }

    fn kernel_names(&self, module: ze_module_handle_t) -> Result<Vec<CString>, Fault> {
        // SAFETY: the names are C strings that belong to the module, which is live.
        unsafe {
            let names = enumerate(null(), |count, names| self.ze.zeModuleGetKernelNames(module, count, names))?;
            Ok(names.into_iter().filter(|name| !name.is_null()).map(|name| CStr::from_ptr(name).into()).collect())
        }
    }

    fn kernel(&self, module: ze_module_handle_t, name: &CStr) -> Result<Option<ze_kernel_handle_t>, Fault> {
        let description = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        // SAFETY: the module is live, and the name outlives the call.
        match fetch(|out| unsafe { self.ze.zeKernelCreate(module, &description, out) }) {
            Err(fault) if fault.code == i64::from(ZE_RESULT_ERROR_INVALID_KERNEL_NAME) => Ok(None),
            created => created.map(Some),
        }
    }

    fn spill_bytes(&self, kernel: ze_kernel_handle_t) -> Option<u64> {
        // SAFETY: the kernel is live.
        Some(fetch(|out| unsafe { self.ze.zeKernelGetProperties(kernel, out) }).ok()?.spillMemSize.into())
    }

    fn launch(&self, kernel: ze_kernel_handle_t, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault> {
        launch::run(self, kernel, launch)
    }
}

impl LevelZero {
    fn log_text(&self, log: ze_module_build_log_handle_t) -> Result<Vec<u8>, Fault> {
        // SAFETY: the log is live, and the text has room for the size that the first call gives.
        unsafe {
            let mut size = fetch(|out| self.ze.zeModuleBuildLogGetString(log, out, null_mut()))?;
            let mut text = vec![0u8; size + 1];
            self.ze.zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast())?;
            Ok(text)
        }
    }
}
