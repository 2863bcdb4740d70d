// Drives src/text for the tests and bench/selector.py. Each command prints JSON.
//
//     text_tool hub MODEL FILE                  the path
//     text_tool encode MODEL                    ids and embedding of each text on standard input
//     text_tool wordings FILE TASK...           [[task, text], ...]
//     text_tool learn MODEL|none SEED OUT       from [[task, text], ...] on standard input
//     text_tool choose FILE                     the choice for each text on standard input
#include "base/json.h"
#include "base/threads.h"
#include "text/encoder.h"
#include "text/hub.h"
#include "text/language.h"

#include <stdlib.h>
#include <string.h>

#define LANGUAGE_FILE ((FileFormat){"tops-language", 1})

typedef struct {
    Arena arena;
    Device device;
    char **words;
    int word_count;
    json_t *output;
} Job;

static json_t *read_input(Job *job) {
    return arena_json(&job->arena, json_loadf(stdin, 0, NULL));
}

static json_t *reals(const float *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_add(&array, json_real(values[i]));
    return array;
}

static tops_status hub(Job *job, tops_error *error) {
    const char *path;
    TRY(hub_file(&job->arena, job->words[0], job->words[1], &path, error));
    json_add(&job->output, json_string(path));
    return TOPS_OK;
}

static tops_status encode(Job *job, tops_error *error) {
    Encoder encoder;
    TRY(encoder_load(&job->arena, job->words[0], job->device.backend, &encoder, error));
    size_t index;
    json_t *texts = read_input(job), *text;
    json_array_foreach (texts, index, text) {
        SCOPED_ARENA(scratch);
        Encoding encoding;
        TRY(encoder_run(&scratch, &encoder, 1, json_string_value(text), &encoding, error));
        json_t *ids = json_array();
        for (int i = 0; i < encoding.tokens.count; i++)
            json_add(&ids, json_integer(encoding.tokens.ids[i]));
        json_add(&job->output, json_fields({"ids", ids}, {"embedding", reals(encoding.embedding,
                                                                             encoder.width)}));
    }
    return TOPS_OK;
}

static tops_status wordings(Job *job, tops_error *error) {
    Wording *read;
    int count;
    TRY(wordings_read(&job->arena, job->words[0], (const char *const *)job->words + 1,
                      job->word_count - 1, &read, &count, error));
    for (int i = 0; i < count; i++)
        json_add(&job->output, json_pack("[i,s]", read[i].task, read[i].text));
    return TOPS_OK;
}

static tops_status learn(Job *job, tops_error *error) {
    json_t *listed = read_input(job);
    int count = (int)json_array_size(listed), tasks = 0;
    Wording *given = NEW(&job->arena, Wording, count);
    TensorFile file = {.arena = &job->arena, .config = arena_json(&job->arena, json_object())};
    TRY(arena_check(&job->arena, error));
    for (int i = 0; i < count; i++) {
        json_unpack(json_array_get(listed, i), "[i,s]", &given[i].task, &given[i].text);
        tasks = MAX(tasks, given[i].task + 1);
    }
    const Language *language;
    const char *model = strcmp(job->words[0], "none") == 0 ? NULL : job->words[0];
    TRY(language_learn(&job->arena, given, count, tasks, model, strtoull(job->words[1], NULL, 10),
                       job->device, &language, error));
    json_object_set_new(file.config, "task_count", json_integer(tasks));
    language_save(language, &file);
    return tensors_save(&file, LANGUAGE_FILE, job->words[2], error);
}

static tops_status open_language(Job *job, const Language **language, tops_error *error) {
    SCOPED_ARENA(scratch);
    TensorFile file;
    TRY(tensors_open(&scratch, LANGUAGE_FILE, job->words[0], &file, error));
    int tasks = (int)json_integer_value(json_object_get(file.config, "task_count"));
    return language_load(&job->arena, &file, tasks, language, error);
}

static tops_status choose(Job *job, tops_error *error) {
    const Language *language;
    Selector *selector;
    TRY(open_language(job, &language, error));
    TRY(selector_create(&job->arena, language, job->device, &selector, error));
    size_t index;
    json_t *texts = read_input(job), *text;
    json_array_foreach (texts, index, text) {
        Choice choice;
        double began = clock_seconds();
        tops_status status =
            selector_choose(selector, json_string_value(text), false, &choice, error);
        double seconds = clock_seconds() - began;
        if (status != TOPS_OK && status != TOPS_ERROR_INSTRUCTION)
            return status;
        json_add(&job->output,
                 json_pack("{s:i, s:s, s:f, s:s?, s:f}", "nearest", choice.task, "wording",
                           language->wordings[choice.wording].text, "confidence", choice.confidence,
                           "refusal", status ? error->message : NULL, "seconds", seconds));
    }
    return TOPS_OK;
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        int operands;
        tops_status (*run)(Job *job, tops_error *error);
    } commands[] = {{"hub", 2, hub},
                    {"encode", 1, encode},
                    {"wordings", 2, wordings},
                    {"learn", 3, learn},
                    {"choose", 1, choose}};
    Job job = {.device.threads = 1, .words = words + 2, .word_count = count - 2};
    job.output = json_array();
    tops_error error = {"wrong usage"};
    tops_status status = TOPS_ERROR_ARGUMENT;
    backend_named("cpu", &job.device.backend, &error);
    for (int i = 0; i < LENGTH(commands); i++)
        if (job.word_count >= commands[i].operands && strcmp(words[1], commands[i].name) == 0)
            status = commands[i].run(&job, &error);
    if (status == TOPS_OK)
        json_dumpf(job.output, stdout, JSON_REAL_PRECISION(9));
    else
        fprintf(stderr, "%s\n", error.message);
    json_decref(job.output);
    arena_free(&job.arena);
    return status != TOPS_OK;
}
