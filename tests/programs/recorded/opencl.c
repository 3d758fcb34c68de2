// opencl SCENE PROGRAM [ARGUMENT...]: PROGRAM is SPIR-V, OpenCL C or a device binary, by its extension.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define SET(kernel, index, value) MUST(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static char **arguments;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

static cl_command_queue new_queue(cl_queue_properties flags) {
    return clCreateCommandQueueWithProperties(context, device,
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, flags, 0}, NULL);
}

static cl_program load(const char *path) {
    size_t size;
    const char *code = slurp(path, &size);
    if (strstr(path, ".spv")) return clCreateProgramWithIL(context, code, size, NULL);
    if (strstr(path, ".cl"))
        return clCreateProgramWithSource(context, 2, (const char *[]){code, code + 9}, (size_t[]){9, 0}, NULL);
    return clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&code, NULL, NULL);
}

static void open_device(void) {
    MUST(clGetPlatformIDs(1, &platform, NULL));
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = new_queue(0);
}

static void start(void) {
    open_device();
    program = load(arguments[0]);
    const char *options = strstr(arguments[0], "variables") ? "-cl-std=CL3.0" : "-w";
    MUST(clBuildProgram(program, 1, &device, options, NULL, NULL));
}

// It holds 1, 2, 3 and so on.
static cl_mem counting(size_t count, cl_mem_flags flags) {
    cl_uint *values = malloc(count * 4);
    for (size_t index = 0; index < count; index++) values[index] = index + 1;
    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * 4, values, NULL);
    free(values);
    return buffer;
}

static cl_kernel kernel_on(const char *name, cl_mem buffer, cl_uint value) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    SET(kernel, 0, buffer);
    SET(kernel, 1, value);
    return kernel;
}

static cl_int launch(cl_command_queue on, cl_kernel kernel, size_t items, cl_event wait, cl_event *done) {
    return clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, &(size_t){1}, wait != NULL, wait ? &wait : NULL, done);
}

static void show_buffer(cl_mem buffer, int count) {
    cl_uint values[8];
    MUST(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * 4, values, 0, NULL, NULL));
    show(values, count);
}

static void plain(void) {
    start();
    cl_mem buffer = counting(2, 0);
    MUST(launch(queue, kernel_on("add", buffer, 10), 2, NULL, NULL));
    show_buffer(buffer, 2);
}

static void buffers(void) {
    start();
    cl_mem whole = counting(1028, 0), hidden = counting(2, CL_MEM_HOST_NO_ACCESS), none = NULL;
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4096, 16}, NULL);
    cl_kernel blend = clCreateKernel(program, "blend", NULL);
    cl_ulong zero = 0;
    SET(blend, 0, whole);
    SET(blend, 1, part);
    SET(blend, 2, none);
    MUST(clSetKernelArg(blend, 3, 8, NULL));
    SET(blend, 4, zero);
    MUST(clEnqueueNDRangeKernel(queue, blend, 1, NULL, &(size_t){2}, &(size_t){2}, 0, NULL, NULL));
    SET(blend, 2, hidden);
    MUST(clEnqueueNDRangeKernel(queue, blend, 1, &(size_t){2}, &(size_t){2}, &(size_t){2}, 0, NULL, NULL));
    cl_kernel add = kernel_on("add", whole, 1), clone = clCloneKernel(add, NULL);
    SET(add, 0, hidden);
    MUST(clEnqueueNDRangeKernel(queue, clone, 1, NULL, &(size_t){4}, NULL, 0, NULL, NULL));
    show_buffer(whole, 4);
}

static void pointers(void) {
    start();
    cl_uint *host = EXTENSION(clHostMemAllocINTEL)(context, NULL, 8, 0, NULL);
    cl_uint *shared = EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, 8, 0, NULL);
    cl_uint *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, 8, 0), *unreached = clSVMAlloc(context,
        CL_MEM_READ_WRITE, 8, 0);
    void *table = EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, 24, 0, NULL);
    cl_uint *targets[] = {host + 1, shared, svm + 1}, value = 10, results[2];
    host[0] = 1, host[1] = 2, shared[0] = 3, shared[1] = 4;
    MUST(clEnqueueSVMMemcpy(queue, CL_FALSE, svm, (cl_uint[]){5, 6}, 8, 0, NULL, NULL));
    MUST(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, table, targets, 24, 0, NULL, NULL));
    cl_kernel chase = clCreateKernel(program, "chase", NULL), add = clCreateKernel(program, "add", NULL);
    SET(chase, 0, table);
    SET(chase, 1, value);
    MUST(clSetKernelExecInfo(chase, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, &svm));
    MUST(launch(queue, chase, 3, NULL, NULL));
    MUST(EXTENSION(clSetKernelArgMemPointerINTEL)(add, 0, shared + 1));
    SET(add, 1, value);
    MUST(launch(queue, add, 1, NULL, NULL));
    MUST(clSetKernelArgSVMPointer(add, 0, svm));
    MUST(launch(queue, add, 1, NULL, NULL));
    MUST(clSetKernelExecInfo(chase, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, &unreached));
    MUST(launch(queue, chase, 1, NULL, NULL));
    MUST(clSetKernelArgSVMPointer(add, 0, results));
    MUST(launch(queue, add, 1, NULL, NULL));
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, results, svm, 8, 0, NULL, NULL));
    show(host, 2), show(shared, 2), show(results, 2);
}

