// Tables, packed structs, copies, generic pointers, and calls that stay calls.
typedef struct __attribute__((packed)) { uchar tag; uint value; ushort extra[3]; } Packed;
typedef struct { uint low, high; ulong total; } Span;
constant Packed table[3] = {{1, 100, {1, 2, 3}}, {2, 0xfffffff0, {4, 5, 6}}, {3, 7, {7, 8, 9}}};
constant char text[] = "quotes \" and \\ and \n";
global uint counter = 12345;

__attribute__((noinline)) Span widen(Span span, uint value) {
  span.low = min(span.low, value);
  span.high = max(span.high, value);
  span.total += value;
  return span;
}
__attribute__((noinline)) uint tagged(const uint *p) { return *p + (to_local(p) ? 1 : to_global(p) ? 2 : 3); }

kernel void k(global const uint *in, global uint *out) {
  local uint shared[32];
  size_t g = get_global_id(0), l = get_local_id(0);
  uint a = in[g], own[12] = {0};
  global uint *o = out + 32 * g;
  shared[l] = a;
  barrier(CLK_LOCAL_MEM_FENCE);
  Packed copy = table[a % 3];
  copy.extra[a % 2] += text[a % sizeof text];
  *(global Packed *)(o + 8) = copy;
  own[a % 12] = counter;
  Span span = {UINT_MAX, 0, 0}, start = span;
  for (const uint *p = own; p < own + 12; p++) span = widen(span, *p + a);
  o[0] = span.low ^ span.high ^ span.total >> 3 ^ start.low;
  o[1] = tagged(shared + 31 - l) + tagged(in + g) * 3 + tagged(own + 1) * 5;
  for (uint i = 0; i < (a & 7); i++) o[16 + i] = 0xabababab;
}
