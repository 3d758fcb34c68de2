// Every work-item function in three dimensions, by-value structs, and local arguments beside a local variable.
typedef struct { char small; short list[3]; ulong big; } First;
typedef struct { int2 pair; float scale; uchar tail[4]; } Second;
kernel void k(global const uint *in, global uint *out, local uint *unused, First first, local uint *left, short3 trio,
              Second second, local uint *right) {
  local uint own[24];
  size_t g = get_global_linear_id(), l = get_local_linear_id();
  global uint *o = out + 32 * g;
  for (uint d = 0; d < get_work_dim(); d++) {
    o[d] = get_global_id(d) | get_local_id(d) << 8 | get_group_id(d) << 16 | get_num_groups(d) << 24;
    o[4 + d] = get_global_size(d) | get_local_size(d) << 8 | get_enqueued_local_size(d) << 16 | get_global_offset(d);
  }
  own[l] = in[g];
  left[l] = in[g] * 3;
  right[l] = in[g] * 5;
  barrier(CLK_LOCAL_MEM_FENCE);
  o[8] = own[23 - l] + left[(l + 1) % 24] + right[(l + 2) % 24];
  first.list[l % 3] += trio.z;
  o[9] = first.small + first.list[g % 3] * trio.x + (first.big >> 20);
  o[10] = second.pair.y + second.tail[g % 4] + (int)second.scale;
}
