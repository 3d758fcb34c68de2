// An OpenCL layer that goes over Intel's real driver and hangs the GPU for a kernel named `prints`. As the driver does
// for a kernel with printf, it reports that from the enqueue itself, and from every wait on the queue afterwards.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static const struct _cl_icd_dispatch *below;
static struct _cl_icd_dispatch own;
static cl_command_queue hung;

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                      const size_t *global, const size_t *local, cl_uint count, const cl_event *waits, cl_event *done) {
    char name[64] = "";
    below->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (strcmp(name, "prints") == 0) return hung = queue, CL_OUT_OF_RESOURCES;
    return below->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, done);
}

static cl_int finish(cl_command_queue queue) { return queue == hung ? CL_OUT_OF_RESOURCES : below->clFinish(queue); }

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_out) *size_out = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *count_out,
                   const struct _cl_icd_dispatch **out) {
    below = target;
    own.clEnqueueNDRangeKernel = enqueue, own.clFinish = finish;
    *count_out = sizeof own / sizeof(void *), *out = &own;
    return CL_SUCCESS;
}
