// Integer built-ins, and idioms that the optimiser turns into intrinsics or odd widths.
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  uint a = in[g], b = in[g + 64], n = b & 31;
  ulong wide = upsample(a, b), other = wide * 0x9e3779b97f4a7c15ul;
  global uint *o = out + 32 * g;
  o[0] = add_sat(a, b) ^ sub_sat((int)a, (int)b) ^ add_sat((short)a, (short)b) ^ sub_sat((uchar)a, (uchar)b);
  o[1] = hadd(a, b) + rhadd((int)a, (int)b) + abs_diff((int)a, (int)b) + abs((char)a);
  o[2] = mul_hi(a, b) ^ mul_hi((int)a, (int)b) ^ mad_sat((short)a, (short)b, (short)n);
  o[3] = clz(a >> n) | ctz(a << n) << 8 | popcount(wide) << 16 | clz((ushort)(a >> n)) << 24;
  o[4] = rotate(a, b) + rotate((ushort)a, (ushort)b) + (uint)rotate(wide, (ulong)b);
  o[5] = n ? a << n | b >> (32 - n) : a;
  o[6] = n ? a >> n | b << (32 - n) : a;
  o[7] = a << 24 | (a & 0xff00) << 8 | (a >> 8 & 0xff00) | a >> 24;
  o[8] = a / 7 + (int)a / -9 + (int)b % 11 + a % (n + 1) + (int)a / (int)(n + 2);
  o[9] = wide / 1000003 + (long)wide % 77 + other / (b | 1);
  o[10] = mul_hi(wide, other) >> 7 ^ mul_hi((long)wide, (long)other) >> 19;
  o[11] = (a + b < a) + 2 * (a - b > a);
  o[12] = (int)(a << 8) >> 8 ^ (a >> 5 & 0x3ff) ^ (ushort)wide;
  o[13] = convert_uchar_sat((int)a >> 22) + convert_short_sat((long)wide >> 47) + convert_uint_sat(wide >> n);
  o[14] = bitselect(a, b, a * 3) + select(a, b, n & 1) + mad24(a & 0xfff, b & 0xfff, n);
  switch ((int)a % 9) {
  case 0: case 4: o[15] = b; break;
  case 1: o[15] = a ^ b;
  case 7: o[15] += 3; break;
  default: o[15] = (long)wide < (long)other;
  }
  uint sum = 0;
  for (uint i = 0; i < n; i++) sum = sum * 3 + i;
  o[16] = sum;
}
