#define CL_TARGET_OPENCL_VERSION 220
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

enum { DEVICE_UUID = 0x106a, KERNEL_SPILL_MEM_SIZE_INTEL = 0x4109 };

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_int error;

/* All zeros if the driver gives none. */
static const uint8_t *uuid_of(cl_device_id id) {
    static uint8_t uuid[16];
    clGetDeviceInfo(id, DEVICE_UUID, sizeof uuid, memset(uuid, 0, sizeof uuid), NULL);
    return uuid;
}

static void open_device(void) {
    cl_platform_id platforms[MOST];
    cl_uint platform_count = 0;
    int best = 0;
    char name[1024];
    CHECK(clGetPlatformIDs(MOST, platforms, &platform_count));
    for (cl_uint platform = 0; platform < platform_count && platform < MOST; platform++) {
        cl_device_id devices[MOST];
        cl_uint count = 0, vendor = 0;
        cl_device_type type = 0;
        clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, MOST, devices, &count);
        for (cl_uint index = 0; index < count && index < MOST; index++) {
            CHECK(clGetDeviceInfo(devices[index], CL_DEVICE_NAME, sizeof name, name, NULL));
            CHECK(clGetDeviceInfo(devices[index], CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL));
            CHECK(clGetDeviceInfo(devices[index], CL_DEVICE_TYPE, sizeof type, &type, NULL));
            int own = score(name, uuid_of(devices[index]), vendor == 0x8086 && (type & CL_DEVICE_TYPE_GPU));
            if (own > best) best = own, device = devices[index];
        }
    }
    if (!best) stop("no device fits \"%s\"\n", device_name);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    printf("device: %s (UUID %s)\n", name, uuid_text(uuid_of(device)));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "clCreateContext");
}

static void print_log(cl_program built) {
    size_t size = 0;
    clGetProgramBuildInfo(built, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    clGetProgramBuildInfo(built, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    puts(log);
}

static void build(void) {
    cl_program units[sizeof modules / sizeof *modules];
    size_t count = 0, size;
    for (; modules[count]; count++) {
        const unsigned char *bytes = read_file(modules[count], &size);
        program = units[count] = clCreateProgramWithIL(context, bytes, size, &error);
        check(error, "clCreateProgramWithIL");
        for (const Constant *constant = constants; constant->size; constant++)
            if (constant->module == count)
                CHECK(clSetProgramSpecializationConstant(program, constant->id, constant->size, &constant->bits));
        if (modules[1]) error = clCompileProgram(program, 1, &device, options, 0, NULL, NULL, NULL, NULL);
        else error = clBuildProgram(program, 1, &device, options, NULL, NULL);
        print_log(program);
        check(error, "the build");
    }
    if (count == 1) return;
    program = clLinkProgram(context, 1, &device, options, count, units, NULL, NULL, &error);
    if (error == CL_INVALID_LINKER_OPTIONS)
        program = clLinkProgram(context, 1, &device, "", count, units, NULL, NULL, &error);
    if (program) print_log(program);
    check(error, "clLinkProgram");
}

static cl_kernel create_kernel(const char *name) {
    cl_ulong spill = 0;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    if (error == CL_INVALID_KERNEL_NAME) stop("the program lacks the kernel %s\n", name);
    check(error, "clCreateKernel");
    clGetKernelWorkGroupInfo(kernel, device, KERNEL_SPILL_MEM_SIZE_INTEL, sizeof spill, &spill, NULL);
    if (spill) printf("spill_size: %llu\n", (unsigned long long)spill);
    return kernel;
}

static void launch(cl_kernel kernel) {
    cl_mem buffers[sizeof arguments / sizeof *arguments];
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error, "clCreateCommandQueue");
    for (cl_uint index = 0; arguments[index].kind != END; index++) {
        const Argument *argument = &arguments[index];
        if (argument->kind == BUFFER) {
            size_t size = argument->size ? argument->size : 1;
            buffers[index] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, argument->bytes, &error);
            check(error, "clCreateBuffer");
            CHECK(clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index]));
        } else {
            CHECK(clSetKernelArg(kernel, index, argument->size, argument->bytes));
        }
    }
    CHECK(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global_size, local_size, 0, NULL, NULL));
    CHECK(clFinish(queue));
    for (cl_uint index = 0; arguments[index].kind != END; index++) {
        const Argument *argument = &arguments[index];
        if (argument->kind == BUFFER && argument->size)
            CHECK(clEnqueueReadBuffer(queue, buffers[index], CL_TRUE, 0, argument->size, argument->bytes, 0, NULL, NULL));
    }
}
