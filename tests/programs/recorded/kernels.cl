// What the recorded applications launch. The test driver for Level Zero does in C what add, chase and paint do.

kernel void add(global uint *data, uint value) { data[get_global_id(0)] += value; }

kernel void blend(global uint *out, global const uint *in, global const uint *optional,
    local uint *scratch, ulong zero) {
    scratch[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[1 - get_local_id(0)] + (optional ? *optional : 100) + zero;
}

typedef struct { ulong table; } Root;

// A value leads to a table of addresses, which leads to the data.
kernel void chase(Root root, uint value) {
    global ulong *table = (global ulong *)root.table;
    *(global uint *)table[get_global_id(0)] += value;
}

kernel void paint(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(out, at, read_imageui(in, sampler, at + (int2)(1, 0)));
}

kernel void stray(global uint *data, uint value) { *(volatile global uint *)(ulong)value = *data; }

kernel void hang(volatile global uint *data, uint value) { while (*data != value) {} }

// The test driver loses its device over this one.
kernel void lose(global uint *data, uint value) {}
