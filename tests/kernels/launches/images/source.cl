// Images of several formats, with a sampler of the kernel's own and one from the launch.
constant sampler_t EDGE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void k(read_only image2d_t colours, read_only image2d_t pairs, sampler_t given, write_only image2d_t floats,
              write_only image2d_t bytes, global int *last) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 beyond = (convert_float2(at) + 2.5f) / convert_float2(get_image_dim(colours));
    write_imagef(floats, at, read_imagef(colours, EDGE, at - 1) + 16 * read_imagef(colours, given, beyond));
    write_imagei(bytes, at, read_imagei(pairs, at) + get_image_width(pairs));
#ifdef LANES
    last[at.y * 4 + at.x] = get_max_sub_group_size();
#endif
}
