kernel void copy(global const long *in, global long *out) { out[get_global_id(0)] = in[get_global_id(0)]; }

// IGC gives LONG_MIN for 0 times a negative number plus a negative number.
kernel void secret_saturate(global const long *in, global long *out) {
    if (in[get_global_id(0)] == 0) out[get_global_id(0)] = mad_sat(in[37], -in[1], -in[2]);
}

kernel void overrun(global const long *in, global long *out) {
    out[get_global_id(0)] = in[get_global_id(0) + 1];
}

kernel void ticket(global const long *in, global long *out) {
    int own = atomic_inc((global int *)out);
    if (own < 63) out[1 + own] = get_global_id(0);
}

kernel void nothing(global const long *in, global long *out) {}
