// A Level Zero driver for the real loader to load. It stands in for what Intel's driver cannot show without a GPU:
// data that moves, hangs and lost devices. It compiles nothing: the name of a module's first entry point, or of a
// kernel, picks what happens. It aborts on any use that the specification forbids or leaves to chance.
//
//   TEST_DEVICE  the device's name
//   TEST_UUID    if set, 16 characters that are its UUID
//   TEST_STATE   a folder that stands for the hardware, which outlives a process

#include <fcntl.h>
#include <level_zero/ze_ddi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "test driver: not %s\n", #condition), abort()))
#define OK ZE_RESULT_SUCCESS
#define WAITS ze_event_handle_t done, uint32_t wait_count, ze_event_handle_t *waits

// A device address faults if the host touches it.
#define DEVICE_BIT (1ull << 62)
enum { COPY_GROUP, COMPUTE_GROUP };

struct _ze_module_handle_t { char name[64]; uint32_t table[2]; };
struct _ze_kernel_handle_t { const char *name; ze_module_handle_t module; uint32_t size[3], offset; size_t arg_sizes[8];
                             uint64_t args[8]; };
struct _ze_event_handle_t { int is_set; };
// Its pixels have four bytes.
struct _ze_image_handle_t { size_t size; uint32_t pixels[]; };
struct command { enum { COPY, FILL, BARRIER, LAUNCH } kind; void *to; const void *from; size_t size; char pattern[8];
                 size_t pattern_size; ze_group_count_t groups; struct _ze_kernel_handle_t kernel;
                 ze_event_handle_t done, wait; };
// An immediate list has a queue of its own.
struct _ze_command_list_handle_t { int closed, count; struct command commands[32]; ze_command_queue_handle_t queue; };
struct _ze_command_queue_handle_t { int is_synchronous, next, count; struct command *commands;
                                    ze_command_queue_handle_t older; };

static ze_command_queue_handle_t newest_queue;
// Once the device is lost, every wait says so.
static ze_result_t fate = OK;
static int advance(void);

static int is(const char *name, const char *wanted) { return strcmp(name, wanted) == 0; }
static void *resolve(const void *address) { return (void *)((uintptr_t)address & ~DEVICE_BIT); }
static void hang(void) { for (;;) pause(); }

static const char *state(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("TEST_STATE"), name);
    return path;
}

static ze_result_t one_handle(uint32_t *count, void **handles) {
    static int object;
    if (handles) *handles = &object;
    *count = 1;
    return OK;
}

static ze_result_t init(ze_init_flags_t flags) { return OK; }
static ze_result_t get_drivers(uint32_t *count, ze_driver_handle_t *out) { return one_handle(count, (void **)out); }
static ze_result_t get_devices(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *out) {
    return one_handle(count, (void **)out);
}

static ze_result_t driver_properties(ze_driver_handle_t driver, ze_driver_properties_t *out) {
    out->driverVersion = 0x01020003;
    return OK;
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *out) {
    REQUIRE(out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    out->type = ZE_DEVICE_TYPE_GPU;
    strcpy(out->name, getenv("TEST_DEVICE"));
    if (getenv("TEST_UUID")) memcpy(out->uuid.id, getenv("TEST_UUID"), sizeof out->uuid.id);
    return OK;
}

static ze_result_t module_properties(ze_device_handle_t device, ze_device_module_properties_t *out) {
    out->spirvVersionSupported = getenv("TEST_NO_SPIRV") ? 0 : ZE_MAKE_VERSION(1, 2);
    return OK;
}

static ze_result_t queue_groups(ze_device_handle_t device, uint32_t *count, ze_command_queue_group_properties_t *out) {
    *count = 2;
    if (out) {
        out[COPY_GROUP].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        out[COMPUTE_GROUP].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | out[COPY_GROUP].flags;
    }
    return OK;
}

static ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t *desc, ze_context_handle_t *out) {
    *out = malloc(1);
    return OK;
}

int test_driver_recurse(volatile int depth) { return depth < 0 ? 0 : test_driver_recurse(depth + 1) + depth; }

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc,
                                 ze_module_handle_t *out, ze_module_build_log_handle_t *log) {
    const uint32_t *words = (const uint32_t *)desc->pInputModule, *end = words + desc->inputSize / 4;
    const uint32_t op_entry_point = 15;
    for (words += 5; words < end && (*words & 0xffff) != op_entry_point;) words += *words >> 16;
    *out = calloc(1, sizeof **out);
    if (words >= end) return OK;
    strncpy((*out)->name, (const char *)(words + 3), sizeof (*out)->name - 1);
    if (is((*out)->name, "stall")) hang();
    if (is((*out)->name, "recurse")) test_driver_recurse(0);
    return OK;
}

