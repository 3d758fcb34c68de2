// Atomics whose final values do not depend on the order of the work-items.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
kernel void k(global const uint *in, global uint *out) {
  local uint cells[8];
  size_t g = get_global_id(0), l = get_local_id(0);
  uint a = in[g];
  if (l < 8) cells[l] = 1u << 31;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(cells, a);
  atomic_max(cells + 1, a);
  atomic_min(cells + 2, a);
  atomic_max((local int *)cells + 3, (int)a);
  atomic_dec(cells + 4 + (a & 1));
  if (a & 4) atomic_xor(cells + 6, a);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (l < 8) out[32 + get_group_id(0) * 8 + l] = cells[l];
  atomic_sub(out, a);
  atomic_or(out + 1, 1u << a % 29);
  atomic_inc(out + 2 + a % 3);
  atomic_min((global int *)out + 5, (int)a);
  atom_add((global ulong *)out + 4, (ulong)a << 9);
  global uint *own = out + 64 + 4 * g;
  own[1] = atomic_xchg(own, a);
  own[2] = atomic_cmpxchg(own, a & ~1, 77);
  own[3] = atomic_and(own, 0xffff);
}
