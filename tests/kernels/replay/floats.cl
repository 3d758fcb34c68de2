// Floating-point operations whose results the specification fixes to the last bit.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  int a = in[g], b = in[g + 64];
  float x = (a >> 12) * 0.125f, y = (b >> 8) * 0.001f;
  global float *f = (global float *)(out + 32 * g);
  global uint *o = out + 32 * g + 16;
  f[0] = x * y - y;
  f[1] = fma(x, y, -x);
  f[2] = floor(y) + ceil(x) + trunc(y) + rint(x) + round(x);
  f[3] = fmin(x, y) - fmax(fabs(x), copysign(y, x));
  f[4] = convert_float_rtz(a);
  f[5] = convert_float_rtp((uint)a);
  f[6] = convert_float_rtn(b);
  f[7] = (half)(a >> 24) * (half)0.5f + (half)(y * 0.01f);
  f[8] = ldexp(x, b & 7) + sign(y) + step(x, y) + fdim(x, y);
  f[9] = (float)upsample(a, (uint)b);
  f[10] = clamp((a & 63) * 0.03125f - 0.25f, 0.0f, 1.0f);
  o[0] = convert_int_rte(x) + convert_int_rtn(y) + convert_int_rtp(y);
  o[1] = convert_int_sat(x * y * 100) ^ convert_uchar_sat(y) ^ convert_uint_sat(x * y * 100);
  o[2] = (x < y) | !(x >= y) << 1 | isnan(as_float(a | 0x7f000000)) << 2 | signbit(y) << 3 | isequal(x, y) << 4;
  vstore_half_rtz(y, 0, (global half *)(o + 3));
  vstore_half_rtp(y, 1, (global half *)(o + 3));
}
