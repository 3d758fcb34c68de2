// Functions whose last bits are the compiler's choice.
kernel void k(global const uint *in, global float *out) {
  size_t g = get_global_id(0);
  float x = (in[g] >> 20) * 0.001f + 0.5f;
  vstore4((float4)(sin(x) + pown(x, 3), exp(x) / 3.0f, log(x) + sqrt(x) + rootn(-x, 3), pow(x, 1.7f) * rsqrt(x)), g, out);
}