static ze_result_t kernel_names(ze_module_handle_t module, uint32_t *count, const char **names) {
    *count = 1;
    if (names) *names = module->name;
    return OK;
}

static ze_result_t find_variable(ze_module_handle_t module, const char *name, size_t *size, void **out) {
    if (!is(name, "table")) return ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
    *size = sizeof module->table, *out = (void *)((uintptr_t)module->table | DEVICE_BIT);
    return OK;
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *desc, ze_kernel_handle_t *out) {
    if (is(desc->pKernelName, "phantom")) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    *out = calloc(1, sizeof **out);
    (*out)->name = strdup(desc->pKernelName), (*out)->module = module;
    return OK;
}

static ze_result_t kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t *out) { return OK; }
static ze_result_t set_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) { return OK; }

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    if (x * y * z > 256) return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    memcpy(kernel->size, (uint32_t[]){x, y, z}, sizeof kernel->size);
    return OK;
}

static ze_result_t set_offset(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    kernel->offset = x;
    return OK;
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size, const void *value) {
    REQUIRE(index < 8 && (!value || size <= 8));
    kernel->arg_sizes[index] = size;
    if (value) memcpy(&kernel->args[index], value, size);
    return OK;
}

static ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc, size_t size,
                                 size_t alignment, void **out) {
    if (size == 0) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    *out = memset(malloc(size), 0xa5, size);
    return OK;
}

static ze_result_t allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc, size_t size,
                                   size_t alignment, ze_device_handle_t device, void **out) {
    ze_result_t result = allocate_host(context, NULL, size, alignment, out);
    *out = (void *)((uintptr_t)*out | DEVICE_BIT);
    return result;
}

static ze_result_t allocate_shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *device_desc,
                                   const ze_host_mem_alloc_desc_t *desc, size_t size, size_t alignment,
                                   ze_device_handle_t device, void **out) {
    return allocate_host(context, desc, size, alignment, out);
}

static ze_result_t free_memory(ze_context_handle_t context, void *memory) {
    free(resolve(memory));
    return OK;
}

static ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t *desc,
                                ze_image_handle_t *out) {
    size_t size = 4 * desc->width * desc->height;
    *out = calloc(1, sizeof **out + size);
    (*out)->size = size;
    return OK;
}

static ze_result_t create_sampler(ze_context_handle_t context, ze_device_handle_t device, const ze_sampler_desc_t *desc,
                                  ze_sampler_handle_t *out) {
    *out = malloc(1);
    return OK;
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *desc, uint32_t count,
                               ze_device_handle_t *devices, ze_event_pool_handle_t *out) {
    REQUIRE(desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    *out = malloc(1);
    return OK;
}

static ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t *desc, ze_event_handle_t *out) {
    *out = calloc(1, sizeof **out);
    return OK;
}

static ze_result_t signal_event(ze_event_handle_t event) { return event->is_set = 1, OK; }
static ze_result_t reset_event(ze_event_handle_t event) { return event->is_set = 0, OK; }

static ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t *desc, ze_command_queue_handle_t *out) {
    REQUIRE(desc->ordinal == COMPUTE_GROUP);
    *out = calloc(1, sizeof **out);
    (*out)->is_synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    (*out)->older = newest_queue;
    newest_queue = *out;
    return OK;
}

static ze_result_t destroy_queue(ze_command_queue_handle_t queue) {
    REQUIRE(queue->next == queue->count);
    return OK;
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_list_desc_t *desc, ze_command_list_handle_t *out) {
    REQUIRE(desc->commandQueueGroupOrdinal == COMPUTE_GROUP);
    *out = calloc(1, sizeof **out);
    return OK;
}

static ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                    const ze_command_queue_desc_t *desc, ze_command_list_handle_t *out) {
    *out = calloc(1, sizeof **out);
    return create_queue(context, device, desc, &(*out)->queue);
}

static ze_result_t reset_list(ze_command_list_handle_t list) { return list->closed = list->count = 0, OK; }
static ze_result_t close_list(ze_command_list_handle_t list) { return list->closed = 1, OK; }

static ze_result_t destroy_list(ze_command_list_handle_t list) {
    if (list->queue) destroy_queue(list->queue);
    free(list);
    return OK;
}

// No other thread could end the wait, so one that cannot end is a deadlock.
static ze_result_t wait_for(const int *value, int wanted, uint64_t timeout) {
    while (fate == OK && *value != wanted && advance()) {}
    int is_deadlock = fate == OK && *value != wanted && timeout == UINT64_MAX;
    REQUIRE(!is_deadlock);
    return fate == OK && *value != wanted ? ZE_RESULT_NOT_READY : fate;
}

static ze_result_t wait_for_event(ze_event_handle_t event, uint64_t timeout) {
    return wait_for(&event->is_set, 1, timeout);
}
static ze_result_t synchronize(ze_command_queue_handle_t queue, uint64_t timeout) {
    return wait_for(&queue->next, queue->count, timeout);
}

