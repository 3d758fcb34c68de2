// level_zero SCENE MODULE [ARGUMENT...]: MODULE is SPIR-V or a device binary, by its extension.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include "common.h"

#define NO_EVENTS NULL, 0, NULL
#define SET(kernel, index, value) MUST(zeKernelSetArgumentValue(kernel, index, sizeof(value), &(value)))
#define BARRIER(list) MUST(zeCommandListAppendBarrier(list, NO_EVENTS))

static char **arguments;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_module_handle_t module;
static ze_command_queue_handle_t queue;
static ze_command_queue_desc_t queue_desc =
    {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
static ze_device_mem_alloc_desc_t device_desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static ze_host_mem_alloc_desc_t host_desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

static void open_device(void) {
    ze_driver_handle_t driver;
    ze_command_queue_group_properties_t groups[8] = {[0 ... 7] = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES}};
    MUST(zeInit(0));
    MUST(zeDriverGet(&(uint32_t){1}, &driver));
    MUST(zeDeviceGet(driver, &(uint32_t){1}, &device));
    MUST(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    MUST(zeDeviceGetCommandQueueGroupProperties(device, &(uint32_t){8}, groups));
    while (!(groups[queue_desc.ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)) queue_desc.ordinal++;
    MUST(zeCommandQueueCreate(context, device, &queue_desc, &queue));
}

static ze_module_handle_t load(const char *path, const ze_module_constants_t *constants, const void *next) {
    ze_module_format_t format = strstr(path, ".spv") ? ZE_MODULE_FORMAT_IL_SPIRV : ZE_MODULE_FORMAT_NATIVE;
    ze_module_desc_t desc =
        {ZE_STRUCTURE_TYPE_MODULE_DESC, next, format, 0, NULL, "-ze-take-global-address", constants};
    ze_module_handle_t made;
    desc.pInputModule = (uint8_t *)slurp(path, &desc.inputSize);
    MUST(zeModuleCreate(context, device, &desc, &made, NULL));
    return made;
}

static void start(void) {
    open_device();
    module = load(arguments[0], NULL, NULL);
}

static ze_command_list_handle_t regular_list(void) {
    ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .commandQueueGroupOrdinal = queue_desc.ordinal};
    ze_command_list_handle_t list;
    MUST(zeCommandListCreate(context, device, &desc, &list));
    return list;
}

static ze_command_list_handle_t immediate_list(void) {
    ze_command_list_handle_t list;
    MUST(zeCommandListCreateImmediate(context, device, &queue_desc, &list));
    return list;
}

static ze_event_handle_t new_event(void) {
    ze_event_pool_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    MUST(zeEventPoolCreate(context, &desc, 0, NULL, &pool));
    MUST(zeEventCreate(pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
    return event;
}

static void finish(ze_command_list_handle_t immediate) {
    ze_event_handle_t done = new_event();
    MUST(zeCommandListAppendBarrier(immediate, done, 0, NULL));
    MUST(zeEventHostSynchronize(done, UINT64_MAX));
}

static void execute(ze_command_list_handle_t list) {
    MUST(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    MUST(zeCommandQueueSynchronize(queue, UINT64_MAX));
}

static uint32_t *on_device(size_t size) {
    void *memory;
    MUST(zeMemAllocDevice(context, &device_desc, size, 8, device, &memory));
    return memory;
}

static uint32_t *pair(int is_shared, uint32_t first, uint32_t second) {
    void *memory;
    MUST(is_shared ? zeMemAllocShared(context, &device_desc, &host_desc, 8, 8, device, &memory)
                   : zeMemAllocHost(context, &host_desc, 8, 8, &memory));
    return memcpy(memory, (uint32_t[]){first, second}, 8);
}

static ze_kernel_handle_t new_kernel(const char *name) {
    ze_kernel_handle_t kernel;
    MUST(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name}, &kernel));
    MUST(zeKernelSetGroupSize(kernel, 1, 1, 1));
    return kernel;
}

static ze_kernel_handle_t kernel_on(const char *name, void *data, uint32_t value) {
    ze_kernel_handle_t kernel = new_kernel(name);
    SET(kernel, 0, data);
    SET(kernel, 1, value);
    return kernel;
}

static void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, uint32_t groups) {
    MUST(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){groups, 1, 1}, NO_EVENTS));
    BARRIER(list);
}

static void copy(ze_command_list_handle_t list, void *to, const void *from, size_t size) {
    MUST(zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENTS));
    BARRIER(list);
}

