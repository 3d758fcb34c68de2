// IGC 2.40.14 gets each store wrong: the first in emission, and the second in its optimiser, which comes earlier.
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  ushort x = in[g];
  out[g] = rotate(in[g], -in[g + 64]);
  out[g + 64] = mad_hi(x, x, (ushort)32768);
}
