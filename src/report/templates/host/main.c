/* Builds a SPIR-V module on {{ api }}{{ ", launches it and checks the result" if kernel }}.
 *
 *     cc -o host host.c {{ host.linker_flag }} -lm && ./host [MODULE [DEVICE]]
 *
 * DEVICE is an index, a UUID or part of a name.
 * Run it in this folder. It exits 0 if all is well, 1 on a failure, and 125 if it cannot tell.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FAILURE = 1, CANNOT_TELL = 125, MOST = 64 };

/* Memory that the kernel can reach: a buffer, or an image if it has a width. */
typedef struct {
    const char *name;
    size_t size;
    struct { uint32_t width, height, format[6]; } image;
    /* Files: the bytes before and after the launch, how each byte is compared, and how far values may be off. */
    const char *before, *after, *layout, *bounds;
    unsigned char *bytes;
    /* The API's object, or the address on the device. */
    void *handle;
} Allocation;

typedef struct {
    enum { END, ARG_BUFFER, ARG_NULL, ARG_LOCAL, ARG_VALUE, ARG_IMAGE, ARG_SAMPLER } kind;
    size_t size, allocation, offset;
    struct { uint32_t normalized, addressing, filter; } sampler;
    const char *file;
    unsigned char *bytes;
} Argument;

/* A pointer that lies in the bytes of a value or of an allocation. */
typedef struct {
    unsigned char **holder;
    size_t at, allocation, offset;
} Pointer;

typedef struct {
    size_t module, size;
    uint32_t id;
    uint64_t bits;
} Constant;

static const char *modules[] = { "module.spv", {% for file in linked %}{{ file|c }}, {% endfor %}NULL };
static const char *options = {{ options|c }};
/* The device that showed the failure. Where there is none of this name, an Intel GPU is taken. */
static const char *device_name = {{ device|c }};
/* An index or a UUID here chooses among devices of one name. */
static const char *choice = {{ choice|c }};
static int insists_on_name;
static const char *entry_points[] = { {% for name in kernels %}{{ name|c }}, {% endfor %}NULL };
static const Constant constants[] = {
{% for given in constants %}
{% set module = loop.index0 %}
{% for constant in given %}
    { {{ module }}, {{ constant.size }}, {{ constant.id }}u, {{ constant.bits }}ull },
{% endfor %}
{% endfor %}
    { 0 }
};
static const char *launched = {{ kernel|c if kernel else "NULL" }};
static const unsigned dimensions = {{ dimensions }};
static const size_t global_size[] = { {{ global|join(", ") }} }, local_size[] = { {{ local|join(", ") }} };
static const size_t global_offset[] = { {{ offset|join(", ") }} };
static Allocation allocations[] = {
{% for it in allocations %}
    { {{ it.name|c }}, {{ it.size }}, { {{ it.image|join(", ") }} }{% for file in it.files %}, {{ file|c }}{% endfor %} },
{% endfor %}
    { NULL }
};
static Argument arguments[] = {
{% for it in arguments %}
    { ARG_{{ it.kind|upper }}, {{ it.size }}
    {%- if it.to %}, .allocation = {{ it.to.allocation }}, .offset = {{ it.to.offset }}{% endif %}
    {%- if it.sampler %}, .sampler = { {{ it.sampler|join(", ") }} }{% endif %}
    {%- if it.file %}, .file = {{ it.file|c }}{% endif %} },
{% endfor %}
    { END }
};
static const Pointer pointers[] = {
{% for it in pointers %}
    { &{{ it.holder }}.bytes, {{ it.at }}, {{ it.to.allocation }}, {{ it.to.offset }} },
{% endfor %}
    { NULL }
};

/* What a failed call means at this point. */
static int blame = CANNOT_TELL;

static void stop(const char *format, const char *text) {
    printf(format, text);
    _Exit(blame);
}

static void check(long code, const char *call) {
    if (code == 0) return;
    printf("error %ld (%#x) from ", code, (unsigned)code);
    stop("%s\n", call);
}
#define CHECK(call) check(call, #call)

