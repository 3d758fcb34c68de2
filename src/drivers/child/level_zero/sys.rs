//! The part of Level Zero's C interface that is used, under its own names. A test checks it against `ze_api.h`.
#![allow(non_camel_case_types, non_snake_case, clippy::too_many_arguments, reason = "this is how C declares them")]

use std::ffi::{c_char, c_void};

use super::declare::{constants, functions, structures};

pub type ze_command_list_handle_t = *mut c_void;
pub type ze_command_queue_handle_t = *mut c_void;
pub type ze_context_handle_t = *mut c_void;
pub type ze_device_handle_t = *mut c_void;
pub type ze_driver_handle_t = *mut c_void;
pub type ze_event_handle_t = *mut c_void;
pub type ze_fence_handle_t = *mut c_void;
pub type ze_image_handle_t = *mut c_void;
pub type ze_kernel_handle_t = *mut c_void;
pub type ze_module_build_log_handle_t = *mut c_void;
pub type ze_module_handle_t = *mut c_void;
pub type ze_sampler_handle_t = *mut c_void;

constants! { RESULTS:
    ZE_RESULT_NOT_READY = 1,
    ZE_RESULT_ERROR_DEVICE_LOST = 0x7000_0001,
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002,
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003,
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004,
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE = 0x7000_0005,
    ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET = 0x7000_0006,
    ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS = 0x7001_0000,
    ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE = 0x7002_0000,
    ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001,
    ZE_RESULT_ERROR_UNSUPPORTED_VERSION = 0x7800_0002,
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003,
    ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x7800_0004,
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE = 0x7800_0005,
    ZE_RESULT_ERROR_INVALID_NULL_POINTER = 0x7800_0007,
    ZE_RESULT_ERROR_INVALID_SIZE = 0x7800_0008,
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009,
    ZE_RESULT_ERROR_INVALID_ENUMERATION = 0x7800_000c,
    ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT = 0x7800_000e,
    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY = 0x7800_000f,
    ZE_RESULT_ERROR_INVALID_KERNEL_NAME = 0x7800_0011,
    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x7800_0013,
    ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION = 0x7800_0014,
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x7800_0015,
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 0x7800_0016,
    ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED = 0x7800_0018,
    ZE_RESULT_ERROR_UNKNOWN = 0x7fff_fffe,
}

constants! { #[cfg(test)] OTHER_CONSTANTS:
    ZEL_HANDLE_DRIVER = 0,
    ZE_DEVICE_TYPE_GPU = 1,
    ZE_MODULE_FORMAT_IL_SPIRV = 0,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1,
    ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2,
    ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2,
    ZE_IMAGE_FLAG_KERNEL_WRITE = 1,
    ZE_IMAGE_TYPE_2D = 2,
}

