#include "flow/overlap.h"

#include "base/threads.h"
#include "flow/vector.h"

#include <stdlib.h>

double schedule_overlap(int size, const Schedule *a, const Schedule *b) {
    if (a->expansions == 0 || b->expansions == 0)
        return NAN;
    double sum = 0;
    for (int j = 0; j < a->expansions; j++)
        for (int k = 0; k < b->expansions; k++) {
            double cosine = dot(size, a->directions + j * size, b->directions + k * size);
            sum += cosine * cosine;
        }
    return fmin((1.0 / a->expansions + 1.0 / b->expansions) * sum / 2, 1);
}

typedef struct {
    int32_t episode;
    const float *values;
} Chunk;

static int by_episode(const void *a, const void *b) {
    const Chunk *left = a, *right = b;
    return (left->episode > right->episode) - (left->episode < right->episode);
}

typedef struct {
    const Source *source;
    int size;
    int64_t count, episode_count;
    const Chunk *chunks; // in the order of their episodes
    Rng rng;
    double *overlaps;
    tops_status *statuses; // with the next, one for each split
    tops_error *errors;
} Splits;

static bool begins_episode(const Chunk *chunks, int64_t n) {
    return n == 0 || chunks[n].episode != chunks[n - 1].episode;
}

// Deals half of the episodes, any half as likely as another, to the front of `rows` and the rest
// to its back. Returns where they meet.
static int64_t deal(const Splits *splits, Rng rng, const float **rows) {
    int64_t front = 0, back = splits->count;
    int64_t left = splits->episode_count, wanted = left / 2;
    bool to_front = false;
    for (int64_t n = 0; n < splits->count; n++) {
        if (begins_episode(splits->chunks, n)) {
            to_front = rng_below(&rng, left--) < wanted;
            wanted -= to_front;
        }
        rows[to_front ? front++ : --back] = splits->chunks[n].values;
    }
    return front;
}

static tops_status compare_halves(const Splits *splits, int64_t split, tops_error *error) {
    SCOPED_ARENA(scratch);
    const float **rows = NEW(&scratch, const float *, splits->count);
    TRY(arena_check(&scratch, error));
    int64_t middle = deal(splits, rng_child(splits->rng, split), rows);
    const Rows halves[2] = {{splits->size, middle, rows},
                            {splits->size, splits->count - middle, rows + middle}};
    Schedule schedules[2];
    for (int half = 0; half < 2; half++)
        TRY(schedule_fit(&scratch, splits->source, halves[half], &schedules[half], error));
    splits->overlaps[split] = schedule_overlap(splits->size, &schedules[0], &schedules[1]);
    return TOPS_OK;
}

static void compare_splits(const void *context, int64_t begin, int64_t end) {
    const Splits *splits = context;
    for (int64_t split = begin; split < end; split++)
        splits->statuses[split] = compare_halves(splits, split, &splits->errors[split]);
}

tops_status split_overlaps(const Source *source, Rows chunks, const int32_t *episodes, Rng rng,
                           int threads, double *overlaps, tops_error *error) {
    SCOPED_ARENA(scratch);
    Chunk *sorted = NEW(&scratch, Chunk, chunks.count);
    Splits splits = {source, chunks.size, chunks.count, .chunks = sorted, rng, overlaps};
    splits.statuses = NEW(&scratch, tops_status, TOPS_FLOW_SPLITS);
    splits.errors = NEW(&scratch, tops_error, TOPS_FLOW_SPLITS);
    TRY(arena_check(&scratch, error));
    for (int64_t n = 0; n < chunks.count; n++)
        sorted[n] = (Chunk){episodes[n], chunks.at[n]};
    qsort(sorted, chunks.count, sizeof *sorted, by_episode);
    for (int64_t n = 0; n < chunks.count; n++)
        splits.episode_count += begins_episode(sorted, n);

    if (splits.episode_count > 1)
        parallel_for(threads, TOPS_FLOW_SPLITS, compare_splits, &splits);
    for (int split = 0; split < TOPS_FLOW_SPLITS; split++)
        if (splits.statuses[split] != TOPS_OK)
            return FAIL(error, splits.statuses[split], "%s", splits.errors[split].message);
    return TOPS_OK;
}
