// clang-15 -c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -O1 source.cl -o t.bc
// llvm-spirv-15 t.bc -o optimised.spv
// Rounds that a macro writes out, and a table, as in a hash function.
constant int table[16] = {31, 41, 59, 26, 53, 58, 97, 93, 23, 84, 62, 64, 33, 83, 27, 95};

#define ROUND(key) state = (table[state & 15] + key) * rotate(state, 5) + in[state & 3], out[key] = state

kernel void rounds(global const int *in, global int *out) {
    int state = in[get_global_id(0)];
    ROUND(1), ROUND(2), ROUND(3), ROUND(4), ROUND(5), ROUND(6), ROUND(7), ROUND(8), ROUND(9), ROUND(10), ROUND(11);
}