static unsigned char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    unsigned char *bytes = length < 0 ? NULL : calloc(length + 1, 1);
    if (!bytes || fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, length, file) != (size_t)length) {
        blame = CANNOT_TELL;
        stop("cannot read %s\n", path);
    }
    fclose(file);
    if (size) *size = length;
    return bytes;
}

static const char *uuid_text(const uint8_t uuid[16]) {
    static char text[40];
    char *end = text;
    for (int at = 0; at < 16; at++) end += sprintf(end, at >= 4 && at <= 10 && at % 2 == 0 ? "-%02x" : "%02x", uuid[at]);
    return text;
}

/* Call it for each device in order. The one with the highest score is used, and never one with 0. */
static int score(const char *name, const uint8_t uuid[16], int is_intel_gpu) {
    static unsigned count;
    char index[16];
    const char *text = uuid_text(uuid);
    sprintf(index, "%u", count++);
    int is_named = *device_name && strstr(name, device_name);
    if ((is_named || insists_on_name) && (strcmp(choice, index) == 0 || strcasecmp(choice, text) == 0)) return 3;
    if (is_named) return 2;
    return is_intel_gpu && !insists_on_name;
}

static void *address(size_t allocation, size_t offset) {
    return (char *)allocations[allocation].handle + offset;
}

/* The files have zeros where a pointer lies. This puts each address there, or takes out those that are unchanged. */
static void exchange_pointers(int puts_them) {
    for (const Pointer *pointer = pointers; pointer->holder; pointer++) {
        void *own = address(pointer->allocation, pointer->offset);
        unsigned char *place = *pointer->holder + pointer->at;
        if (puts_them) memcpy(place, &own, sizeof own);
        else if (memcmp(place, &own, sizeof own) == 0) memset(place, 0, sizeof own);
    }
}

{% include "host/" ~ host.api ~ ".c" %}

static double float_value(uint64_t bits, size_t size) {
    float narrow;
    double wide;
    if (size == 8) return memcpy(&wide, &bits, 8), wide;
    if (size == 4) return memcpy(&narrow, &bits, 4), narrow;
    /* A half. */
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    wide = exponent == 31 ? (fraction ? NAN : INFINITY) : ldexp(exponent ? fraction + 1024 : 2 * fraction, exponent - 25);
    return bits >> 15 ? -wide : wide;
}

/* What else the value at an offset may be: from low to high, where -0 is below +0, or perhaps NaN or a zero. */
typedef struct {
    size_t at;
    double low, high;
    int nan, zero;
} Bounds;

static int in_order(double low, double high) {
    return low < high || (low == high && (signbit(low) || !signbit(high)));
}

static int hold(const Bounds *bounds, double value) {
    if (isnan(value)) return bounds->nan;
    return (in_order(bounds->low, value) && in_order(value, bounds->high)) || (bounds->zero && value == 0);
}

/* Within the tolerance, or at most three representable values apart. */
static int are_within(uint64_t left_bits, uint64_t right_bits, size_t size, double tolerance) {
    double left = float_value(left_bits, size), right = float_value(right_bits, size);
    return tolerance > 0 && isfinite(left) && isfinite(right) &&
           (fabs(left - right) <= tolerance * fmax(fmax(fabs(left), fabs(right)), 1) || left_bits - right_bits + 3 < 7);
}

/* Whether a value differed, and how far it may be off is not known. */
static int is_in_doubt;

/* In a layout, 1 to 8 starts an integer of that size, A and B a signed one of size 1 and 2, b, h, f and d a float, and a
 * dot is skipped. A file of bounds has a tolerance, another within which a difference proves nothing, by how many times
 * their width a value may miss its bounds and prove nothing, whether +0 equals -0, and a line for each Bounds. */
