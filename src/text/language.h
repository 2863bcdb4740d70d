// What a policy knows of language: its tasks' wordings, and how to tell which task is meant.
#pragma once

#include "base/safetensors.h"
#include "base/text.h"
#include "ops/ops.h"

#define DEFAULT_TEXT_MODEL "sentence-transformers/all-MiniLM-L6-v2"

// Immutable, so threads may share it.
typedef struct {
    const char *model; // NULL if it matches known wordings only
    int task_count, wording_count;
    const Wording *wordings; // the first `task_count` are the tasks' own texts, in order
    int embedding_size;      // 0 without a model
    const float *embeddings; // (wording_count, embedding_size) on the host, each of length 1
    const struct Recogniser *recogniser;
} Language;

// `wordings` begins with the tasks' own texts; repeats are dropped, and one text for two tasks is
// an error. `model` is NULL, a folder or a name on the hub. A single task without text needs and
// gets no model. The same arguments give the same bits.
tops_status language_learn(Arena *arena, const Wording *wordings, int count, int task_count,
                           const char *model, uint64_t seed, Device device,
                           const Language **language, tops_error *error);

// Adds tensors named "language.*", and the key "language" to the file's configuration. A loaded
// language is checked, and holds no pointer into the file's tensors.
void language_save(const Language *language, TensorFile *file);
tops_status language_load(Arena *arena, const TensorFile *file, int task_count,
                          const Language **language, tops_error *error);

// More wordings of these tasks, from a user's CSV file.
tops_status wordings_read(Arena *arena, const char *path, const char *const *tasks, int task_count,
                          Wording **wordings, int *count, tops_error *error);

// One caller's use of a language. It loads the text model only when it meets an unknown wording,
// and remembers its answers; a known or remembered instruction allocates nothing.
typedef struct Selector Selector;

tops_status selector_create(Arena *arena, const Language *language, Device device,
                            Selector **selector, tops_error *error);

typedef struct {
    int32_t task;
    float confidence;       // from 0 to 1; also set when the instruction is refused
    int wording;            // the task's known wording that is nearest to the instruction
    const float *embedding; // the instruction's own, until the next call; NULL without a model
} Choice;

// `instruction` may be NULL or empty if there is one task. One that matches no task well, or two
// alike, is TOPS_ERROR_INSTRUCTION with the nearest tasks listed, unless `take_nearest` is set.
tops_status selector_choose(Selector *selector, const char *instruction, bool take_nearest,
                            Choice *choice, tops_error *error);
