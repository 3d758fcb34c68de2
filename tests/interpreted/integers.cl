// Every integer function of OpenCL.std, in each width and signedness.
#define FUNCTIONS(T) { \
  T a = in[g], b = in[g + 1] >> (g & 31), c = in[g + 2]; \
  PUT(abs(a)); PUT(abs_diff(a, b)); PUT(add_sat(a, b)); PUT(sub_sat(a, b)); PUT(hadd(a, b)); PUT(rhadd(a, b)); \
  PUT(clamp(a, min(b, c), max(b, c))); PUT(clz(b)); PUT(ctz(a)); PUT(mad_hi(a, b, c)); PUT(mad_sat(a, b, c)); \
  PUT(mul_hi(a, b)); PUT(rotate(a, b)); PUT(popcount(a)); PUT(bitselect(a, b, c)); PUT(select(a, b, (T)(c & 1))); \
  PUT(convert_char_sat(b)); PUT(convert_ushort_sat(b)); PUT(convert_long_sat(a)); PUT(convert_uint_sat(a)); }
#define PUT(x) *out++ = (x)

kernel void subject(global const ulong *in, global ulong *out) {
  size_t g = get_global_id(0);
  out += g * 256;
  FUNCTIONS(char) FUNCTIONS(uchar) FUNCTIONS(short) FUNCTIONS(ushort)
  FUNCTIONS(int) FUNCTIONS(uint) FUNCTIONS(long) FUNCTIONS(ulong)
  int4 v = vload4(g, (global const int *)in), w = vload4(g + 1, (global const int *)in);
  PUT(mul24(v.x >> 8, v.y >> 20)); PUT(mad24((uint)v.x >> 8, (uint)v.y >> 24, (uint)v.z));
  PUT(upsample(v.x, (uint)v.y)); PUT(upsample((uchar)v.x, (uchar)v.y));
  PUT(any(v)); PUT(all(v));
  vstore4(select(v, w, v ^ w), 0, (global int *)out);
  vstore4(shuffle(v, as_uint4(w)), 1, (global int *)out);
  vstore4(shuffle2(v, w, as_uint4(w >> 3)), 2, (global int *)out);
  vstore3(v.zyx + vload3(g, (global const int *)in), 4, (global int *)out);
}
