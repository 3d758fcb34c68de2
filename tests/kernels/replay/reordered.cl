// Under relaxed math IGC joins the two constants, and their quotient is a denormal with few bits.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global const uint *in, global half *out) {
  size_t g = get_global_id(0);
  out[g] = (half)(in[g] >> 18 | 8192) * 1e-4h / 101.0h;
}
