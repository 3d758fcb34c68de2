// Kernels that synchronise through atomics. `//== VERDICT` opens one, and the rest of it is the body of
// `subject(global const T *in, global T *out, global atomic_int *flags)`, where T is int unless it says `float`.
// It runs in 4 groups of 8. The verdict is `runs`, or the kind of fault.
#define ID ((int)get_global_id(0))
#define GROUP ((int)get_group_id(0))
#define LEADS (get_local_id(0) == 0)
#define ATOM(index) ((global atomic_int *)out + index)
#define WORD ((volatile global uint *)out)
#define RELAXED memory_order_relaxed, memory_scope_device
#define ACQUIRE memory_order_acquire, memory_scope_device
#define RELEASE memory_order_release, memory_scope_device
#define BOTH memory_order_acq_rel, memory_scope_device
#define FENCE(how) atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, how)
// The form that works where a sub-group runs in step.
#define LOCKED(take, work, give) for (bool done = false; !done;) if (!(take)) { work; give; done = true; }
#define LAST_GROUP(ticket, before, after) \
  local int is_last; \
  T sum = work_group_reduce_add(in[ID]); \
  if (LEADS) { out[1 + GROUP] = sum; before; is_last = ticket == 3; after; } \
  barrier(CLK_LOCAL_MEM_FENCE); \
  if (is_last && get_local_id(0) == 5) out[0] = out[1] + out[2] + out[3] + out[4];

//== runs: a maximum by compare-and-swap
int old = atomic_load_explicit(ATOM(0), RELAXED);
while (old < in[ID] && !atomic_compare_exchange_weak(ATOM(0), &old, in[ID])) {}

//== runs: a float sum by compare-and-swap, from a volatile load
uint old, seen = *WORD;
do { old = seen; seen = atomic_cmpxchg(WORD, old, as_uint(as_float(old) + in[ID])); } while (seen != old);

//== runs: a float sum of products, which adds 0 to load
uint old;
do old = atomic_add(WORD, 0); while (atomic_cmpxchg(WORD, old, as_uint(as_float(old) + in[ID] * in[0])) != old);

//== runs: a float sum that tests floats for its success
float old;
do old = as_float(*WORD); while (as_float(atomic_cmpxchg(WORD, as_uint(old), as_uint(old - in[ID]))) != old);

//== runs: a float minimum by compare-and-swap
uint old;
do old = *WORD; while (atomic_cmpxchg(WORD, old, as_uint(fmin(as_float(old), -in[ID]))) != old);

//== runs: a float sum in the local memory of each group
local uint sum;
if (LEADS) sum = 0;
barrier(CLK_LOCAL_MEM_FENCE);
uint old;
do old = atomic_or(&sum, 0); while (atomic_cmpxchg(&sum, old, as_uint(as_float(old) + in[ID])) != old);
barrier(CLK_LOCAL_MEM_FENCE);
if (LEADS) out[GROUP] = as_float(sum);

//== atomic order: a float update that does not commute
uint old;
do old = *WORD; while (atomic_cmpxchg(WORD, old, as_uint(as_float(old) * 0.5f + in[ID])) != old);

//== race: a plain load before a compare-and-swap
int old = out[0];
atomic_cmpxchg(out, old, old + 1);

//== atomic order: a compare-and-swap that does not try again
uint old = *WORD;
atomic_cmpxchg(WORD, old, old + 1);

//== atomic order: a load and a store that only the groups' leaders interleave
if (LEADS) atomic_store(ATOM(0), atomic_load(ATOM(0)) + 1);

//== atomic order: compaction
if (in[ID] & 1) out[1 + atomic_inc(out)] = in[ID];

//== runs: tickets whose holders do not matter
int ticket = atomic_inc(out);
out[1 + ticket] = ticket * 3;

//== runs: a count of distinct values
int bit = 1 << in[ID] % 16;
if (!(atomic_or(out, bit) & bit)) atomic_inc(out + 1);

//== atomic order: the first to come wins, and only one differs
if (atomic_inc(out) == 0) out[1] = ID == 13;

//== atomic order: tickets in local memory, after a barrier
local int next;
if (LEADS) next = 0;
barrier(CLK_LOCAL_MEM_FENCE);
out[ID] = atomic_inc(&next);

//== runs: the last group finishes, by a release and an acquire
LAST_GROUP(atomic_fetch_add_explicit(flags, 1, BOTH), , )

//== runs: the last group finishes a float sum, by fences, and resets the count
LAST_GROUP(atomic_inc((global int *)flags), FENCE(RELEASE), FENCE(ACQUIRE); if (is_last) *(global int *)flags = 0)

//== race: the last group finishes with no acquire
LAST_GROUP(atomic_fetch_add_explicit(flags, 1, RELEASE), , )

//== race: the last group finishes with no release
LAST_GROUP(atomic_fetch_add_explicit(flags, 1, RELAXED), , FENCE(ACQUIRE))

//== race: the last group finishes with fences that reach only the group
LAST_GROUP(atomic_inc((global int *)flags), mem_fence(CLK_GLOBAL_MEM_FENCE), mem_fence(CLK_GLOBAL_MEM_FENCE))

//== runs: a leader releases what its whole group wrote
out[1 + ID] = in[ID];
barrier(CLK_GLOBAL_MEM_FENCE);
if (LEADS && atomic_fetch_add_explicit(flags, 1, BOTH) == 3) for (int i = 0; i < 32; i++) out[0] += out[1 + i];

//== race: a leader releases, and its group's writes are not ordered before that
out[1 + ID] = in[ID];
barrier(CLK_LOCAL_MEM_FENCE);
if (LEADS && atomic_fetch_add_explicit(flags, 1, BOTH) == 3) for (int i = 0; i < 32; i++) out[0] += out[1 + i];

//== runs: a lock
LOCKED(atomic_exchange_explicit(flags, 1, ACQUIRE), out[0] += in[ID], atomic_store_explicit(flags, 0, RELEASE))

//== runs: locks around float sums
global atomic_int *lock = flags + ID % 2;
LOCKED(atomic_exchange(lock, 1), out[ID % 2] += in[ID], atomic_store(lock, 0))

//== race: a lock that is given back with no release
LOCKED(atomic_exchange_explicit(flags, 1, ACQUIRE), out[0] += in[ID], atomic_store_explicit(flags, 0, RELAXED))

//== atomic order: a lock around an update that does not commute
LOCKED(atomic_exchange(flags, 1), out[0] = out[0] / 2 + in[ID], atomic_store(flags, 0))

//== runs: each group waits for the one that started before it
if (LEADS) {
  int turn = atomic_fetch_add(flags, 1);
  while (atomic_load_explicit(flags + 1, ACQUIRE) != turn) {}
  out[turn + 1] = out[turn] + in[turn];
  atomic_store_explicit(flags + 1, turn + 1, RELEASE);
}

//== atomic order: a relaxed flag does not bring a relaxed value with it
if (ID == 0) { atomic_store_explicit(ATOM(1), 7, RELAXED); atomic_store_explicit(flags, 1, RELAXED); }
if (ID == 24) { while (!atomic_load_explicit(flags, RELAXED)) {} out[0] = atomic_load_explicit(ATOM(1), RELAXED); }

//== step budget: a lock that is never given back
while (atomic_exchange(flags, 1)) {}
