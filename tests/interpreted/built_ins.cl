// The built-in functions that the other kernels here lack: ids, conversions, relations, vector accesses and atomics.
#define PUT(x) *next++ = (int)(x)
#define PUT4(x) vstore4(x, 0, next), next += 4

kernel void subject(global const int *in, global int *out) {
  size_t g = get_global_id(0);
  global int *next = out + g * 512;
  int a = in[g], b = in[g + 32];
  int4 v = vload4(g, in);
  float4 f = convert_float4_rtz(v) * 0x1p-22f;
  for (uint axis = 0; axis < 3; axis++) {
    PUT(get_global_size(axis)), PUT(get_global_id(axis)), PUT(get_global_offset(axis)), PUT(get_num_groups(axis));
    PUT(get_local_size(axis)), PUT(get_enqueued_local_size(axis)), PUT(get_local_id(axis)), PUT(get_group_id(axis));
  }
  PUT(get_work_dim()), PUT(get_global_linear_id()), PUT(get_local_linear_id());

  PUT(convert_char_sat(a)), PUT(convert_uchar_sat(a)), PUT(convert_short_sat((uint)a)), PUT(convert_ushort_sat((uint)a));
  PUT4(convert_int4(convert_char4(v))), PUT4(convert_int4(convert_uchar4(v))), PUT4(convert_int4_rtp(f));
  PUT4(convert_int4(convert_uchar4_sat_rte(f))), PUT4(as_int4(convert_float4_rtn(as_uint4(v))));
  PUT(isless(f.x, f.y)), PUT(signbit(f.z)), PUT(isnan(f.w)), PUT(any(v)), PUT(all(v));
  PUT4(isgreaterequal(f, f.yzwx)), PUT4(isnotequal(f, f.xxxx)), PUT4(isfinite(f)), PUT4(signbit(f));
  PUT4(min(v, b)), PUT4(as_int4(max(as_uint4(v), (uint)b))), PUT4(as_int4(clamp(f, -9.0f, 99.0f)));
  vstore_half4_rtz(f, 0, (global half *)next), vstore_half(f.x, 4, (global half *)next);
  PUT4(as_int4(vload_half4(0, (global half *)next)));

  global int *word = next++;
  *word = b;
  PUT(atomic_add(word, a)), PUT(atomic_sub(word, 3)), PUT(atomic_min(word, a)), PUT(atomic_max((global uint *)word, b));
  PUT(atomic_inc(word)), PUT(atomic_dec(word)), PUT(atomic_xor(word, a)), PUT(atomic_xchg(word, 5));
  PUT(atomic_cmpxchg(word, 5, 6)), PUT(atomic_cmpxchg(word, 5, 7));
  global atomic_int *atom = (global atomic_int *)word;
  int expected = 1;
  PUT(atomic_compare_exchange_strong(atom, &expected, 8)), PUT(expected);
  PUT(atomic_compare_exchange_weak_explicit(atom, &expected, 9, memory_order_acq_rel, memory_order_relaxed));
  PUT(atomic_fetch_max_explicit(atom, a, memory_order_relaxed, memory_scope_device)), PUT(atomic_load(atom));
  atomic_store(atom, 4);

  local int shared[16], copied[16];
  shared[get_local_id(0)] = a;
  mem_fence(CLK_LOCAL_MEM_FENCE);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  PUT(shared[15 - get_local_id(0)]), PUT(to_local((int *)shared) != 0), PUT(to_global((int *)shared) != 0);
  event_t event = async_work_group_copy(copied, in, 16, 0);
  wait_group_events(1, &event);
  PUT(copied[g % 16]);
}
