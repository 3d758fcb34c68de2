// A customer's application: it builds customer.cl, and launches the kernels that its arguments name, in order.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

int main(int count, char **kernels) {
    static char source[4096];
    const char *text = source;
    size_t length = fread(source, 1, sizeof source, fopen("customer.cl", "r")), items = 64, group = 16;
    cl_long in[64], out[64];
    for (int at = 0; at < 64; at++) in[at] = at == 37 ? 0 : 777000 + at, out[at] = CL_LONG_MIN;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 3;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &text, &length, NULL);
    if (clBuildProgram(program, 1, &device, "-g", NULL, NULL)) return 3;
    for (int at = 1; at < count; at++) {
        cl_mem buffers[] = {
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, in, NULL),
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof out, out, NULL),
        };
        cl_kernel kernel = clCreateKernel(program, kernels[at], NULL);
        for (int index = 0; index < 2; index++) clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index]);
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL) || clFinish(queue)) return 3;
    }
}
