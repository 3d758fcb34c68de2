/* Stands for a user's application: builds each SPIR-V file that it is given on the first OpenCL device.
 * usage: build_modules OPTIONS FILE...      SPEC_7 in the environment sets spec constant 7. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static char il[1 << 20];
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("no OpenCL device\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) return 1;
        cl_program program = clCreateProgramWithIL(context, il, fread(il, 1, sizeof il, file), NULL);
        fclose(file);
        const char *spec = getenv("SPEC_7");
        cl_uint value = spec ? (cl_uint)atoi(spec) : 0;
        if (spec) clSetProgramSpecializationConstant(program, 7, sizeof value, &value);
        printf("%s: %d\n", argv[i], clBuildProgram(program, 1, &device, argv[1], NULL, NULL));
        fflush(stdout);
    }
    return 0;
}
