global uint total = 5;
global uint table[2] = {10, 20};

__attribute__((noinline)) uint bump(uint value) { return total += value; }

kernel void add(global uint *data, uint value) { *data = bump(value); }

kernel void other(global uint *data) { *data = bump(2); }

kernel void look_up(global uint *data, uint value) { *data = table[value]; }
