// The paper's selector: five small MLPs from a sentence embedding to a task.
#pragma once

#include "text/language.h"

// With one task there is nothing to learn, and with more than this it would take too long.
enum { MAX_CLASSIFIED_TASKS = 1000 };

static inline bool is_classified(const Language *language) {
    return language->task_count > 1 && language->task_count <= MAX_CLASSIFIED_TASKS;
}

// The weights are one array, whose layout follows from the language's sizes.
tops_status classifier_learn(Arena *arena, const Language *language, uint64_t seed, Device device,
                             const float **weights, tops_error *error);
void classifier_save(const Language *language, const float *weights, TensorFile *file);
tops_status classifier_load(Arena *arena, const TensorFile *file, const Language *language,
                            const float **weights, tops_error *error);

// Adds the ensemble's mean logit for each task.
void classifier_add_logits(const Language *language, const float *weights, const float *embedding,
                           float *logits);
