#include "train/parent.h"

#include "data/agreement.h"

#include <math.h>
#include <string.h>

tops_status parent_open(Arena *arena, const char *path, Parent **parent, tops_error *error) {
    Parent *self = *parent = NEW(arena, Parent, 1);
    const Backend *backend;
    TRY(arena_check(arena, error));
    TRY(backend_named("cpu", &backend, error));
    TRY(tensors_open(arena, POLICY_FORMAT, path, &self->file, error));
    TRY(error_context(policy_from_tensors(&self->file, backend, &self->policy, error), error,
                      "cannot load %s", path));
    TRY(policy_keep(arena, self->policy, error));
    return seen_load(arena, &self->file, &self->seen, error);
}

static tops_status fail_to_change(const char *option, tops_error *error) {
    return FAIL(error, TOPS_ERROR_DATA,
                "--init keeps the policy's %s: leave that option out, or train afresh", option);
}

tops_status parent_guide(Arena *arena, const Parent *parent, const RecipeOptions *options,
                         Lesson *lesson, tops_error *error) {
    const tops_policy *policy = parent->policy;
    RecipeOptions inherited = *options;
    inherited.preset = policy->preset;
    if (options->preset && strcmp(options->preset, policy->preset) != 0)
        return fail_to_change("--preset", error);
    if (options->horizon && options->horizon != policy->network.horizon)
        return fail_to_change("--horizon", error);
    TRY(recipe_choose(&inherited, &lesson->recipe, error));
    lesson->recipe.preset.network = policy->network;
    return description_inherit(arena, &lesson->description, policy, error);
}

static tops_status check_same_reading(const Parent *parent, const Lesson *lesson,
                                      tops_error *error) {
    const tops_policy *policy = parent->policy;
    const Demos *demos = &lesson->demos;
    const char *state = "", *action = "";
    json_t *recorded = json_object_get(policy->config, "data");
    json_unpack(recorded, "{s:s, s:s}", "state", &state, "action", &action);
    if (strcmp(state, demos->state.spec) != 0)
        return fail_to_change("--state", error);
    if (strcmp(action, demos->action.spec) != 0)
        return fail_to_change("--action", error);
    // An inherited --fps corrects the rate that the earlier data declared, and no other.
    double declared = json_number_value(json_object_get(recorded, "declared_fps"));
    bool is_as_before = !rates_differ(demos->declared_fps, declared ? declared : policy->fps) ||
                        !rates_differ(demos->declared_fps, policy->fps);
    if ((rates_differ(demos->fps, policy->fps) || !is_as_before) && !lesson->description.data.mix)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the policy runs at %g Hz, and the data at %g: pass --mix to go on from it",
                    policy->fps, is_as_before ? demos->fps : demos->declared_fps);
    return check_demos_fit(demos, policy, error);
}

// An object from each text to its wording's task.
static json_t *index_wordings(Arena *arena, const Wording *wordings, int count) {
    json_t *tasks = arena_json(arena, json_object());
    for (int i = 0; i < count; i++)
        arena->failed |=
            json_object_set_new(tasks, wordings[i].text, json_integer(wordings[i].task));
    return tasks;
}

// Two tasks are the same if they share a wording, which holds through a renaming. A task that had
// no text is known by its episodes.
tops_status parent_match(Arena *arena, Parent *parent, const Lesson *lesson, bool forget,
                         tops_error *error) {
    TRY(check_same_reading(parent, lesson, error));
    const Demos *demos = &lesson->demos;
    const Language *known = parent->policy->language;
    const json_t *known_tasks = index_wordings(arena, known->wordings, known->wording_count);
    int32_t *tasks = NEW(arena, int32_t, demos->task_count);
    bool *goes_on = NEW(arena, bool, known->task_count);
    TRY(arena_check(arena, error));
    memset(tasks, -1, demos->task_count * sizeof(int32_t));
    for (const Wording *w = demos->wordings; w < demos->wordings + demos->wording_count; w++) {
        const json_t *match = json_object_get(known_tasks, w->text);
        if (!match)
            continue;
        goes_on[json_integer_value(match)] = true;
        if (tasks[w->task] < 0)
            tasks[w->task] = (int32_t)json_integer_value(match);
    }
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        if (!*known->wordings[0].text && seen_has(parent->seen, demos, demo)) {
            goes_on[0] = true;
            tasks[demo->task] = 0;
        }
    parent->tasks = tasks;
    for (int task = 0; task < known->task_count && !forget; task++)
        if (!goes_on[task])
            return FAIL(
                error, TOPS_ERROR_DATA,
                "the policy knows '%.300s', and would forget it without its demonstrations: give "
                "the earlier data too, or pass --forget",
                *known->wordings[task].text ? known->wordings[task].text : "a task without text");
    return TOPS_OK;
}

tops_status parent_add_wordings(const Parent *parent, int task_count, Wording *wordings, int *count,
                                tops_error *error) {
    SCOPED_ARENA(scratch);
    const Language *known = parent->policy->language;
    const json_t *present = index_wordings(&scratch, wordings, *count);
    int32_t *successors = NEW(&scratch, int32_t, known->task_count);
    TRY(arena_check(&scratch, error));
    memset(successors, -1, known->task_count * sizeof(int32_t));
    for (int task = task_count - 1; task >= 0; task--)
        if (parent->tasks[task] >= 0)
            successors[parent->tasks[task]] = task;
    for (const Wording *w = known->wordings; w < known->wordings + known->wording_count; w++)
        if (*w->text && successors[w->task] >= 0 && !json_object_get(present, w->text))
            wordings[(*count)++] = (Wording){w->text, successors[w->task]};
    return TOPS_OK;
}

tops_status parent_check_embeddings(const Parent *parent, const Language *language,
                                    tops_error *error) {
    const Language *known = parent->policy->language;
    int64_t size = known->embedding_size;
    bool same = size == 0 || size == language->embedding_size;
    for (int i = 0; i < language->wording_count && size && same; i++) {
        if (strcmp(language->wordings[i].text, known->wordings[0].text) != 0)
            continue;
        for (int64_t j = 0; j < size; j++)
            same &= fabsf(language->embeddings[i * size + j] - known->embeddings[j]) < 1e-3f;
    }
    return same ? TOPS_OK : fail_to_change("--text-model", error);
}

tops_status parent_check_coding(const Parent *parent, const Description *description,
                                const Coding *asked, tops_error *error) {
    const Coding *known = &parent->policy->coding;
    if (description->targets &&
        (coding_relative_count(asked) > 0) != (coding_relative_count(known) > 0))
        return fail_to_change("--targets", error);
    if (description->rotation_count &&
        (asked->rotation_count != known->rotation_count ||
         memcmp(asked->rotations, known->rotations, known->rotation_count * sizeof(Rotation)) != 0))
        return fail_to_change("--rotation", error);
    return TOPS_OK;
}
