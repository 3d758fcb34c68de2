// dpas and 2D blocks, which the interpreter does not run. The first half of the output comes from them, and the second
// from plain code.
#define BUILT_IN __attribute__((overloadable))
BUILT_IN int8 intel_sub_group_i8_u8_matrix_mad_k32(short8 a, uint8 b, int8 c);
BUILT_IN float8 intel_sub_group_bf16_bf16_matrix_mad_k16(short8 a, int8 b, float8 c);
uint4 __builtin_IB_subgroup_block_read_flat_u32_m4k16v1(long base, int width, int height, int pitch, int2 at);
uint8 __builtin_IB_subgroup_block_read_flat_transpose_u32_k8(long base, int width, int height, int pitch, int2 at);
uint8 __builtin_IB_subgroup_block_read_flat_transform_u16_k16(long base, int width, int height, int pitch, int2 at);
void __builtin_IB_subgroup_block_write_flat_u32_m4k16v1(long base, int width, int height, int pitch, int2 at, uint4 rows);

#define ROWS 40
#define BOTH(row, special, plain) (out[(row) * 16 + me] = (special), out[(ROWS + (row)) * 16 + me] = (plain))

// A small integer as a bfloat16.
ushort small(uint bits) { return as_uint((float)(int)(bits % 9) - 4) >> 16; }

__attribute__((intel_reqd_sub_group_size(16)))
kernel void matrices(global const uint *in, global uint *out) {
  int me = get_sub_group_local_id();
  short8 a, narrow_a;
  uint8 b;
  int8 narrow_b;
#pragma unroll
  for (int i = 0; i < 8; i++) {
    a[i] = ((global const short *)in)[i * 16 + me];
    b[i] = in[64 + i * 16 + me];
    narrow_a[i] = small(in[i * 16 + me]);
    narrow_b[i] = small(in[2 * i * 16 + me]) | small(in[(2 * i + 1) * 16 + me]) << 16;
  }
  int8 integers = intel_sub_group_i8_u8_matrix_mad_k32(a, b, (int8)(me));
  float8 floats = intel_sub_group_bf16_bf16_matrix_mad_k16(narrow_a, narrow_b, (float8)(0.5f));
  for (int row = 0; row < 8; row++) {
    int sum = me;
    for (int k = 0; k < 32; k++) sum += ((global const char *)in)[row * 32 + k] * (uchar)(b[k / 4] >> k % 4 * 8);
    BOTH(row, integers[row], sum);
    float total = 0.5f;
    for (int k = 0; k < 16; k++) total += as_float(small(in[row * 16 + k]) << 16) * as_float(small(in[k * 16 + me]) << 16);
    BOTH(8 + row, as_uint(floats[row]), as_uint(total));
  }

  // The input as 16 rows of 64 bytes. This block hangs over the right and the lower edge.
  uint4 rows = __builtin_IB_subgroup_block_read_flat_u32_m4k16v1((long)in, 63, 15, 63, (int2)(2, 13));
  uint8 columns = __builtin_IB_subgroup_block_read_flat_transpose_u32_k8((long)in, 63, 15, 63, (int2)(4, 0));
  uint8 pairs = __builtin_IB_subgroup_block_read_flat_transform_u16_k16((long)in, 63, 15, 63, (int2)(16, 0));
  global const ushort *words = (global const ushort *)in + 16 + me;
  for (int i = 0; i < 8; i++) {
    BOTH(16 + i, columns[i], in[me * 16 + 4 + i]);
    BOTH(24 + i, pairs[i], words[2 * i * 32] | words[(2 * i + 1) * 32] << 16);
  }
  for (int i = 0; i < 4; i++) {
    BOTH(32 + i, rows[i], i < 3 && me < 14 ? in[(13 + i) * 16 + 2 + me] : 0);
    out[(ROWS + 36 + i) * 16 + me] = b[i];
  }
  __builtin_IB_subgroup_block_write_flat_u32_m4k16v1((long)out, 63, ROWS - 1, 63, (int2)(0, 36), b.lo);
}
