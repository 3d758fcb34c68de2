// What SYCL's `assert` calls. IGC supplies it, and gives the kernel an assert buffer.
void __devicelib_assert_fail(const char *condition, const char *file, int line, const char *function,
                             ulong global_x, ulong global_y, ulong global_z, ulong local_x, ulong local_y, ulong local_z);

global const char text[] = "it holds";

kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  if (in[g] == 7) __devicelib_assert_fail(text, text, 9, text, g, 0, 0, get_local_id(0), 0, 0);
  out[g] = 5;
}
