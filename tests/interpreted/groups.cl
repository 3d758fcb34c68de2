// Work-group and sub-group operations, and asynchronous copies.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define PUT(x) *out++ = (x)
#define FOLD(scope, op, x) PUT(scope##_reduce_##op(x)); PUT(scope##_scan_inclusive_##op(x)); PUT(scope##_scan_exclusive_##op(x));
#define FOLDS(scope) \
  FOLD(scope, add, v) FOLD(scope, min, v) FOLD(scope, max, v) FOLD(scope, min, (uint)v) FOLD(scope, max, (ulong)in[g]) \
  FOLD(scope, add, (float)(v >> 24)) PUT(scope##_reduce_max((float)(v >> 24))); \
  PUT(!!scope##_all(v > -2000000000)); PUT(!!scope##_any(v > 2000000000)); PUT(scope##_broadcast(v, 3));

#define INTEL(result, name, ...) result __attribute__((overloadable, convergent)) intel_sub_group_##name(__VA_ARGS__);
INTEL(int, shuffle, int, uint) INTEL(int, shuffle_xor, int, uint) INTEL(uint2, block_read2, global const uint *)
INTEL(int, shuffle_down, int, int, uint) INTEL(int, shuffle_up, int, int, uint)

__attribute__((intel_reqd_sub_group_size(8)))
kernel void subject(global const long *in, global long *out) {
  local long staged[16];
  size_t g = get_global_id(0), l = get_local_id(0);
  out += g * 256;
  int v = in[g];
  FOLDS(work_group) FOLDS(sub_group)
  PUT(get_sub_group_id()); PUT(get_sub_group_local_id()); PUT(get_sub_group_size()); PUT(get_num_sub_groups());
  PUT(get_global_linear_id()); PUT(get_local_linear_id()); PUT(get_work_dim()); PUT(get_num_groups(0));
  uint lane = get_sub_group_local_id();
  PUT(intel_sub_group_shuffle(v, 7 - lane)); PUT(intel_sub_group_shuffle_xor(v, 5));
  PUT(intel_sub_group_shuffle_down(v, ~v, 3)); PUT(intel_sub_group_shuffle_up(~v, v, 3));
  PUT(intel_sub_group_block_read2((global const uint *)in).y);
  PUT(sub_group_ballot(v & 1).x); PUT(sub_group_ballot_inclusive_scan(sub_group_ballot(v & 2)));
  PUT(sub_group_shuffle(v, lane ^ 6)); PUT(sub_group_non_uniform_reduce_xor(v)); PUT(sub_group_broadcast_first(v));
  event_t event = async_work_group_strided_copy(staged, in + get_group_id(0), 16, 2, 0);
  wait_group_events(1, &event);
  PUT(staged[15 - l]);
  barrier(CLK_LOCAL_MEM_FENCE);
  staged[l] = v;
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  PUT(staged[l ^ 7]);
}
