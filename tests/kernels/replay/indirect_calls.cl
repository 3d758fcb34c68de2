// Calls through pointers that differ between lanes, and recursion. The interpreter runs neither.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
__attribute__((noinline)) uint twice(uint x) { return 2 * x; }
__attribute__((noinline)) uint fibonacci(uint n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

kernel void k(global const uint *in, global uint *out) {
  uint me = get_global_id(0);
  uint (*volatile chosen)(uint) = me & 1 ? twice : fibonacci;
  out[me] = chosen(me % 8);
}