// One list has a copy, two launches with a fill between them, and a copy back. It runs twice, and is then used anew.
static void regular(void) {
    start();
    uint32_t *data = on_device(8), *host = pair(0, 1, 2), more = 100;
    ze_command_list_handle_t list = regular_list();
    ze_kernel_handle_t add = kernel_on("add", data, 10);
    copy(list, data, host, 8);
    launch(list, add, 2);
    MUST(zeCommandListAppendMemoryFill(list, data + 1, &(uint32_t){7}, 4, 4, NO_EVENTS));
    BARRIER(list);
    SET(add, 1, more);
    MUST(zeKernelSetGlobalOffsetExp(add, 1, 0, 0));
    // Intel's older driver has none for this device.
    if (zeCommandListAppendLaunchCooperativeKernel(list, add, &(ze_group_count_t){1, 1, 1}, NO_EVENTS))
        launch(list, add, 1);
    BARRIER(list);
    copy(list, host, data, 8);
    MUST(zeCommandListClose(list));
    execute(list), execute(list);
    MUST(zeCommandListReset(list));
    launch(list, add, 1);
    copy(list, host, data, 8);
    MUST(zeCommandListClose(list));
    execute(list);
    MUST(zeCommandListDestroy(list));
    show(host, 2);
}

// The table of addresses reaches the device in the same list as the launch.
static void chase_in(ze_command_list_handle_t list, void (*run)(ze_command_list_handle_t)) {
    uint32_t *host = pair(0, 1, 2), *shared = pair(1, 3, 4), *table = on_device(16), *targets[] = {host + 1, shared};
    copy(list, table, targets, 16);
    launch(list, kernel_on("chase", table, 10), 2);
    run(list);
    show(host, 2), show(shared, 2);
    MUST(zeMemFree(context, table));
    MUST(zeCommandListDestroy(list));
}

static void close_and_execute(ze_command_list_handle_t list) {
    MUST(zeCommandListClose(list));
    execute(list);
}

static void pointers(void) {
    start();
    chase_in(immediate_list(), finish);
    chase_in(regular_list(), close_and_execute);
    MUST(zeCommandQueueDestroy(queue));
    MUST(zeContextDestroy(context));
}

static void images(void) {
    start();
    ze_image_format_t format = {ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_UINT, ZE_IMAGE_FORMAT_SWIZZLE_R,
                                ZE_IMAGE_FORMAT_SWIZZLE_0, ZE_IMAGE_FORMAT_SWIZZLE_0, ZE_IMAGE_FORMAT_SWIZZLE_1};
    ze_image_desc_t desc =
        {ZE_STRUCTURE_TYPE_IMAGE_DESC, NULL, ZE_IMAGE_FLAG_KERNEL_WRITE, ZE_IMAGE_TYPE_2D, format, 2, 1, 1};
    ze_sampler_desc_t modes = {ZE_STRUCTURE_TYPE_SAMPLER_DESC, NULL, ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER};
    ze_image_handle_t in, out;
    ze_sampler_handle_t sampler;
    uint32_t *pixels = pair(0, 1, 2);
    MUST(zeImageCreate(context, device, &desc, &in));
    MUST(zeImageCreate(context, device, &desc, &out));
    MUST(zeSamplerCreate(context, device, &modes, &sampler));
    ze_kernel_handle_t paint = new_kernel("paint");
    SET(paint, 0, in);
    SET(paint, 1, sampler);
    SET(paint, 2, out);
    ze_command_list_handle_t list = regular_list();
    MUST(zeCommandListAppendImageCopyFromMemory(list, in, pixels, NULL, NO_EVENTS));
    MUST(zeCommandListAppendImageCopyFromMemory(list, out, pixels, NULL, NO_EVENTS));
    BARRIER(list);
    launch(list, paint, 2);
    MUST(zeCommandListAppendImageCopyToMemory(list, pixels, out, NULL, NO_EVENTS));
    close_and_execute(list);
    show(pixels, 2);
}

// The host lets the first launch start only after it has appended the second.
static void events(void) {
    start();
    ze_command_list_handle_t first = immediate_list(), second = immediate_list();
    ze_event_handle_t gate = new_event(), done = new_event();
    uint32_t *data = on_device(8), *host = pair(0, 1, 2);
    ze_kernel_handle_t add = kernel_on("add", data, 10);
    copy(first, data, host, 8);
    MUST(zeCommandListAppendLaunchKernel(first, add, &(ze_group_count_t){1, 1, 1}, done, 1, &gate));
    MUST(zeCommandListAppendLaunchKernel(second, add, &(ze_group_count_t){1, 1, 1}, NULL, 1, &done));
    MUST(zeEventHostSignal(gate));
    launch(second, add, 2);
    copy(second, host, data, 8);
    finish(second);
    show(host, 2);
}