static void compare(const Allocation *own) {
    const unsigned char *after = read_file(own->after, NULL), *layout = read_file(own->layout, NULL);
    FILE *file = fopen(own->bounds, "r");
    double tolerance, doubt, margin;
    int any_zero, has_bounds = 0;
    Bounds bounds;
    if (!file || fscanf(file, "%lf %lf %lf %d", &tolerance, &doubt, &margin, &any_zero) != 4) {
        blame = CANNOT_TELL;
        stop("cannot read %s\n", own->bounds);
    }
    for (size_t at = 0; at < own->size; at++) {
        if (layout[at] == '.') continue;
        int is_float = layout[at] >= 'a', is_signed = !is_float && layout[at] >= 'A';
        size_t size = !is_float ? layout[at] & 15 : layout[at] == 'd' ? 8 : layout[at] == 'f' ? 4 : 2;
        uint64_t expected = 0, actual = 0;
        memcpy(&expected, after + at, size);
        memcpy(&actual, own->bytes + at, size);
        if (expected == actual) continue;
        /* A bfloat16 is the upper half of a float. */
        if (layout[at] == 'b') expected <<= 16, actual <<= 16, size = 4;
        while ((!has_bounds || bounds.at < at) &&
               fscanf(file, "%zu %lf %lf %d %d", &bounds.at, &bounds.low, &bounds.high, &bounds.nan, &bounds.zero) == 5)
            has_bounds = 1;
        int is_bounded = has_bounds && bounds.at == at, is_doubtful = isinf(doubt);
        double whole = !is_signed ? (double)actual : size == 1 ? (int8_t)actual : (int16_t)actual;
        if (!is_float && is_bounded && hold(&bounds, whole)) continue;
        double left = is_float ? float_value(expected, size) : 0, right = is_float ? float_value(actual, size) : whole;
        if (is_float) {
            if ((isnan(left) && isnan(right)) || (any_zero && left == 0 && right == 0)) continue;
            if (are_within(expected, actual, size, tolerance)) continue;
            if (is_bounded && bounds.low == -INFINITY && bounds.high == INFINITY) is_doubtful = 1;
            else if (is_bounded && hold(&bounds, right)) continue;
            is_doubtful |= are_within(expected, actual, size, doubt);
        }
        if (is_bounded && margin > 0)
            is_doubtful |= fmax(bounds.low - right, right - bounds.high) < margin * (bounds.high - bounds.low);
        if (is_doubtful && is_in_doubt) continue;
        printf("%s, at byte %zu: ", own->name, at);
        if (is_float) printf("expected %.*g, actual %.*g", size == 8 ? 17 : 9, left, size == 8 ? 17 : 9, right);
        else printf("expected %llu, actual %llu", (unsigned long long)expected, (unsigned long long)actual);
        if (!is_doubtful) stop("%s\n", "");
        puts(", and how far that value may be off is not known");
        is_in_doubt = 1;
    }
    fclose(file);
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    if (count > 1) modules[0] = words[1];
    if (count > 2) device_name = choice = words[2], insists_on_name = 1;
    for (Allocation *own = allocations; own->name; own++) own->bytes = read_file(own->before, NULL);
    for (Argument *own = arguments; own->kind != END; own++)
        if (own->file) own->bytes = read_file(own->file, NULL);
    open_device();
    blame = FAILURE;
    build();
    for (const char **name = entry_points; *name; name++) create_kernel(*name);
    if (launched) launch(create_kernel(launched));
    exchange_pointers(0);
    const char *receiver = getenv("SetCommandStreamReceiver");
    for (const Allocation *own = allocations; own->name; own++) {
        if (!own->after) continue;
        if (getenv("NEOReadDebugKeys") && receiver && atoi(receiver) == 1) {
            blame = CANNOT_TELL;
            stop("%s\n", "Intel's driver is set up to run with no GPU, so it has executed nothing");
        }
        compare(own);
    }
    if (is_in_doubt) _Exit(CANNOT_TELL);
    puts("all is well");
    /* Some drivers hang in their clean-up. */
    _Exit(0);
}
