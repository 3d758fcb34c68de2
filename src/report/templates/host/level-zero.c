#include <level_zero/ze_api.h>

static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_module_handle_t module;

/* Asks for the count, and then for at most MOST items. */
#define LIST(count, items, function, ...) \
    (count = 0, CHECK(function(__VA_ARGS__ &count, NULL)), count = count < MOST ? count : MOST, \
     CHECK(function(__VA_ARGS__ &count, items)))

static void open_device(void) {
    ze_driver_handle_t drivers[MOST], driver = NULL;
    ze_device_properties_t properties = { ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES };
    uint32_t driver_count, count;
    int best = 0;
    CHECK(zeInit(0));
    LIST(driver_count, drivers, zeDriverGet, );
    for (uint32_t at = 0; at < driver_count; at++) {
        ze_device_handle_t devices[MOST];
        LIST(count, devices, zeDeviceGet, drivers[at], );
        for (uint32_t index = 0; index < count; index++) {
            CHECK(zeDeviceGetProperties(devices[index], &properties));
            int is_intel_gpu = properties.vendorId == 0x8086 && properties.type == ZE_DEVICE_TYPE_GPU;
            int own = score(properties.name, properties.uuid.id, is_intel_gpu);
            if (own > best) best = own, driver = drivers[at], device = devices[index];
        }
    }
    if (!best) stop("no device fits \"%s\"\n", device_name);
    CHECK(zeDeviceGetProperties(device, &properties));
    printf("device: %s (UUID %s)\n", properties.name, uuid_text(properties.uuid.id));
    ze_context_desc_t description = { ZE_STRUCTURE_TYPE_CONTEXT_DESC };
    CHECK(zeContextCreate(driver, &description, &context));
}

static void build(void) {
    enum { UNITS = sizeof modules / sizeof *modules - 1, CONSTANTS = sizeof constants / sizeof *constants };
    size_t sizes[UNITS], size = 0;
    const uint8_t *bytes[UNITS];
    const char *flags[UNITS];
    uint32_t ids[UNITS][CONSTANTS];
    const void *values[UNITS][CONSTANTS];
    ze_module_constants_t tables[UNITS];
    const ze_module_constants_t *given[UNITS];
    for (size_t unit = 0; unit < UNITS; unit++) {
        uint32_t count = 0;
        for (const Constant *constant = constants; constant->size; constant++)
            if (constant->module == unit) ids[unit][count] = constant->id, values[unit][count++] = &constant->bits;
        tables[unit] = (ze_module_constants_t){ count, ids[unit], values[unit] };
        given[unit] = count ? &tables[unit] : NULL;
        bytes[unit] = read_file(modules[unit], &sizes[unit]);
        flags[unit] = unit == 0 ? options : "";
    }
    ze_module_program_exp_desc_t program = {
        ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, NULL, UNITS, sizes, bytes, flags, CONSTANTS > 1 ? given : NULL
    };
    /* A current driver reads the flags of both descriptions, and joins them with no space. */
    ze_module_desc_t description = {
        ZE_STRUCTURE_TYPE_MODULE_DESC, UNITS > 1 ? &program : NULL, ZE_MODULE_FORMAT_IL_SPIRV,
        sizes[0], bytes[0], UNITS > 1 ? "" : options, given[0]
    };
    ze_module_build_log_handle_t log = NULL;
    ze_result_t built = zeModuleCreate(context, device, &description, &module, &log);
    if (log && zeModuleBuildLogGetString(log, &size, NULL) == ZE_RESULT_SUCCESS) {
        char *text = calloc(size + 1, 1);
        zeModuleBuildLogGetString(log, &size, text);
        puts(text);
    }
    check(built, "zeModuleCreate");
}

static ze_kernel_handle_t create_kernel(const char *name) {
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t description = { ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, name };
    ze_kernel_properties_t properties = { ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES };
    ze_result_t created = zeKernelCreate(module, &description, &kernel);
    if (created == ZE_RESULT_ERROR_INVALID_KERNEL_NAME) stop("the module lacks the kernel %s\n", name);
    check(created, "zeKernelCreate");
    CHECK(zeKernelGetProperties(kernel, &properties));
    if (properties.spillMemSize) printf("spill_size: %u\n", properties.spillMemSize);
    return kernel;
}

