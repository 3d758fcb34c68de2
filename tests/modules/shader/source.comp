// glslangValidator -V --target-env vulkan1.2 source.comp -o plain.spv
// spirv-opt --merge-return --ssa-rewrite --eliminate-dead-code-aggressive --merge-blocks plain.spv -o ssa.spv
// Every shape of structured control flow, for the passes to take apart.
#version 460
layout(local_size_x = 4) in;
layout(constant_id = 0) const int ROUNDS = 3;
layout(constant_id = 1) const bool STRICT = true;
struct Cell { vec3 at; int kind; float weights[4]; };
layout(std430, binding = 0) buffer Cells { int count; Cell cells[]; };
shared float totals[4];
const int STEPS[3] = {1, 5, 9};

float weigh(Cell cell, int tap) {
  switch (cell.kind) {
  case 0: return 0;
  case 1: tap++;
  case 2: if (tap > 2) break; tap = STEPS[tap]; break;
  default: tap = 0;
  }
  return cell.weights[tap & 3] * length(cell.at);
}
void settle(inout float sum) {
  do { sum *= 0.5; } while (sum > 8 && STRICT);
}
void main() {
  uint me = gl_LocalInvocationID.x;
  float sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    if (cells[me].kind == round) continue;
    for (int i = 0; i < count; i++) {
      if (sum < 0) break;
      if ((i & 1) == 0 || me == 0) sum += weigh(cells[i], round); else sum -= weigh(cells[me], i);
    }
    while (sum > 100) sum -= 7;
  }
  settle(sum);
  totals[me] = sum;
  barrier();
  if (me == 0) { atomicAdd(count, int(totals[1] + totals[3])); return; }
  cells[me].at.xy = vec2(sum, totals[0]);
}
