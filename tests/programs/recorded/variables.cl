global uint total = 5;
global uint table[2] = {10, 20};

kernel void add(global uint *data, uint value) { *data = total += value; }

kernel void look_up(global uint *data, uint value) { *data = table[value]; }
