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

static void launch(ze_kernel_handle_t kernel) {
    void *buffers[sizeof arguments / sizeof *arguments] = { NULL };
    ze_host_mem_alloc_desc_t on_host = { ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC };
    ze_device_mem_alloc_desc_t on_device = { ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC };
    ze_command_list_desc_t list_description = { ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, NULL, compute_ordinal() };
    ze_command_queue_desc_t queue_description = { ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, NULL, compute_ordinal() };
    ze_command_list_handle_t list;
    ze_command_queue_handle_t queue;
    CHECK(zeCommandListCreate(context, device, &list_description, &list));
    CHECK(zeCommandQueueCreate(context, device, &queue_description, &queue));
    for (uint32_t index = 0; arguments[index].kind != END; index++) {
        Argument *argument = &arguments[index];
        if (argument->kind == BUFFER) {
            void *staged;
            size_t size = argument->size ? argument->size : 1;
            CHECK(zeMemAllocHost(context, &on_host, size, 128, &staged));
            CHECK(zeMemAllocDevice(context, &on_device, size, 128, device, &buffers[index]));
            argument->bytes = memcpy(staged, argument->bytes, size);
            CHECK(zeCommandListAppendMemoryCopy(list, buffers[index], staged, size, NULL, 0, NULL));
            CHECK(zeKernelSetArgumentValue(kernel, index, sizeof(void *), &buffers[index]));
        } else {
            CHECK(zeKernelSetArgumentValue(kernel, index, argument->size, argument->bytes));
        }
    }
    ze_group_count_t groups = { 1, 1, 1 };
    uint32_t *counts[] = { &groups.groupCountX, &groups.groupCountY, &groups.groupCountZ };
    for (unsigned at = 0; at < dimensions; at++) *counts[at] = global_size[at] / local_size[at];
    CHECK(zeKernelSetGroupSize(kernel, local_size[0], local_size[1], local_size[2]));
    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
    CHECK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    for (uint32_t index = 0; arguments[index].kind != END; index++) {
        const Argument *argument = &arguments[index];
        if (argument->kind == BUFFER && argument->size)
            CHECK(zeCommandListAppendMemoryCopy(list, argument->bytes, buffers[index], argument->size, NULL, 0, NULL));
    }
    CHECK(zeCommandListClose(list));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
}
