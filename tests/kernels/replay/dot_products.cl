// Sums of four products of bytes, which IGC turns into dp4a, with each mix of signs.
#define DOT(A, B, at) ({ \
  A a = ((global const A *)in)[g + at]; B b = ((global const B *)in)[g + at + 64]; \
  a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + (int)in[g + 128]; })
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  out[4 * g] = DOT(char4, char4, 0);
  out[4 * g + 1] = DOT(char4, uchar4, 1);
  out[4 * g + 2] = DOT(uchar4, char4, 2);
  out[4 * g + 3] = DOT(uchar4, uchar4, 3);
}