static void images(void) {
    start();
    cl_uint padded[] = {1, 2, 99, 99, 3, 4, 99, 99}, pixels[4];
    cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
    cl_image_desc plain = {CL_MEM_OBJECT_IMAGE2D, 2, 2}, pitched = {CL_MEM_OBJECT_IMAGE2D, 2, 2, .image_row_pitch = 16};
    cl_mem in = clCreateImage(context, CL_MEM_COPY_HOST_PTR | CL_MEM_HOST_NO_ACCESS, &format, &pitched, padded, NULL);
    cl_mem out = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &plain, (cl_uint[4]){0}, NULL);
    cl_sampler_properties modes[] =
        {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP, 0};
    cl_sampler sampler = clCreateSamplerWithProperties(context, modes, NULL);
    cl_kernel paint = clCreateKernel(program, "paint", NULL);
    SET(paint, 0, in);
    SET(paint, 1, sampler);
    SET(paint, 2, out);
    MUST(clEnqueueNDRangeKernel(queue, paint, 2, NULL, (size_t[]){2, 2}, (size_t[]){1, 1}, 0, NULL, NULL));
    MUST(clEnqueueReadImage(queue, out, CL_TRUE, (size_t[3]){0}, (size_t[]){2, 2, 1}, 0, 0, pixels, 0, NULL, NULL));
    show(pixels, 4);
}

static void linked(void) {
    open_device();
    cl_program parts[] = {load(arguments[1]), load(arguments[0])};
    MUST(clSetProgramSpecializationConstant(parts[1], 7, 2, &(cl_ushort){300}));
    for (int part = 0; part < 2; part++) MUST(clCompileProgram(parts[part], 1, &device, "", 0, NULL, NULL, NULL, NULL));
    program = clLinkProgram(context, 1, &device, "", 2, parts, NULL, NULL, NULL);
    for (int part = 0; part < 2; part++) MUST(clReleaseProgram(parts[part]));
    cl_mem buffer = counting(1, 0);
    MUST(launch(queue, kernel_on("add", buffer, 10), 1, NULL, NULL));
    show_buffer(buffer, 1);
}

static void variables(void) {
    start();
    cl_mem buffer = counting(1, 0);
    for (int round = 0; round < 4; round++) {
        MUST(launch(queue, kernel_on(round % 2 ? "look_up" : "add", buffer, 1), 1, NULL, NULL));
        show_buffer(buffer, 1);
    }
}

static void events(void) {
    start();
    cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), other = new_queue(0);
    cl_mem buffer = counting(1, 0);
    cl_event gate = clCreateUserEvent(context, NULL), done[5];
    cl_kernel add = kernel_on("add", buffer, 10);
    MUST(clEnqueueWriteBuffer(other, buffer, CL_FALSE, 0, 4, &(cl_uint){7}, 0, NULL, &done[0]));
    MUST(clReleaseCommandQueue(other));
    MUST(launch(unordered, add, 1, done[0], &done[1]));
    MUST(clEnqueueNDRangeKernel(unordered, add, 1, NULL, &(size_t){1}, NULL, 2, (cl_event[]){done[1], gate}, &done[2]));
    MUST(launch(queue, add, 1, done[2], &done[3]));
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(launch(unordered, add, 1, done[3], &done[4]));
    MUST(clWaitForEvents(1, &done[4]));
    show_buffer(buffer, 1);
}

