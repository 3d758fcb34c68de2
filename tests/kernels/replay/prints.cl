// printf writes to a buffer that only the driver has.
kernel void k(global const uint *in, global uint *out) {
  if (in[get_global_id(0)] == 1) printf("one\n");
}