structures! {
    ze_driver_properties_t = 0x1 { stype: u32, pNext: *mut c_void, uuid: [u8; 16], driverVersion: u32 }
    ze_device_properties_t = 0x3 {
        stype: u32, pNext: *mut c_void, r#type: u32, vendorId: u32, deviceId: u32, flags: u32, subdeviceId: u32,
        coreClockRate: u32, maxMemAllocSize: u64, maxHardwareContexts: u32, maxCommandQueuePriority: u32,
        numThreadsPerEU: u32, physicalEUSimdWidth: u32, numEUsPerSubslice: u32, numSubslicesPerSlice: u32,
        numSlices: u32, timerResolution: u64, timestampValidBits: u32, kernelTimestampValidBits: u32, uuid: [u8; 16],
        name: [u8; 256]
    }
    ze_device_module_properties_t = 0x5 {
        stype: u32, pNext: *mut c_void, spirvVersionSupported: u32, flags: u32, fp16flags: u32, fp32flags: u32,
        fp64flags: u32, maxArgumentsSize: u32, printfBufferSize: u32, nativeKernelSupported: [u8; 16]
    }
    ze_command_queue_group_properties_t = 0x6 {
        stype: u32, pNext: *mut c_void, flags: u32, maxMemoryFillPatternSize: usize, numQueues: u32
    }
    ze_context_desc_t = 0xd { stype: u32, pNext: *const c_void, flags: u32 }
    ze_module_constants_t { numConstants: u32, pConstantIds: *const u32, pConstantValues: *mut *const c_void }
    ze_module_program_exp_desc_t = 0x20002 {
        stype: u32, pNext: *const c_void, count: u32, inputSizes: *const usize, pInputModules: *mut *const u8,
        pBuildFlags: *mut *const c_char, pConstants: *mut *const ze_module_constants_t
    }
    ze_module_desc_t = 0x1b {
        stype: u32, pNext: *const c_void, format: u32, inputSize: usize, pInputModule: *const u8,
        pBuildFlags: *const c_char, pConstants: *const ze_module_constants_t
    }
    ze_kernel_desc_t = 0x1d { stype: u32, pNext: *const c_void, flags: u32, pKernelName: *const c_char }
    ze_kernel_properties_t = 0x1e {
        stype: u32, pNext: *mut c_void, numKernelArgs: u32, requiredGroupSizeX: u32, requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32, requiredNumSubGroups: u32, requiredSubgroupSize: u32, maxSubgroupSize: u32,
        maxNumSubgroups: u32, localMemSize: u32, privateMemSize: u32, spillMemSize: u32, uuid: [u8; 32]
    }
    ze_command_queue_desc_t = 0xe {
        stype: u32, pNext: *const c_void, ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32
    }
    ze_command_list_desc_t = 0xf { stype: u32, pNext: *const c_void, commandQueueGroupOrdinal: u32, flags: u32 }
    ze_device_mem_alloc_desc_t = 0x15 { stype: u32, pNext: *const c_void, flags: u32, ordinal: u32 }
    ze_host_mem_alloc_desc_t = 0x16 { stype: u32, pNext: *const c_void, flags: u32 }
    ze_image_format_t { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32 }
    ze_image_desc_t = 0x13 {
        stype: u32, pNext: *const c_void, flags: u32, r#type: u32, format: ze_image_format_t, width: u64, height: u32,
        depth: u32, arraylevels: u32, miplevels: u32
    }
    ze_image_region_t { originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32 }
    ze_sampler_desc_t = 0x1f { stype: u32, pNext: *const c_void, addressMode: u32, filterMode: u32, isNormalized: u8 }
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
}