static void errors(void) {
    start();
    cl_kernel add = kernel_on("add", counting(1, 0), 1), unset = clCreateKernel(program, "add", NULL);
    cl_event event = (cl_event)&event;
    printf("%d ", clEnqueueNDRangeKernel(queue, add, 1, NULL, &(size_t){1 << 20}, &(size_t){1 << 20}, 0, NULL, &event));
    printf("%d ", launch(queue, unset, 1, NULL, NULL));
    printf("%d ", clEnqueueNDRangeKernel(queue, add, 4, NULL, (size_t[]){1, 1, 1, 1}, NULL, 0, NULL, NULL));
    printf("%d ", clEnqueueNDRangeKernel(queue, add, 1, NULL, &(size_t){1}, NULL, 1, NULL, NULL));
    printf("%d %d ", launch(NULL, add, 1, NULL, NULL), launch(queue, NULL, 1, NULL, NULL));
    printf("%d %d\n", clSetKernelArg(add, 9, 4, "abc"), event == (cl_event)&event);
}

static void *work(void *result) {
    cl_command_queue own = new_queue(0);
    cl_mem buffer = counting(1, 0);
    cl_kernel add = kernel_on("add", buffer, 1);
    for (int round = 0; round < 8; round++) {
        MUST(launch(own, add, 1, NULL, NULL));
        MUST(clEnqueueReadBuffer(own, buffer, CL_TRUE, 0, 4, result, 0, NULL, NULL));
    }
    return NULL;
}

// Two processes of four threads. A third is forked while those are launching.
static void crowd(void) {
    pid_t child = fork();
    pthread_t threads[4];
    cl_uint results[4];
    start();
    for (int index = 0; index < 4; index++) MUST(pthread_create(&threads[index], NULL, work, &results[index]));
    if (child && fork() == 0) _exit(0);
    for (int index = 0; index < 4; index++) MUST(pthread_join(threads[index], NULL));
    while (wait(NULL) > 0) {}
    show(results, 4);
}

static void descriptors(void) {
    plain();
    for (int descriptor = 3; descriptor < 64; descriptor++) dup2(1, descriptor);
    plain();
}

static atomic_int is_stopped;

static void *scribble(void *memory) {
    while (!is_stopped) ++*(volatile cl_uint *)memory;
    return NULL;
}

static void *launch_once(void *kernel) {
    MUST(launch(queue, kernel, 1, NULL, NULL));
    MUST(clFinish(queue));
    return NULL;
}

static void host_threads(void) {
    start();
    cl_uint *busy = EXTENSION(clHostMemAllocINTEL)(context, NULL, 64 << 20, 0, NULL), value = 1;
    cl_uint *handed = EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, 4, 0, NULL);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    pthread_t thread;
    busy[0] = busy[1] = handed[0] = 0;
    SET(add, 1, value);
    MUST(EXTENSION(clSetKernelArgMemPointerINTEL)(add, 0, busy));
    MUST(pthread_create(&thread, NULL, scribble, busy + 1));
    while (!((volatile cl_uint *)busy)[1]) {}
    launch_once(add);
    is_stopped = 1;
    MUST(pthread_join(thread, NULL));
    MUST(EXTENSION(clSetKernelArgMemPointerINTEL)(add, 0, handed));
    MUST(pthread_create(&thread, NULL, launch_once, add));
    MUST(pthread_join(thread, NULL));
    show(busy, 1), show(handed, 1);
}

// The kernel ends only once the host has gone on.
static void handshake(void) {
    start();
    volatile cl_uint *flag = EXTENSION(clHostMemAllocINTEL)(context, NULL, 4, 0, NULL);
    cl_kernel hang = clCreateKernel(program, "hang", NULL);
    cl_uint value = 1;
    *flag = 0;
    MUST(EXTENSION(clSetKernelArgMemPointerINTEL)(hang, 0, (void *)flag));
    SET(hang, 1, value);
    MUST(launch(queue, hang, 1, NULL, NULL));
    *flag = value;
    MUST(clFinish(queue));
    show(&value, 1);
}

// Launches add, and then the kernel that is named.
static void then(void) {
    plain();
    launch_once(kernel_on(arguments[1], counting(2, 0), 8));
}

// COUNT launches, each on the start of one buffer of VALUES numbers.
static void repeat(void) {
    start();
    cl_mem buffer = counting(atol(arguments[2]), 0);
    cl_kernel add = kernel_on("add", buffer, 1);
    for (int round = atoi(arguments[1]); round > 0; round--) MUST(launch(queue, add, 1, NULL, NULL));
    show_buffer(buffer, 1);
}

int main(int argc, char **argv) {
    arguments = argv + 2;
    SCENE(plain);
    SCENE(buffers);
    SCENE(pointers);
    SCENE(images);
    SCENE(linked);
    SCENE(variables);
    SCENE(events);
    SCENE(errors);
    SCENE(crowd);
    SCENE(descriptors);
    SCENE(host_threads);
    SCENE(handshake);
    SCENE(then);
    SCENE(repeat);
    return 2;
}
