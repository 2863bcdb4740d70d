#include "train/seen.h"

#include <stdlib.h>
#include <xxhash.h>

#define TENSOR_NAME "training.episodes"

static uint64_t hash_rows(const Signal *signal, int64_t first, int64_t count, uint64_t seed) {
    return XXH3_64bits_withSeed(signal->values + first * signal->size,
                                count * signal->size * sizeof(float), seed);
}

// The end of an episode and its length, which do not depend on how much of its start was trimmed.
static uint64_t mark_of(const Demos *demos, const Demo *demo) {
    int64_t count = MIN(demo->frames, 32), first = demo->start + demo->frames - count;
    return hash_rows(&demos->action, first, count,
                     hash_rows(&demos->state, first, count, demo->skipped + demo->frames));
}

static int compare_marks(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool seen_has(SeenEpisodes seen, const Demos *demos, const Demo *demo) {
    uint64_t mark = mark_of(demos, demo);
    return seen.count && bsearch(&mark, seen.marks, seen.count, sizeof mark, compare_marks);
}

void seen_save(const Demos *demos, SeenEpisodes earlier, TensorFile *file) {
    uint64_t *marks = NEW(file->arena, uint64_t, earlier.count + demos->count);
    if (!marks)
        return;
    int64_t count = 0;
    for (; count < earlier.count; count++)
        marks[count] = earlier.marks[count];
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        if (!seen_has(earlier, demos, demo))
            marks[count++] = mark_of(demos, demo);
    qsort(marks, count, sizeof *marks, compare_marks);
    tensors_add(file, TENSOR_NAME, TENSOR_I32, SHAPE(count, 2), marks);
}

tops_status seen_load(Arena *arena, const TensorFile *file, SeenEpisodes *seen, tops_error *error) {
    Shape shape = SHAPE(-1, 2);
    const void *marks;
    TRY(tensors_find(file, TENSOR_NAME, TENSOR_I32, &shape, &marks, error));
    *seen =
        (SeenEpisodes){shape.sizes[0], arena_copy(arena, marks, shape.sizes[0], sizeof(uint64_t))};
    return arena_check(arena, error);
}
