// clang-15 -c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -O1 source.cl -o t.bc
// llvm-spirv-15 t.bc -o optimised.spv
// Tables, vectors, structs, loop hints and two kernels, for the passes to take apart.
typedef struct { short2 corner; char tag; long serial; float history[6]; } Tile;
typedef struct { int only; } Box;
constant int PRIMES[5] = {2, 3, 5, 7, 11};
global Box rounds = {4};

__attribute__((noinline)) static long mix_in(long h, int v) { return v < 0 ? h : h * PRIMES[v % 5] + v; }
__attribute__((noinline)) static float newest(const Tile *tile, int age) { return tile->history[age]; }

kernel void stamp(global Tile *tiles, global ushort8 *masks, int n) {
  size_t g = get_global_id(0);
  local float shared[16];
  Tile own = tiles[g];
  long h = own.serial;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    switch (tiles[i].tag) {
    case 1: h = mix_in(h, i); break;
    case 7: h ^= mix_in(i, own.corner.y); break;
    case 9: shared[i & 15] = newest(&own, i % 6); continue;
    }
    masks[i] = masks[i] > masks[g] ? masks[i] + (ushort)h : ~masks[g];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  tiles[g].serial = h + rounds.only;
  tiles[g].history[1] = sqrt(shared[g & 15]) + newest(tiles + n, 2);
}

kernel void count(global int *total, global const double *values, double limit) {
  if (values[get_global_id(0)] > limit) atomic_inc(total);
}
