// The functions of floats that a device may get a little wrong.
#define PUT(x) *out++ = (x)

kernel void subject(global const long *in, global float *out) {
  size_t g = get_global_id(0);
  out += g * 256;
  float a = (short)in[g] * 0x1p-15f, b = (ushort)in[g + 1] * 0x1p-14f + 1, other;
  int sign;
  PUT(acos(a)); PUT(acosh(b)); PUT(acospi(a)); PUT(asin(a)); PUT(asinh(a)); PUT(asinpi(a)); PUT(atan(a));
  PUT(atan2(a, b)); PUT(atanh(a)); PUT(atanpi(a)); PUT(atan2pi(a, b)); PUT(cbrt(a)); PUT(cos(b)); PUT(cosh(b));
  PUT(cospi(b)); PUT(erf(a)); PUT(erfc(a)); PUT(exp(b)); PUT(exp2(b)); PUT(exp10(a)); PUT(expm1(a)); PUT(hypot(a, b));
  PUT(lgamma(b)); PUT(lgamma_r(-b, &sign)); PUT(sign); PUT(log(b)); PUT(log2(b)); PUT(log10(b)); PUT(log1p(b));
  PUT(pow(b, a)); PUT(pown(a, 3)); PUT(powr(b, a)); PUT(rootn(a, 3)); PUT(rsqrt(b)); PUT(sin(b));
  PUT(sincos(b, &other)); PUT(other); PUT(sinh(b)); PUT(sinpi(b)); PUT(sqrt(b)); PUT(tan(a)); PUT(tanh(a));
  PUT(tanpi(a * 0.25f)); PUT(tgamma(b)); PUT(degrees(a)); PUT(radians(b)); PUT(mix(a, b, fabs(a)));
  PUT(smoothstep(-1.0f, b, a)); PUT(a / b); PUT(mad(a, b, a));
  float3 v = (float3)(a, b, a * b);
  PUT(length(v)); PUT(distance(v, v.yzx)); PUT(normalize(v).x); PUT(dot(v, v.zxy)); PUT(cross(v, v.zxy).z);
#define LOOSE(f, ...) PUT(half_##f(__VA_ARGS__)); PUT(native_##f(__VA_ARGS__));
  LOOSE(cos, b) LOOSE(divide, a, b) LOOSE(exp, a) LOOSE(exp2, a) LOOSE(exp10, a) LOOSE(log, b) LOOSE(log2, b)
  LOOSE(log10, b) LOOSE(powr, b, a) LOOSE(recip, b) LOOSE(rsqrt, b) LOOSE(sin, b) LOOSE(sqrt, b) LOOSE(tan, a)
  PUT(fast_length(v)); PUT(fast_normalize(v).y);
}
