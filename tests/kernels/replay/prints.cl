// printf with each kind of argument, in a loop and in a subroutine, beside a table that shares the constant space.
constant uint table[4] = {3, 5, 7, 11};
__attribute__((noinline)) static uint traced(uint x) { return printf("%s %u\n", x & 1 ? "odd" : "even", x) + x / 2; }
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  uint x = in[g];
  if (x == 1) printf("one\n");
  for (uint i = 0; i < x % 3; i++) printf("%c %hd %ld %p\n", (char)x, (short)i, (long)g, out);
  out[g] = printf("%v4hlu %v2hlf\n", (uint4)(x, 1, 2, 3), (float2)(x, 0.5f)) + traced(x) + table[x % 4];
}