static void add_once(void) {
    ze_command_list_handle_t list = immediate_list();
    uint32_t *data = on_device(8);
    copy(list, data, pair(0, 1, 2), 8);
    launch(list, kernel_on("add", data, 10), 1);
    finish(list);
}

static void plain(void) { start(), add_once(); }

// Its two bytes are followed by others that are no part of it.
static const uint16_t constant[] = {300, 1, 1, 1};
static const ze_module_constants_t constants = {1, (uint32_t[]){7}, (const void *[]){constant}};

static void linked_later(void) {
    open_device();
    ze_module_handle_t modules[] = {load(arguments[1], NULL, NULL), module = load(arguments[0], &constants, NULL)};
    MUST(zeModuleDynamicLink(2, modules, NULL));
    add_once();
}

static void linked_at_once(void) {
    open_device();
    size_t sizes[2];
    const uint8_t *codes[] = {(uint8_t *)slurp(arguments[0], &sizes[0]), (uint8_t *)slurp(arguments[1], &sizes[1])};
    const ze_module_constants_t *each[] = {&constants, NULL};
    ze_module_program_exp_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, NULL, 2, sizes, codes, NULL, each};
    module = load(arguments[0], NULL, &desc);
    add_once();
}

// As a cache does, it makes the module again from the driver's binary of it.
static void cached(void) {
    open_device();
    ze_module_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, ZE_MODULE_FORMAT_NATIVE};
    ze_module_handle_t first = load(arguments[0], &constants, NULL);
    MUST(zeModuleGetNativeBinary(first, &desc.inputSize, NULL));
    MUST(zeModuleGetNativeBinary(first, &desc.inputSize, (uint8_t *)(desc.pInputModule = malloc(desc.inputSize))));
    MUST(zeModuleCreate(context, device, &desc, &module, NULL));
    add_once();
}

static void exposed(void) {
    start();
    void *address;
    MUST(zeModuleGetGlobalPointer(module, "table", &(size_t){0}, &address));
    ze_command_list_handle_t list = immediate_list();
    copy(list, address, pair(0, 30, 40), 8);
    launch(list, kernel_on("look_up", pair(0, 1, 2), 1), 1);
    finish(list);
}

// These are newer than the headers that the tests are built with.
static void newer_calls(void) {
    typedef ze_result_t with_arguments(void *, void *, ze_group_count_t, ze_group_count_t, void **,
        void *, void *, uint32_t, void *);
    typedef ze_result_t append_lists(void *, uint32_t, ze_command_list_handle_t *, void *, uint32_t, void *);
    start();
    uint32_t *out = pair(1, 1, 2), *in = pair(0, 3, 4), *none = NULL;
    void *values[] = {&out, &in, &none, &(size_t){8}, &(uint64_t){0}};
    ze_command_list_handle_t list = immediate_list(), inner = regular_list();
    with_arguments *append = dlsym(RTLD_DEFAULT, "zeCommandListAppendLaunchKernelWithArguments");
    MUST(append(list, new_kernel("blend"), (ze_group_count_t){1, 1, 1}, (ze_group_count_t){2, 1,
        1}, values, NULL, NO_EVENTS));
    launch(inner, kernel_on("add", out, 10), 2);
    MUST(zeCommandListAppendLaunchKernelIndirect(inner, kernel_on("add", out, 10), (void *)on_device(12), NO_EVENTS));
    MUST(zeCommandListClose(inner));
    MUST(((append_lists *)dlsym(RTLD_DEFAULT, "zeCommandListImmediateAppendCommandListsExp"))(list,
        1, &inner, NO_EVENTS));
    finish(list);
}

// Launches add and then the kernel that is named, in one list, and prints what the driver says.
static void then(void) {
    start();
    uint32_t *data = on_device(8);
    ze_command_list_handle_t list = regular_list();
    copy(list, data, pair(0, 1, 2), 8);
    launch(list, kernel_on("add", data, 10), 2);
    launch(list, kernel_on(arguments[1], data, 8), 1);
    MUST(zeCommandListClose(list));
    MUST(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    printf("%#x\n", zeCommandQueueSynchronize(queue, UINT64_MAX));
}

int main(int argc, char **argv) {
    arguments = argv + 2;
    SCENE(plain);
    SCENE(regular);
    SCENE(pointers);
    SCENE(images);
    SCENE(events);
    SCENE(linked_later);
    SCENE(linked_at_once);
    SCENE(cached);
    SCENE(exposed);
    SCENE(newer_calls);
    SCENE(then);
    return 2;
}
