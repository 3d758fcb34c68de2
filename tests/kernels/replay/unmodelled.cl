// An atomic on a float, which the replay does not model.
float __attribute__((overloadable)) __spirv_AtomicFAddEXT(global float *at, int scope, int semantics, float value);
kernel void k(global const uint *in, global float *out) { __spirv_AtomicFAddEXT(out, 1, 0, in[get_global_id(0)] & 1); }
