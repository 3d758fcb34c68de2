// The functions and conversions of floats whose every bit is fixed.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
#define PUT(x) *out++ = as_long((double)(x))
#define ROUNDED(T, mode) \
  PUT(convert_int_sat_##mode(a)); PUT(convert_uchar_sat_##mode(b)); PUT(convert_##T##_##mode(in[g])); \
  PUT(convert_##T##_##mode((int)in[g])); PUT(convert_float_##mode(a * b)); vstore_half_##mode(a, 0, (global half *)out++);
#define FUNCTIONS(T) { \
  T a = (T)(int)in[g] * (T)0x1p-20f, b = (T)(short)in[g + 1] * (T)0.03125f + (T)0.015625f, c = (T)(char)in[g + 2], part; \
  int n; \
  PUT(ceil(a)); PUT(floor(a)); PUT(trunc(a)); PUT(round(b)); PUT(rint(b)); PUT(fabs(a)); PUT(copysign(a, b)); \
  PUT(fdim(a, b)); PUT(fma(a, b, c)); PUT(fmax(a, b)); PUT(fmin(a, b)); PUT(fmod(a, b)); PUT(remainder(a, b)); \
  PUT(maxmag(a, b)); PUT(minmag(a, b)); PUT(nextafter(a, b)); PUT(ldexp(a, (int)c / 4)); PUT(logb(b)); PUT(ilogb(b)); \
  PUT(fract(a, &part)); PUT(part); PUT(modf(a, &part)); PUT(part); PUT(frexp(a, &n)); PUT(n); \
  PUT(remquo(a, b, &n)); PUT(n % 8); PUT(sign(a)); PUT(step(a, b)); PUT(clamp(a, -fabs(b), fabs(b))); \
  PUT(isnormal(a)); PUT(isfinite(a)); PUT(signbit(a)); PUT(islessgreater(a, b)); PUT(isunordered(a, (T)NAN)); \
  PUT(mad(c, c, c)); ROUNDED(T, rte) ROUNDED(T, rtz) ROUNDED(T, rtp) ROUNDED(T, rtn) }

kernel void subject(global const long *in, global long *out) {
  size_t g = get_global_id(0);
  out += g * 256;
  FUNCTIONS(float) FUNCTIONS(double)
  float4 v = convert_float4(as_char4((int)in[g])) + 0.5f;
  PUT(dot(v, v.wzyx)); PUT(cross(v, v.ywxz).y); PUT(sqrt(fabs((double)v.x))); PUT((double)v.x / v.y);
  vstore_half4(v, 0, (global half *)out);
  PUT(vload_half4(0, (global half *)out).z);
}
