// Memory that code generation places: private arrays too large for registers, one that all work-items share, local
// variables, and a generic pointer to each space or to none.
typedef struct { short small; char bytes[3]; long big; } Mixed;
global uint table[4] = {1, 2, 3, 4};
__attribute__((noinline)) static uint read(const uint *p, uint at) { return p ? p[at] : 99; }
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0), l = get_local_id(0);
  local uint shared[32], count;
  uint own[4] = {g, 2, l, 4}, many[100], same[100];
  Mixed mixed[9];
  for (int i = 0; i < 100; i++) many[i] = in[(g + i) & 255], same[i] = in[i];
  for (int i = 0; i < 9; i++) mixed[i] = (Mixed){many[i], {i, g, 3}, (long)many[i] * (int)many[i + 1]};
  shared[l] = in[g];
  if (l == 0) count = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&count, in[g] & 7);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint *p = g % 4 == 0 ? (uint *)shared : g % 4 == 1 ? (uint *)own : g % 4 == 2 ? (uint *)table : 0;
  Mixed one = mixed[in[g] % 9];
  out[4 * g] = read(p, in[g] & 3) + count;
  out[4 * g + 1] = many[in[g] % 100] + same[in[5] % 100] + one.small + one.bytes[g % 3];
  out[4 * g + 2] = one.big / (long)(in[g] | 1);
  out[4 * g + 3] = as_uint(0.0f - (float)(in[g] & 1));
}
