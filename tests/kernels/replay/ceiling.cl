// IGC 2.40.14 gives +0 where this has to be -0.
kernel void k(global const uint *in, global double *out) {
  size_t g = get_global_id(0);
  out[g] = ceil(((in[g] & 3) + 1) * -0.125);
}
