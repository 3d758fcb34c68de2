#define CL_TARGET_OPENCL_VERSION 220
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

enum { DEVICE_UUID = 0x106a, KERNEL_SPILL_MEM_SIZE_INTEL = 0x4109 };

/* Only shared virtual memory has addresses that the host knows. */
static const int uses_svm = {{ 1 if needs_addresses else 0 }};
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

static void create(Allocation *own) {
    size_t size = own->size ? own->size : 1;
    cl_image_format format = { own->image.format[0], own->image.format[1] };
    cl_image_desc description = { CL_MEM_OBJECT_IMAGE2D, own->image.width, own->image.height };
    if (own->image.width) own->handle = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, own->bytes, &error);
    else if (uses_svm) own->handle = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 128);
    else own->handle = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, own->bytes, &error);
    if (own->handle) return;
    blame = CANNOT_TELL;
    stop("the device has no memory for %s\n", own->name);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, const Argument *own) {
    void *handle = own->kind == ARG_BUFFER || own->kind == ARG_IMAGE ? address(own->allocation, own->offset) : NULL;
    if (own->kind == ARG_BUFFER && uses_svm) return clSetKernelArgSVMPointer(kernel, index, handle);
    if (own->kind == ARG_LOCAL || own->kind == ARG_VALUE) return clSetKernelArg(kernel, index, own->size, own->bytes);
    if (own->kind == ARG_SAMPLER)
        handle = clCreateSampler(context, own->sampler.normalized, own->sampler.addressing, own->sampler.filter, NULL);
    return clSetKernelArg(kernel, index, sizeof handle, &handle);
}

static void launch(cl_kernel kernel) {
    void *shared[sizeof allocations / sizeof *allocations];
    size_t count = 0;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error, "clCreateCommandQueue");
    for (Allocation *own = allocations; own->name; own++) create(own);
    exchange_pointers(1);
    for (const Allocation *own = allocations; own->name; own++) {
        if (!uses_svm || own->image.width || !own->size) continue;
        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, own->handle, own->bytes, own->size, 0, NULL, NULL));
        shared[count++] = own->handle;
    }
    if (count) CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, count * sizeof *shared, shared));
    for (cl_uint index = 0; arguments[index].kind != END; index++) CHECK(set_argument(kernel, index, &arguments[index]));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, dimensions, global_offset, global_size, local_size, 0, NULL, NULL));
    CHECK(clFinish(queue));
    for (const Allocation *own = allocations; own->name; own++) {
        const size_t origin[3] = { 0 }, region[] = { own->image.width, own->image.height, 1 };
        if (!own->size) continue;
        if (own->image.width)
            CHECK(clEnqueueReadImage(queue, own->handle, CL_TRUE, origin, region, 0, 0, own->bytes, 0, NULL, NULL));
        else if (uses_svm) CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, own->bytes, own->handle, own->size, 0, NULL, NULL));
        else CHECK(clEnqueueReadBuffer(queue, own->handle, CL_TRUE, 0, own->size, own->bytes, 0, NULL, NULL));
    }
}
