// Lanes picked at run time, casts between shapes, comparisons and vector memory access.
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  uint4 v = vload4(g % 32, in + 1);
  uchar16 bytes = as_uchar16(v);
  global uint *o = out + 32 * g;
  vstore4(as_uint4(shuffle(bytes, bytes.sfedcba9876543210)), 0, o);
  vstore3(v.zyx * v.xxw, 1, o + 1);
  uint4 changed = v;
  changed[v.y & 3] = v[v.x & 3] + 1;
  vstore4(changed, 2, o);
  short8 halves = as_short8(v);
  vstore4(as_uint4(select(halves, halves.s76543210 >> (short8)3, halves < halves.s12345670)), 3, o);
  o[16] = any(as_int4(v) > 1 << 30) + 2 * all(as_int4(v) < 1 << 30);
  ulong2 longs = as_ulong2(v);
  vstore2(as_uint2(longs.x / (longs.y >> 40 | 1)), 9, o);
  o[20] = as_uint(convert_uchar4_sat(halves.even) + convert_uchar4(v >> 3));
}
