// Images, a sampler and imports, with the flaws and the argument lists of Intel's front end (ocloc 22.43):
//   ocloc compile -file source.cl -device pvc -spv_only -output_no_suffix -output optimised -options -cl-fast-relaxed-math
//   ocloc compile -file source.cl -device pvc -spv_only -output_no_suffix -output plain -options -cl-opt-disable
typedef struct { short bias; float2 range; int spare[3]; } curve;
float4 shape(float4 colour, const curve *by, uchar level);
constant float weights[4] = {0.125f, 0.375f, 0.25f, 0.25f};

static float4 fetch(read_only image2d_t from, sampler_t how, int2 at) { return read_imagef(from, how, at); }

kernel void smooth(read_only image2d_t source, sampler_t how, write_only image2d_t result, const global short *restrict bias,
                   int taps) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  curve by = {bias[at.x], (float2)(0, 1)};
  float4 sum = 0;
  for (int tap = 0; tap < taps; tap++) sum += fetch(source, how, at + (int2)(tap, 0)) * weights[tap & 3];
  write_imagef(result, at, shape(sum, &by, get_image_width(source)));
}
