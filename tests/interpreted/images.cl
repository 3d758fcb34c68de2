// Reads an image of 5 by 3 pixels in each way, and writes another. SUFFIX is f, i or ui, and T the colour's type.
#define JOIN(a, b) a##b
#define WITH(name, suffix) JOIN(name, suffix)
#define READ WITH(read_image, SUFFIX)
#define NEAREST(addressing) (CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST | addressing)
#define SCALED(addressing, filter) (CLK_NORMALIZED_COORDS_TRUE | addressing | filter)

kernel void subject(read_only image2d_t in, write_only image2d_t written, global T *out, sampler_t given) {
  int g = get_global_id(0);
  int2 own = (int2)(g % 5, g / 5), around = (int2)(g % 7 - 1, g % 5 - 1);
  // No nearest sampler has a doubt at these.
  float2 place = convert_float2(around) * 3 + 0.375f, scaled = place * (float2)(0.2f, 1.0f / 3);
  out += g * 16;
  *out++ = READ(in, own);
  *out++ = READ(in, NEAREST(CLK_ADDRESS_NONE), own);
  *out++ = READ(in, NEAREST(CLK_ADDRESS_CLAMP), around);
  *out++ = READ(in, NEAREST(CLK_ADDRESS_CLAMP_TO_EDGE), around);
  *out++ = READ(in, NEAREST(CLK_ADDRESS_CLAMP), convert_float2(around) + 0.5f);
  *out++ = READ(in, SCALED(CLK_ADDRESS_CLAMP_TO_EDGE, CLK_FILTER_NEAREST), scaled);
  *out++ = READ(in, SCALED(CLK_ADDRESS_REPEAT, CLK_FILTER_NEAREST), scaled);
  *out++ = READ(in, given, scaled);
  *out++ = (T)(get_image_width(in), get_image_dim(in).y, get_image_channel_order(in), get_image_channel_data_type(in));
#ifdef FLOATS
  *out++ = READ(in, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP, convert_float2(around) + 0.25f);
  *out++ = READ(in, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE, convert_float2(around) + 0.5f);
  *out++ = READ(in, SCALED(CLK_ADDRESS_REPEAT, CLK_FILTER_LINEAR), scaled);
  *out++ = READ(in, SCALED(CLK_ADDRESS_MIRRORED_REPEAT, CLK_FILTER_LINEAR), scaled);
  write_imagef(written, own, READ(in, own).wxyz * 1.25f - 0.125f);
#else
  WITH(write_image, SUFFIX)(written, own, READ(in, own).wxyz * 3);
#endif
}
