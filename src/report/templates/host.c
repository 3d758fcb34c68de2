/* Builds a SPIR-V module on {{ api }}{{ ", launches it and checks the result" if kernel }}.
 *
 *     cc -o host host.c {{ library }} -lm && ./host [MODULE [DEVICE]]
 *
 * Run it in this folder. It exits 0 if all is well, 1 on a failure, and 125 if it could not get as far as the module.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAILURE = 1, CANNOT_TELL = 125, MOST = 64 };

typedef struct {
    enum { END, BUFFER, LOCAL, VALUE } kind;
    size_t size;
    /* Files: the bytes before and after the launch, and how each byte is compared. */
    const char *before, *after, *layout;
    unsigned char *bytes;
} Argument;

typedef struct {
    size_t module, size;
    uint32_t id;
    uint64_t bits;
} Constant;

static const char *modules[] = { "module.spv", {% for file in linked %}{{ file|c }}, {% endfor %}NULL };
static const char *options = {{ options|c }};
/* The device that showed the failure. Where there is none of this name, an Intel GPU is taken. */
static const char *device_name = {{ device|c }};
static int insists_on_name;
static const char *entry_points[] = { {% for name in kernels %}{{ name|c }}, {% endfor %}NULL };
static const Constant constants[] = {
{% for constant in constants %}
    { {{ constant.module }}, {{ constant.size }}, {{ constant.id }}u, {{ constant.bits }}ull },
{% endfor %}
    { 0 }
};
static const char *launched = {{ kernel|c if kernel else "NULL" }};
static const unsigned dimensions = {{ dimensions }};
static const size_t global_size[] = { {{ global|join(", ") }} }, local_size[] = { {{ local|join(", ") }} };
static const double tolerance = {{ tolerance }};
static Argument arguments[] = {
{% for argument in arguments %}
    { {{ argument.kind }}, {{ argument.size }}{% for file in argument.files %}, {{ file|c }}{% endfor %} },
{% endfor %}
    { END }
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

/* The device with the highest score is used, and never one with 0. */
static int score(const char *name, int is_intel_gpu) {
    if (*device_name && strstr(name, device_name)) return 2;
    return is_intel_gpu && !insists_on_name;
}

{% include driver %}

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

static int floats_agree(uint64_t left_bits, uint64_t right_bits, size_t size) {
    double left = float_value(left_bits, size), right = float_value(right_bits, size);
    if (!isfinite(left) || !isfinite(right)) return left == right || (isnan(left) && isnan(right));
    /* Within the tolerance, or at most three representable values apart. */
    return fabs(left - right) <= tolerance * fmax(fmax(fabs(left), fabs(right)), 1) ||
           (tolerance > 0 && left_bits - right_bits + 3 < 7);
}

/* In a layout, 1 to 8 starts an integer of that size, h, f and d start a float, and a dot is skipped. */
static void compare(int index, const Argument *argument) {
    const unsigned char *after = read_file(argument->after, NULL), *layout = read_file(argument->layout, NULL);
    for (size_t at = 0; at < argument->size; at++) {
        if (layout[at] == '.') continue;
        int is_float = layout[at] > '8';
        size_t size = !is_float ? layout[at] - '0' : layout[at] == 'h' ? 2 : layout[at] == 'f' ? 4 : 8;
        uint64_t expected = 0, actual = 0;
        memcpy(&expected, after + at, size);
        memcpy(&actual, argument->bytes + at, size);
        if (expected == actual || (is_float && floats_agree(expected, actual, size))) continue;
        printf("argument %d, at byte %zu: ", index, at);
        if (is_float) printf("expected %.9g, actual %.9g", float_value(expected, size), float_value(actual, size));
        else printf("expected %llu, actual %llu", (unsigned long long)expected, (unsigned long long)actual);
        stop("%s\n", "");
    }
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    if (count > 1) modules[0] = words[1];
    if (count > 2) device_name = words[2], insists_on_name = 1;
    for (Argument *argument = arguments; argument->kind != END; argument++)
        if (argument->before) argument->bytes = read_file(argument->before, NULL);
    open_device();
    blame = FAILURE;
    build();
    for (const char **name = entry_points; *name; name++) create_kernel(*name);
    if (launched) launch(create_kernel(launched));
    for (int index = 0; arguments[index].kind != END; index++)
        if (arguments[index].after) compare(index, &arguments[index]);
    puts("all is well");
    /* Some drivers hang in their clean-up. */
    _Exit(0);
}
