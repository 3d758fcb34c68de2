// Intel's matrix functions and integer dot products, for one sub-group of 16.
#define IMPORT __attribute__((overloadable))
#define REGION 128, 32, 128
IMPORT void intel_sub_group_2d_block_read_16b_8r16x1c(global void *, int, int, int, int2, private ushort *);
IMPORT void intel_sub_group_2d_block_read_transform_16b_16r16x1c(global void *, int, int, int, int2, private uint *);
IMPORT void intel_sub_group_2d_block_write_32b_8r16x1c(global void *, int, int, int, int2, private uint *);
IMPORT float8 intel_sub_group_bf16_bf16_matrix_mad_k16(short8, int8, float8);
IMPORT int8 intel_sub_group_i8_u8_matrix_mad_k32(short8, uint8, int8);
IMPORT int dot(uchar4, char4);
IMPORT int dot_4x8packed_ss_int(uint, uint);
IMPORT int dot_acc_sat(char4, char4, int);

__attribute__((intel_reqd_sub_group_size(16)))
kernel void subject(global uint *in, global float *out) {
  short8 a;
  int8 b;
  intel_sub_group_2d_block_read_16b_8r16x1c(in, REGION, (int2)(2, 1), (private ushort *)&a);
  intel_sub_group_2d_block_read_transform_16b_16r16x1c(in, REGION, (int2)(16, 9), (private uint *)&b);
  float8 floats = intel_sub_group_bf16_bf16_matrix_mad_k16(a, b, (float8)1);
  intel_sub_group_2d_block_write_32b_8r16x1c(out, REGION, (int2)(4, 2), (private uint *)&floats);

  global int *own = (global int *)out + 1024 + get_global_id(0) * 16;
  vstore8(intel_sub_group_i8_u8_matrix_mad_k32(a, as_uint8(b), b), 0, own);
  own[8] = dot(as_uchar4(b.s0), as_char4(b.s1));
  own[9] = dot_4x8packed_ss_int(b.s2, b.s3);
  own[10] = dot_acc_sat(as_char4(b.s4), as_char4(b.s5), INT_MAX - 99);
}