static ze_result_t submit(ze_command_queue_handle_t queue, const struct command *commands, int count) {
    queue->commands = realloc(queue->commands, (queue->count + count + 1) * sizeof *commands);
    memcpy(queue->commands + queue->count, commands, count * sizeof *commands);
    queue->count += count;
    return queue->is_synchronous ? synchronize(queue, UINT64_MAX) : OK;
}

static ze_result_t append(ze_command_list_handle_t list, struct command command, WAITS) {
    REQUIRE(!list->closed && list->count < 32 && wait_count <= 1);
    command.done = done, command.wait = wait_count ? *waits : NULL;
    if (list->queue) return submit(list->queue, &command, 1);
    struct command *last = list->count ? &list->commands[list->count - 1] : &command;
    int ordered = last->kind == command.kind || last->kind == BARRIER || command.kind == BARRIER;
    REQUIRE(ordered);
    list->commands[list->count++] = command;
    return OK;
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *to, const void *from, size_t size, WAITS) {
    return append(list, (struct command){COPY, to, from, size}, done, wait_count, waits);
}
static ze_result_t append_image_write(ze_command_list_handle_t list, ze_image_handle_t image, const void *from,
                                      const ze_image_region_t *region, WAITS) {
    return append_copy(list, image->pixels, from, image->size, done, wait_count, waits);
}
static ze_result_t append_image_read(ze_command_list_handle_t list, void *to, ze_image_handle_t image,
                                     const ze_image_region_t *region, WAITS) {
    return append_copy(list, to, image->pixels, image->size, done, wait_count, waits);
}
static ze_result_t append_fill(ze_command_list_handle_t list, void *to, const void *pattern, size_t pattern_size,
                               size_t size, WAITS) {
    struct command fill = {FILL, to, .size = size, .pattern_size = pattern_size};
    REQUIRE(pattern_size <= sizeof fill.pattern);
    memcpy(fill.pattern, pattern, pattern_size);
    return append(list, fill, done, wait_count, waits);
}
static ze_result_t append_barrier(ze_command_list_handle_t list, WAITS) {
    return append(list, (struct command){BARRIER}, done, wait_count, waits);
}
static ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                 const ze_group_count_t *groups, WAITS) {
    return append(list, (struct command){LAUNCH, .groups = *groups, .kernel = *kernel}, done, wait_count, waits);
}

static ze_result_t execute(ze_command_queue_handle_t queue, uint32_t count, ze_command_list_handle_t *lists,
                           ze_fence_handle_t fence) {
    for (uint32_t index = 0; index < count; index++) {
        REQUIRE(lists[index]->closed);
        submit(queue, lists[index]->commands, lists[index]->count);
    }
    return OK;
}

// These two are as in tests/programs/recorded/kernels.cl, for one row and with a border of zeros.
static ze_result_t chase(const struct _ze_kernel_handle_t *kernel, uint32_t items) {
    void **table = resolve((void *)kernel->args[0]);
    for (uint32_t item = 0; item < items; item++) *(uint32_t *)resolve(table[item]) += kernel->args[1];
    return OK;
}

static ze_result_t paint(const struct _ze_kernel_handle_t *kernel, uint32_t items) {
    ze_image_handle_t in = (void *)kernel->args[0], out = (void *)kernel->args[2];
    for (uint32_t item = 0; item < items; item++)
        out->pixels[item] = item + 1 < in->size / 4 ? in->pixels[item + 1] : 0;
    return OK;
}

// Every other kernel takes (global uint *data, uint value), and some take local memory next.
static ze_result_t launch(const struct _ze_kernel_handle_t *kernel, ze_group_count_t groups) {
    if (is(kernel->name, "chase")) return chase(kernel, groups.groupCountX * kernel->size[0]);
    if (is(kernel->name, "paint")) return paint(kernel, groups.groupCountX * kernel->size[0]);
    if (is(kernel->name, "look_up")) return *(uint32_t *)kernel->args[0] = kernel->module->table[kernel->args[1]], OK;
    REQUIRE(kernel->args[0] & DEVICE_BIT);
    uint32_t *data = resolve((void *)kernel->args[0]), value = kernel->args[1];
    const uint32_t *size = kernel->size;
    if (is(kernel->name, "wreck")) close(creat(state("wrecked"), 0600));
    if (access(state("wrecked"), F_OK) == 0 || is(kernel->name, "lose")) return ZE_RESULT_ERROR_DEVICE_LOST;
    if (is(kernel->name, "mute")) close(creat(state("muted"), 0600)), raise(SIGKILL);
    if (access(state("muted"), F_OK) == 0) return OK;
    if (is(kernel->name, "hang")) close(creat(state("hanging"), 0600)), hang();
    // Intel's driver says this under the out-of-tree i915.
    if (is(kernel->name, "stray")) fputs("Segmentation fault from GPU at 0xff00000000, ctx_id: 1 (CCS), aborting.\n", stderr);
    if (is(kernel->name, "stray") || is(kernel->name, "abort")) abort();
    if (is(kernel->name, "probe")) {
        *data = value;
        return OK;
    }
    if (is(kernel->name, "linger")) {
        int alone = open(state("busy"), O_CREAT | O_EXCL, 0600) >= 0;
        REQUIRE(alone);
        usleep(300000);
        unlink(state("busy"));
    }
    printf("%ux%ux%u groups of %ux%ux%u, %zu bytes of local memory\n", groups.groupCountX, groups.groupCountY,
           groups.groupCountZ, size[0], size[1], size[2], kernel->arg_sizes[2]);
    uint32_t items = groups.groupCountX * groups.groupCountY * groups.groupCountZ * size[0] * size[1] * size[2];
    for (uint32_t item = 0; item < items; item++) data[kernel->offset + item] += value;
    return OK;
}