static uint32_t compute_ordinal(void) {
    ze_command_queue_group_properties_t groups[MOST];
    uint32_t count, ordinal = 0;
    for (int at = 0; at < MOST; at++)
        groups[at] = (ze_command_queue_group_properties_t){ ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES };
    LIST(count, groups, zeDeviceGetCommandQueueGroupProperties, device, );
    while (ordinal + 1 < count && !(groups[ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)) ordinal++;
    return ordinal;
}

/* Its bytes move to memory that the device can copy from. */
static void create(Allocation *own) {
    ze_host_mem_alloc_desc_t on_host = { ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC };
    ze_device_mem_alloc_desc_t on_device = { ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC };
    const uint32_t *format = own->image.format;
    ze_image_desc_t description = {
        ZE_STRUCTURE_TYPE_IMAGE_DESC, NULL, ZE_IMAGE_FLAG_KERNEL_WRITE, ZE_IMAGE_TYPE_2D,
        { format[0], format[1], format[2], format[3], format[4], format[5] }, own->image.width, own->image.height, 1
    };
    size_t size = own->size ? own->size : 1;
    void *staged;
    blame = CANNOT_TELL;
    CHECK(zeMemAllocHost(context, &on_host, size, 128, &staged));
    own->bytes = memcpy(staged, own->bytes, size);
    if (own->image.width) CHECK(zeImageCreate(context, device, &description, (ze_image_handle_t *)&own->handle));
    else CHECK(zeMemAllocDevice(context, &on_device, size, 128, device, &own->handle));
    blame = FAILURE;
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, const Argument *own) {
    void *handle = own->kind == ARG_BUFFER || own->kind == ARG_IMAGE ? address(own->allocation, own->offset) : NULL;
    ze_sampler_desc_t sampler = {
        ZE_STRUCTURE_TYPE_SAMPLER_DESC, NULL, own->sampler.addressing, own->sampler.filter, own->sampler.normalized
    };
    if (own->kind == ARG_LOCAL || own->kind == ARG_VALUE) return zeKernelSetArgumentValue(kernel, index, own->size, own->bytes);
    if (own->kind == ARG_SAMPLER) CHECK(zeSamplerCreate(context, device, &sampler, (ze_sampler_handle_t *)&handle));
    return zeKernelSetArgumentValue(kernel, index, sizeof handle, handle ? &handle : NULL);
}

static void launch(ze_kernel_handle_t kernel) {
    ze_command_list_desc_t list_description = { ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, NULL, compute_ordinal() };
    ze_command_queue_desc_t queue_description = { ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, NULL, compute_ordinal() };
    ze_command_list_handle_t list;
    ze_command_queue_handle_t queue;
    CHECK(zeCommandListCreate(context, device, &list_description, &list));
    CHECK(zeCommandQueueCreate(context, device, &queue_description, &queue));
    for (Allocation *own = allocations; own->name; own++) create(own);
    exchange_pointers(1);
    for (const Allocation *own = allocations; own->name; own++) {
        if (own->image.width) CHECK(zeCommandListAppendImageCopyFromMemory(list, own->handle, own->bytes, NULL, NULL, 0, NULL));
        else if (own->size) CHECK(zeCommandListAppendMemoryCopy(list, own->handle, own->bytes, own->size, NULL, 0, NULL));
    }
    for (uint32_t index = 0; arguments[index].kind != END; index++) CHECK(set_argument(kernel, index, &arguments[index]));
    if (pointers[0].holder) CHECK(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    if (global_offset[0] || global_offset[1] || global_offset[2])
        CHECK(zeKernelSetGlobalOffsetExp(kernel, global_offset[0], global_offset[1], global_offset[2]));
    ze_group_count_t groups = { 1, 1, 1 };
    uint32_t *counts[] = { &groups.groupCountX, &groups.groupCountY, &groups.groupCountZ };
    for (unsigned at = 0; at < dimensions; at++) *counts[at] = global_size[at] / local_size[at];
    CHECK(zeKernelSetGroupSize(kernel, local_size[0], local_size[1], local_size[2]));
    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    for (const Allocation *own = allocations; own->name; own++) {
        if (own->image.width) CHECK(zeCommandListAppendImageCopyToMemory(list, own->bytes, own->handle, NULL, NULL, 0, NULL));
        else if (own->size) CHECK(zeCommandListAppendMemoryCopy(list, own->bytes, own->handle, own->size, NULL, 0, NULL));
    }
    CHECK(zeCommandListClose(list));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
}
