// Every way in which a launch can lead to memory.
typedef struct Node { global struct Node *next; int value; } Node;
typedef struct { ulong data; int count; ulong list; } View;

kernel void k(global int *whole, global const int *inner, global int *absent, View view, ulong address, global int *last) {
    size_t id = get_global_id(0), own = id - get_global_offset(0);
    int sum = 0;
    for (global Node *node = (global Node *)view.list; node; node = node->next) sum += node->value;
    whole[own] = inner[own] + inner[-1] + (absent ? 1000 : 0);
    ((global float *)view.data)[own] = sum * view.count + 0.5f;
    ((global int *)address)[own] = id * 100 + get_group_id(0);
#ifdef LANES
    last[own] = get_max_sub_group_size();
#endif
}
