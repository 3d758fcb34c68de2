// clang-15 -c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -O1 source.cl -o t.bc
// llvm-spirv-15 t.bc -o optimised.spv
// Arrays that calls fill, and values that only pass from one address to another, as in a reduced spill.
__attribute__((noinline)) void fill(private float *weights, float scale) {
    weights[0] = weights[2] = weights[4] = scale, weights[1] = weights[3] = weights[5] = scale * scale;
}

kernel void blend(volatile global float *from, volatile global float *to, int at) {
    float first[6], second[6];
    fill(first, *from);
    fill(second, *from);
    float a = *from, b = *from, c = *from, d = *from;
    *to = a, *to = b, *to = c, *to = d;
    *to = first[at], *to = second[at], *to = first[at] * second[at], *to = a + 1, *to = b + 1, *to = c + 1;
    float e = *from, f = *from, g = *from, h = *from;
    *to = e, *to = f, *to = g, *to = h;
}
