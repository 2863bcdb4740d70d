// Training samples: one at every frame, with what was seen up to it and the chunk from it.
#pragma once

#include "data/demos.h"
#include "policy/coding.h"

typedef struct {
    const Demo *demo;
    int64_t frame;
} Sample;

// `index` counts the frames of all the demonstrations.
Sample sample_at(const Demos *demos, int64_t index);

// `back` frames earlier, or the episode's first.
static inline Sample sample_before(Sample sample, int64_t back) {
    return (Sample){sample.demo, MAX(sample.frame - back, 0)};
}

static inline const float *sample_state(const Demos *demos, Sample sample) {
    return demos->state.values + (sample.demo->start + sample.frame) * demos->state.size;
}

static inline const uint8_t *sample_picture(const Demos *demos, Sample sample, int camera) {
    return sample.demo->pixels[camera] + sample.frame * picture_bytes(demos);
}

// Coded for planning from `state`. Past its episode's end, a chunk repeats the last action.
void sample_chunk(const Demos *demos, const Coding *coding, int horizon, Sample sample,
                  const float *state, float *chunk);

// Up to `wanted` of each task's samples, at equal distances.
tops_status samples_spread(Arena *arena, const Demos *demos, int64_t wanted, Sample **samples,
                           int64_t *count, tops_error *error);
