// Sub-group and work-group operations, at a required size.
#define BUILT_IN __attribute__((overloadable, convergent))
BUILT_IN uint intel_sub_group_shuffle(uint, uint);
BUILT_IN uint intel_sub_group_shuffle_xor(uint, uint);
BUILT_IN uint intel_sub_group_shuffle_down(uint, uint, uint);
BUILT_IN uint intel_sub_group_shuffle_up(uint, uint, uint);
BUILT_IN uint2 intel_sub_group_block_read2(const global uint *);

__attribute__((intel_reqd_sub_group_size(16)))
kernel void k(global const uint *in, global uint *out) {
  size_t g = get_global_id(0);
  uint a = in[g], lane = get_sub_group_local_id();
  global uint *o = out + 32 * g;
  o[0] = lane | get_sub_group_id() << 8 | get_sub_group_size() << 16 | get_num_sub_groups() << 24;
  o[1] = sub_group_reduce_add(a) ^ sub_group_reduce_min((int)a) ^ sub_group_reduce_max(a);
  o[2] = sub_group_reduce_min(a) + sub_group_reduce_max((int)a) + (sub_group_reduce_add((ulong)a << 8) >> 16);
  o[3] = sub_group_scan_inclusive_add(a) ^ sub_group_scan_exclusive_max(a) ^ sub_group_scan_exclusive_min((int)a);
  o[4] = sub_group_broadcast(a, 5) + sub_group_any(a % 17 == 0) + 2 * sub_group_all(a % 17 != 1);
  o[5] = intel_sub_group_shuffle(a, (lane * 3 + 1) % 16) + intel_sub_group_shuffle_xor(a, 5) * 3;
  o[6] = intel_sub_group_shuffle_down(a, ~a, 3) + intel_sub_group_shuffle_up(~a, a, 2) * 3;
  uint2 rows = intel_sub_group_block_read2(in + 32 * get_sub_group_id());
  o[7] = rows.x - rows.y;
  o[8] = sub_group_ballot(a & 1).x;
  if (a & 2) o[9] = sub_group_non_uniform_reduce_xor(a) + sub_group_non_uniform_reduce_mul(a | 1);
  o[10] = sub_group_clustered_reduce_add(a, 4) + sub_group_non_uniform_reduce_or(a >> 28 << lane) +
          sub_group_non_uniform_reduce_and(a | a << 1 | a << 2);
  o[11] = work_group_reduce_add(a) ^ work_group_scan_inclusive_max(a) ^ work_group_broadcast(a, 19);
}
