// What a run is and how far it has come, with each section that it has the files for.
#include "report/sections.h"

#include "base/file.h"
#include "data/fields.h"
#include "policy/policy.h"
#include "report/values.h"
#include "train/checkpoint.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void subject_note(Subject *subject, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    json_push(subject->arena, subject->notes, length < 0 ? NULL : json_any_text(text));
    if (length >= 0)
        free(text);
}

// Reports get passed around, so they name a folder and do not say where it is.
static const char *last_name(Arena *arena, const char *path) {
    char *name = arena_format(arena, "%s", path);
    for (size_t end = name ? strlen(name) : 0; end > 1 && name[end - 1] == '/'; end--)
        name[end - 1] = '\0';
    return name ? basename(name) : "";
}

static const char *own_name(Arena *arena, const char *folder) {
    const char *name = last_name(arena, folder);
    char *real = strspn(name, ".") == strlen(name) ? realpath(folder, NULL) : NULL;
    return real && arena_defer(arena, free, real) ? basename(real) : name;
}

// Runs whose folders have one name are told apart by the rest of their paths.
static const char *run_title(Arena *arena, const char *const *folders, int count, int index) {
    const char *name = own_name(arena, folders[index]), *path = folders[index];
    size_t shared = strlen(path);
    for (int other = 0; other < count; other++)
        if (strcmp(folders[other], path) != 0 && strcmp(own_name(arena, folders[other]), name) == 0)
            while (strncmp(path, folders[other], shared) != 0)
                shared--;
    if (shared == strlen(path))
        return name;
    const char *slash = memrchr(path, '/', shared);
    return slash ? slash + 1 : path;
}

static json_t *dataset_names(Arena *arena, const json_t *paths) {
    json_t *names = json_array(), *path;
    size_t index;
    json_array_foreach (paths, index, path)
        if (json_is_string(path))
            json_add(&names, json_string(last_name(arena, json_string_value(path))));
    return names;
}

// A name on the hub has one slash, and does not begin as a path does.
static void hide_model_folders(Arena *arena, json_t *settings) {
    static const char *const keys[] = {"text_model", "vision_model"};
    for (int i = 0; i < LENGTH(keys); i++) {
        json_t *value = json_object_get(settings, keys[i]);
        const char *model = json_string_value(value);
        if (model && (strspn(model, "./") || strchr(model, '/') != strrchr(model, '/')))
            arena->failed |= json_string_set(value, last_name(arena, model)) != 0;
    }
}

static tops_status read_settings(Subject *subject, json_t **config, Recipe *recipe,
                                 tops_error *error) {
    const Run *run = &subject->run;
    if (!file_exists(run->config))
        return FAIL(error, TOPS_ERROR_DATA, "%s is not the folder of a run: %s", run->folder,
                    file_exists(run->folder) ? "it has no config.json" : "it does not exist");
    TRY(run_read_config(subject->arena, run, config, error));
    json_t *settings = json_object_get(*config, "settings");
    hide_model_folders(subject->arena, settings);
    RecipeOptions options = {.method = json_string_value(json_object_get(settings, "method"))};
    if (recipe_choose(&options, recipe, error) != TOPS_OK ||
        network_config_from_json(json_object_get(settings, "network"), &subject->network, error) !=
            TOPS_OK)
        return error_context(TOPS_ERROR_DATA, error, "%s", run->config);
    return TOPS_OK;
}

// The policy, or else the checkpoint. A run that has only just begun has neither.
static tops_status open_latest(Subject *subject, TensorFile *file, Stage *stage,
                               tops_error *error) {
    const Run *run = &subject->run;
    Position at = {.stage = STAGE_WARM_UP};
    if (file_exists(run->policy)) {
        TRY(tensors_open(subject->arena, POLICY_FORMAT, run->policy, file, error));
        subject->policy = file;
        at.stage = STAGE_DONE;
    } else if (file_exists(run->checkpoint)) {
        TRY(checkpoint_open(subject->arena, run, file, &at, error));
    }
    *stage = at.stage;
    return TOPS_OK;
}

static tops_status describe_run(const char *folder, const char *name, int threads, json_t *runs,
                                tops_error *error) {
    SCOPED_ARENA(scratch);
    Subject subject = {&scratch, .notes = arena_json(&scratch, json_array())};
    json_t *config, *training, *evaluations, *flow = json_null();
    Recipe recipe;
    TensorFile latest = {0};
    Stage stage;
    TRY(run_name(&scratch, folder, &subject.run, error));
    TRY(read_settings(&subject, &config, &recipe, error));
    TRY(open_latest(&subject, &latest, &stage, error));
    TRY(describe_training(&subject, &training, error));
    TRY(describe_evaluations(&subject, &evaluations, error));
    const Method *method = &recipe.method;
    if (method->fits_flow && stage >= STAGE_CONTINUATION)
        TRY(describe_flow(&subject, &latest, threads, &flow, error));

    json_t *described = json_fields(
        {"name", json_any_text(name)}, {"finished", json_boolean(subject.policy)},
        {"stage", json_string(stage_name(stage))}, {"fits_flow", json_boolean(method->fits_flow)},
        {"network_evaluations",
         json_integer(solver_evaluations(method->solver, method->solver_steps))},
        {"parameters", json_member(json_object_get(latest.config, "training"), "parameters")},
        {"datasets", dataset_names(&scratch, json_object_get(config, "datasets"))},
        {"settings", json_member(config, "settings")}, {"training", json_incref(training)},
        {"evaluations", json_incref(evaluations)}, {"flow", json_incref(flow)},
        {"notes", json_incref(subject.notes)});
    json_push(&scratch, runs, described);
    return arena_check(&scratch, error);
}

tops_status describe_runs(Arena *arena, const char *const *folders, int count, int threads,
                          json_t **runs, tops_error *error) {
    *runs = arena_json(arena, json_array());
    for (int i = 0; i < count; i++) {
        const char *name = run_title(arena, folders, count, i);
        TRY(arena_check(arena, error));
        TRY(describe_run(folders[i], name, threads, *runs, error));
    }
    return TOPS_OK;
}
