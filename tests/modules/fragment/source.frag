// glslangValidator -V source.frag -o plain.spv
#version 450
#extension GL_EXT_spirv_intrinsics : require
layout(set = 0, binding = 3) uniform sampler2D picture;
// RelaxedPrecision, and an extension that nothing needs.
spirv_decorate(extensions = ["SPV_KHR_multiview"], 0) layout(location = 0) in vec2 at;
layout(location = 1) flat in int steps;
layout(location = 0) out vec4 colour;
void main() {
  float fade = gl_FragCoord.z;
  for (int step = 0; step < steps; step++) fade = sqrt(fade) * at.x;
  colour = texture(picture, at) * fade;
}