functions! {
    zeInit(flags: u32);
    zeDriverGet(pCount: *mut u32, phDrivers: *mut ze_driver_handle_t);
    zeDriverGetProperties(hDriver: ze_driver_handle_t, pDriverProperties: *mut ze_driver_properties_t);
    zeDriverGetExtensionFunctionAddress(
        hDriver: ze_driver_handle_t, name: *const c_char, ppFunctionAddress: *mut *mut c_void
    );
    zelLoaderTranslateHandle(handleType: u32, handleIn: *mut c_void, handleOut: *mut *mut c_void);
    zeDeviceGet(hDriver: ze_driver_handle_t, pCount: *mut u32, phDevices: *mut ze_device_handle_t);
    zeDeviceGetProperties(hDevice: ze_device_handle_t, pDeviceProperties: *mut ze_device_properties_t);
    zeDeviceGetModuleProperties(hDevice: ze_device_handle_t, pModuleProperties: *mut ze_device_module_properties_t);
    zeDeviceGetCommandQueueGroupProperties(
        hDevice: ze_device_handle_t, pCount: *mut u32,
        pCommandQueueGroupProperties: *mut ze_command_queue_group_properties_t
    );
    zeContextCreate(hDriver: ze_driver_handle_t, desc: *const ze_context_desc_t, phContext: *mut ze_context_handle_t);
    zeModuleCreate(
        hContext: ze_context_handle_t, hDevice: ze_device_handle_t, desc: *const ze_module_desc_t,
        phModule: *mut ze_module_handle_t, phBuildLog: *mut ze_module_build_log_handle_t
    );
    zeModuleBuildLogGetString(hModuleBuildLog: ze_module_build_log_handle_t, pSize: *mut usize, pBuildLog: *mut c_char);
    zeModuleGetNativeBinary(hModule: ze_module_handle_t, pSize: *mut usize, pModuleNativeBinary: *mut u8);
    zeModuleGetKernelNames(hModule: ze_module_handle_t, pCount: *mut u32, pNames: *mut *const c_char);
    zeKernelCreate(hModule: ze_module_handle_t, desc: *const ze_kernel_desc_t, phKernel: *mut ze_kernel_handle_t);
    zeKernelGetProperties(hKernel: ze_kernel_handle_t, pKernelProperties: *mut ze_kernel_properties_t);
    zeKernelSetGroupSize(hKernel: ze_kernel_handle_t, groupSizeX: u32, groupSizeY: u32, groupSizeZ: u32);
    zeKernelSetArgumentValue(hKernel: ze_kernel_handle_t, argIndex: u32, argSize: usize, pArgValue: *const c_void);
    zeKernelSetIndirectAccess(hKernel: ze_kernel_handle_t, flags: u32);
    zeKernelSetGlobalOffsetExp(hKernel: ze_kernel_handle_t, offsetX: u32, offsetY: u32, offsetZ: u32);
    zeImageCreate(
        hContext: ze_context_handle_t, hDevice: ze_device_handle_t, desc: *const ze_image_desc_t,
        phImage: *mut ze_image_handle_t
    );
    zeSamplerCreate(
        hContext: ze_context_handle_t, hDevice: ze_device_handle_t, desc: *const ze_sampler_desc_t,
        phSampler: *mut ze_sampler_handle_t
    );
    zeMemAllocDevice(
        hContext: ze_context_handle_t, device_desc: *const ze_device_mem_alloc_desc_t, size: usize, alignment: usize,
        hDevice: ze_device_handle_t, pptr: *mut *mut c_void
    );
    zeMemAllocHost(
        hContext: ze_context_handle_t, host_desc: *const ze_host_mem_alloc_desc_t, size: usize, alignment: usize,
        pptr: *mut *mut c_void
    );
    zeCommandQueueCreate(
        hContext: ze_context_handle_t, hDevice: ze_device_handle_t, desc: *const ze_command_queue_desc_t,
        phCommandQueue: *mut ze_command_queue_handle_t
    );
    zeCommandListCreate(
        hContext: ze_context_handle_t, hDevice: ze_device_handle_t, desc: *const ze_command_list_desc_t,
        phCommandList: *mut ze_command_list_handle_t
    );
    zeCommandListAppendMemoryCopy(
        hCommandList: ze_command_list_handle_t, dstptr: *mut c_void, srcptr: *const c_void, size: usize,
        hSignalEvent: ze_event_handle_t, numWaitEvents: u32, phWaitEvents: *mut ze_event_handle_t
    );
    zeCommandListAppendImageCopyFromMemory(
        hCommandList: ze_command_list_handle_t, hDstImage: ze_image_handle_t, srcptr: *const c_void,
        pDstRegion: *const ze_image_region_t, hSignalEvent: ze_event_handle_t, numWaitEvents: u32,
        phWaitEvents: *mut ze_event_handle_t
    );
    zeCommandListAppendImageCopyToMemory(
        hCommandList: ze_command_list_handle_t, dstptr: *mut c_void, hSrcImage: ze_image_handle_t,
        pSrcRegion: *const ze_image_region_t, hSignalEvent: ze_event_handle_t, numWaitEvents: u32,
        phWaitEvents: *mut ze_event_handle_t
    );
    zeCommandListAppendBarrier(
        hCommandList: ze_command_list_handle_t, hSignalEvent: ze_event_handle_t, numWaitEvents: u32,
        phWaitEvents: *mut ze_event_handle_t
    );
    zeCommandListAppendLaunchKernel(
        hCommandList: ze_command_list_handle_t, hKernel: ze_kernel_handle_t, pLaunchFuncArgs: *const ze_group_count_t,
        hSignalEvent: ze_event_handle_t, numWaitEvents: u32, phWaitEvents: *mut ze_event_handle_t
    );
    zeCommandListClose(hCommandList: ze_command_list_handle_t);
    zeCommandQueueExecuteCommandLists(
        hCommandQueue: ze_command_queue_handle_t, numCommandLists: u32, phCommandLists: *mut ze_command_list_handle_t,
        hFence: ze_fence_handle_t
    );
    zeCommandQueueSynchronize(hCommandQueue: ze_command_queue_handle_t, timeout: u64);
}
