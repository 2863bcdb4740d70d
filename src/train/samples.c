#include "train/samples.h"

Sample sample_at(const Demos *demos, int64_t index) {
    const Demo *demo = demos->demos;
    for (int64_t left = demos->count; left > 1; left -= left / 2)
        if (demo[left / 2].start <= index)
            demo += left / 2;
    return (Sample){demo, index - demo->start};
}

void sample_chunk(const Demos *demos, const Coding *coding, int horizon, Sample sample,
                  const float *state, float *chunk) {
    for (int64_t row = 0; row < horizon; row++) {
        int64_t frame = sample.demo->start + MIN(sample.frame + row, sample.demo->frames - 1);
        coding_encode(coding, state, demos->action.values + frame * demos->action.size,
                      chunk + row * coding->size);
    }
}

tops_status samples_spread(Arena *arena, const Demos *demos, int64_t wanted, Sample **samples,
                           int64_t *count, tops_error *error) {
    int64_t *totals = NEW(arena, int64_t, demos->task_count),
            *credits = NEW(arena, int64_t, demos->task_count);
    *samples = NEW(arena, Sample, MIN(demos->frames, wanted * demos->task_count));
    TRY(arena_check(arena, error));
    const Demo *end = demos->demos + demos->count;
    for (const Demo *demo = demos->demos; demo < end; demo++)
        totals[demo->task] += demo->frames;
    *count = 0;
    for (const Demo *demo = demos->demos; demo < end; demo++)
        for (int64_t frame = 0, task = demo->task; frame < demo->frames; frame++) {
            credits[task] += MIN(wanted, totals[task]);
            if (credits[task] >= totals[task]) {
                credits[task] -= totals[task];
                (*samples)[(*count)++] = (Sample){demo, frame};
            }
        }
    return TOPS_OK;
}
