#include "text/language.h"

#include "base/file.h"
#include "base/json.h"
#include "text/known.h"
#include "text/recogniser.h"

#include <stdlib.h>
#include <string.h>

enum { LANGUAGE_VERSION = 1 };

typedef struct {
    Language language;
    Recogniser recogniser;
} Parts;

// Makes a language that knows copies of the wordings, and has no model yet.
static tops_status begin(Arena *arena, const Wording *given, int count, int task_count,
                         Parts **parts, tops_error *error) {
    if (task_count < 1 || task_count > MAX_TASKS || count < task_count)
        return FAIL(error, TOPS_ERROR_DATA, "%d wordings cannot name %d tasks", count, task_count);
    *parts = NEW(arena, Parts, 1);
    Wording *wordings = NEW(arena, Wording, count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < count; i++) {
        int32_t task = given[i].task;
        if (!given[i].text || (i < task_count ? task != i : task < 0 || task >= task_count))
            return FAIL(error, TOPS_ERROR_DATA, "wording %d has no text or a wrong task", i + 1);
        wordings[i] = (Wording){arena_format(arena, "%s", given[i].text), task};
    }
    TRY(arena_check(arena, error));
    Recogniser *recogniser = &(*parts)->recogniser;
    TRY(known_index(arena, wordings, &count, task_count, &recogniser->known, error));
    (*parts)->language = (Language){NULL, task_count, count, wordings, .recogniser = recogniser};
    return TOPS_OK;
}

// A folder is recorded in full, so that the policy finds it from anywhere.
static const char *lasting_name(Arena *arena, const char *model) {
    char *folder = file_is_folder(model) ? realpath(model, NULL) : NULL;
    return folder ? arena_defer(arena, free, folder) : arena_format(arena, "%s", model);
}

tops_status language_learn(Arena *arena, const Wording *wordings, int count, int task_count,
                           const char *model, uint64_t seed, Device device,
                           const Language **language, tops_error *error) {
    Parts *parts;
    TRY(begin(arena, wordings, count, task_count, &parts, error));
    *language = &parts->language;
    if (!model || (parts->language.wording_count == 1 && !*wordings[0].text))
        return TOPS_OK;
    parts->language.model = lasting_name(arena, model);
    TRY(arena_check(arena, error));
    return recogniser_learn(arena, &parts->language, &parts->recogniser, seed,
                            device_on_host(device), error);
}

void language_save(const Language *language, TensorFile *file) {
    json_t *wordings = json_array();
    for (int i = 0; i < language->wording_count; i++) {
        Wording wording = language->wordings[i];
        json_add(&wordings, json_pack("[i,s]", wording.task, wording.text));
    }
    json_t *entry = json_pack("{s:i, s:s?, s:o}", "version", LANGUAGE_VERSION, "model",
                              language->model, "wordings", wordings);
    file->arena->failed |= json_object_set_new(file->config, "language", entry) != 0;
    if (language->model)
        recogniser_save(language, file);
}

static tops_status load(Arena *arena, const TensorFile *file, int task_count,
                        const Language **language, tops_error *error) {
    int version;
    json_t *model, *listed;
    if (json_unpack(file->config, "{s:{s:i, s:o, s:o}}", "language", "version", &version, "model",
                    &model, "wordings", &listed) != 0 ||
        !(json_is_null(model) || json_is_string(model)))
        return FAIL(error, TOPS_ERROR_DATA, "its description is missing or invalid");
    if (version != LANGUAGE_VERSION)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it has version %d, and this tops reads version %d", version, LANGUAGE_VERSION);
    SCOPED_ARENA(scratch);
    int count = (int)json_array_size(listed);
    Wording *wordings = NEW(&scratch, Wording, count);
    TRY(arena_check(&scratch, error));
    for (int i = 0; i < count; i++) // one that does not unpack has no text, which `begin` refuses
        json_unpack(json_array_get(listed, i), "[i,s]", &wordings[i].task, &wordings[i].text);
    Parts *parts;
    TRY(begin(arena, wordings, count, task_count, &parts, error));
    *language = &parts->language;
    if (json_is_null(model))
        return TOPS_OK;
    parts->language.model = arena_format(arena, "%s", json_string_value(model));
    return recogniser_load(arena, file, &parts->language, &parts->recogniser, error);
}

tops_status language_load(Arena *arena, const TensorFile *file, int task_count,
                          const Language **language, tops_error *error) {
    return error_context(load(arena, file, task_count, language, error), error, "the language");
}