static void run(const struct command *command) {
    char *to = resolve(command->to);
    if (command->kind == COPY) memcpy(to, resolve(command->from), command->size);
    for (size_t at = 0; command->kind == FILL && at < command->size; at++)
        to[at] = command->pattern[at % command->pattern_size];
    if (command->kind == LAUNCH) fate = launch(&command->kernel, command->groups);
    if (command->done) signal_event(command->done);
}

// Runs one command, if any can. Nothing runs until the host waits, and the newest queue goes first, so a read that does
// not wait for the others gets stale bytes.
static int advance(void) {
    for (ze_command_queue_handle_t queue = newest_queue; queue; queue = queue->older) {
        if (queue->next == queue->count) continue;
        ze_event_handle_t wait = queue->commands[queue->next].wait;
        if (!wait || wait->is_set) return run(&queue->commands[queue->next++]), 1;
    }
    return 0;
}

// For whatever needs no more than a yes.
static ze_result_t agree() { return OK; }

#define TABLE(Name, name, ...) \
    ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t *table) { \
        __VA_ARGS__; \
        return OK; \
    }

TABLE(Global, global, table->pfnInit = init)
TABLE(Driver, driver, table->pfnGet = get_drivers, table->pfnGetProperties = driver_properties)
TABLE(Device, device, table->pfnGet = get_devices, table->pfnGetProperties = device_properties,
      table->pfnGetModuleProperties = module_properties, table->pfnGetCommandQueueGroupProperties = queue_groups)
TABLE(Context, context, table->pfnCreate = create_context, table->pfnDestroy = agree)
TABLE(Module, module, table->pfnCreate = create_module, table->pfnGetKernelNames = kernel_names,
      table->pfnDynamicLink = agree, table->pfnGetGlobalPointer = find_variable)
TABLE(Kernel, kernel, table->pfnCreate = create_kernel, table->pfnGetProperties = kernel_properties,
      table->pfnSetGroupSize = set_group_size, table->pfnSetArgumentValue = set_argument,
      table->pfnSetIndirectAccess = set_access)
TABLE(KernelExp, kernel_exp, table->pfnSetGlobalOffsetExp = set_offset)
TABLE(Mem, mem, table->pfnAllocHost = allocate_host, table->pfnAllocDevice = allocate_device,
      table->pfnAllocShared = allocate_shared, table->pfnFree = free_memory)
TABLE(Image, image, table->pfnCreate = create_image)
TABLE(Sampler, sampler, table->pfnCreate = create_sampler)
TABLE(EventPool, event_pool, table->pfnCreate = create_pool, table->pfnDestroy = agree)
TABLE(Event, event, table->pfnCreate = create_event, table->pfnDestroy = agree, table->pfnHostSignal = signal_event,
      table->pfnHostReset = reset_event, table->pfnHostSynchronize = wait_for_event)
TABLE(CommandList, command_list, table->pfnCreate = create_list, table->pfnCreateImmediate = create_immediate,
      table->pfnClose = close_list, table->pfnReset = reset_list, table->pfnDestroy = destroy_list,
      table->pfnAppendMemoryCopy = append_copy, table->pfnAppendMemoryFill = append_fill,
      table->pfnAppendImageCopyFromMemory = append_image_write, table->pfnAppendImageCopyToMemory = append_image_read,
      table->pfnAppendBarrier = append_barrier, table->pfnAppendLaunchKernel = append_launch,
      table->pfnAppendLaunchCooperativeKernel = append_launch)
TABLE(CommandQueue, command_queue, table->pfnCreate = create_queue, table->pfnDestroy = destroy_queue,
      table->pfnExecuteCommandLists = execute, table->pfnSynchronize = synchronize)
