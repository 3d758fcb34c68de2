//! OpenCL, through the system's ICD loader.

mod launch;

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use anyhow::{Result, bail};
use opencl3::context::context::create_context;
use opencl3::device::{self, Device};
use opencl3::error_codes::{self as errors, error_text};
use opencl3::types::{cl_context, cl_device_id, cl_int, cl_kernel, cl_program};
use opencl3::{kernel as kernels, platform, program as programs};

use super::driver::{Driver, Fault, INTEL, Unit, print_build_log, uuid_text};
use crate::drivers::protocol::DeviceInfo;
use crate::launch::Launch;

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;

pub struct OpenCl {
    device: cl_device_id,
    context: cl_context,
}

fn fault(call: &'static str) -> impl Fn(cl_int) -> Fault {
    move |code| {
        let is_device_lost = code == errors::CL_DEVICE_NOT_AVAILABLE;
        Fault { call, code: code.into(), name: error_text(code).into(), is_device_lost, is_unsupported: false }
    }
}

impl Driver for OpenCl {
    type Device = cl_device_id;
    type Program = cl_program;
    type Kernel = cl_kernel;

    fn devices() -> Result<Vec<(cl_device_id, DeviceInfo)>> {
        let platforms = match platform::get_platforms().map_err(|error| error.0) {
            Ok(platforms) => platforms,
            Err(errors::DLOPEN_RUNTIME_LOAD_FAILED) => bail!("the loader, libOpenCL.so.1, is not installed"),
            Err(errors::CL_PLATFORM_NOT_FOUND_KHR) => bail!("no driver is installed, or none found its hardware"),
            Err(code) => bail!(fault("clGetPlatformIDs")(code)),
        };
        let mut found = Vec::new();
        for platform in platforms {
            for id in platform.get_devices(device::CL_DEVICE_TYPE_ALL).unwrap_or_default() {
                let device = Device::new(id);
                let languages = device.il_version().unwrap_or_default();
                let versions = languages.split_whitespace().filter_map(|language| language.strip_prefix("SPIR-V_"));
                let info = DeviceInfo {
                    index: found.len(),
                    name: device.name().unwrap_or_default().trim().into(),
                    uuid: device.uuid_khr().ok().and_then(uuid_text),
                    platform: platform.name().unwrap_or_default(),
                    driver_version: device.driver_version().unwrap_or_default(),
                    is_gpu: device.dev_type().is_ok_and(|kind| kind & device::CL_DEVICE_TYPE_GPU != 0),
                    is_intel: device.vendor_id().is_ok_and(|vendor| vendor == INTEL),
                    spirv: versions.max().map(|newest| format!("SPIR-V {newest}")),
                };
                found.push((id, info));
            }
        }
        Ok(found)
    }

    fn open(device: cl_device_id) -> Result<Self> {
        let context = create_context(&[device], null(), None, null_mut()).map_err(fault("clCreateContext"))?;
        Ok(Self { device, context })
    }

    fn build(&self, units: &[Unit], options: &CStr) -> Result<cl_program, Fault> {
        let devices = [self.device];
        if let [unit] = units {
            let program = self.load(unit)?;
            let built = programs::build_program(program, &devices, options, None, null_mut());
            self.print_log(program);
            return built.map(|()| program).map_err(fault("clBuildProgram"));
        }
        let mut objects = Vec::new();
        for unit in units {
            let object = self.load(unit)?;
            let compiled = programs::compile_program(object, &devices, options, &[], &[], None, null_mut());
            self.print_log(object);
            compiled.map_err(fault("clCompileProgram"))?;
            objects.push(object);
        }
        // SAFETY: the handles are live, and there is no callback.
        let link =
            |options| unsafe { programs::link_program(self.context, &devices, options, &objects, None, null_mut()) };
        // Intel's GPU driver generates code as it links and needs the options again. Others refuse them there.
        let linked =
            link(options).or_else(|code| if code == errors::CL_INVALID_LINKER_OPTIONS { link(c"") } else { Err(code) });
        linked.inspect(|&program| self.print_log(program)).map_err(fault("clLinkProgram"))
    }

    fn binary(&self, program: cl_program) -> Result<Vec<u8>, Fault> {
        let binaries =
            programs::get_program_info(program, programs::CL_PROGRAM_BINARIES).map_err(fault("clGetProgramInfo"))?;
        Ok(Vec::<Vec<u8>>::from(binaries).concat())
    }

    fn kernel_names(&self, program: cl_program) -> Result<Vec<CString>, Fault> {
        let names = programs::get_program_data(program, programs::CL_PROGRAM_KERNEL_NAMES);
        let names = names.map_err(fault("clGetProgramInfo"))?;
        let names = names.split(|byte| b";\0".contains(byte)).filter(|name| !name.is_empty());
        Ok(names.filter_map(|name| CString::new(name).ok()).collect())
    }

    fn kernel(&self, program: cl_program, name: &CStr) -> Result<Option<cl_kernel>, Fault> {
        match kernels::create_kernel(program, name) {
            Err(errors::CL_INVALID_KERNEL_NAME) => Ok(None),
            created => created.map(Some).map_err(fault("clCreateKernel")),
        }
    }

    fn spill_bytes(&self, kernel: cl_kernel) -> Option<u64> {
        let bytes = kernels::get_kernel_work_group_data(kernel, self.device, CL_KERNEL_SPILL_MEM_SIZE_INTEL).ok()?;
        Some(u64::from_ne_bytes(bytes.try_into().ok()?))
    }

    fn launch(&self, kernel: cl_kernel, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault> {
        launch::run(self, kernel, launch)
    }
}

impl OpenCl {
    fn load(&self, unit: &Unit) -> Result<cl_program, Fault> {
        let program =
            programs::create_program_with_il(self.context, &unit.il).map_err(fault("clCreateProgramWithIL"))?;
        for constant in &unit.constants {
            let bytes = constant.bits.to_le_bytes();
            // SAFETY: a constant has at most eight bytes, which the call copies.
            unsafe {
                programs::set_program_specialization_constant(
                    program,
                    constant.id,
                    constant.size,
                    bytes.as_ptr().cast(),
                )
            }
            .map_err(fault("clSetProgramSpecializationConstant"))?;
        }
        Ok(program)
    }

    fn print_log(&self, program: cl_program) {
        let log = programs::get_program_build_data(program, self.device, programs::CL_PROGRAM_BUILD_LOG);
        print_build_log(&log.unwrap_or_default());
    }
}
