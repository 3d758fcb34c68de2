// What both applications share. Each takes the name of a scene, and prints its results.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "line %d failed\n", __LINE__), exit(3)))
#define SCENE(name) if (strcmp(argv[1], #name) == 0) return name(), 0

static char *slurp(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    MUST(!file);
    char *bytes = calloc(1, 1 << 22);
    *size = fread(bytes, 1, 1 << 22, file);
    fclose(file);
    return bytes;
}

static void show(const unsigned *values, int count) {
    for (int index = 0; index < count; index++) printf("%u%c", values[index], index + 1 < count ? ' ' : '\n');
    fflush(stdout);
}
