// IGC 2.40.14 crashes on a module that calls this built-in of its own library.
uint2 __builtin_IB_read_cycle_counter(void);
kernel void k(global const uint *in, global uint *out) { out[get_global_id(0)] = __builtin_IB_read_cycle_counter().x; }
