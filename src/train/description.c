#include "train/description.h"

#include "base/image.h"
#include "base/json.h"

#include <string.h>

json_t *description_to_json(const Description *description, const Demos *demos) {
    const DataOptions *data = &description->data;
    return json_fields(
        {"state", json_string(demos->state.spec)}, {"action", json_string(demos->action.spec)},
        {"cameras", json_string(demos->camera_spec)},
        {"orientation", json_text_or_null(description->orientation)},
        {"action_shift", json_integer(data->action_shift)}, {"fps", json_real_or_null(data->fps)},
        {"declared_fps", json_real_or_null(demos->declared_fps)},
        {"task", json_texts(data->tasks, data->task_count)},
        {"rename", json_texts(data->renames, data->rename_count)},
        {"keep_idle", json_boolean(data->keep_idle)}, {"holdout", json_real(data->holdout)});
}

static void inherit_text(const char **option, const json_t *recorded, const char *key) {
    if (!*option)
        *option = json_string_value(json_object_get(recorded, key));
}

static tops_status inherit_renames(Arena *arena, const json_t *recorded, DataOptions *data,
                                   tops_error *error) {
    const char **renames = NEW(arena, const char *, json_array_size(recorded));
    TRY(arena_check(arena, error));
    for (size_t i = 0; i < json_array_size(recorded); i++)
        if (json_is_string(json_array_get(recorded, i)))
            renames[data->rename_count++] = json_string_value(json_array_get(recorded, i));
    data->renames = renames;
    data->renames_recorded = true;
    return TOPS_OK;
}

tops_status description_inherit(Arena *arena, Description *description, const tops_policy *policy,
                                tops_error *error) {
    const json_t *recorded = json_object_get(policy->config, "data");
    DataOptions *data = &description->data;
    inherit_text(&data->state, recorded, "state");
    inherit_text(&data->action, recorded, "action");
    inherit_text(&data->cameras, recorded, "cameras");
    inherit_text(&description->orientation, recorded, "orientation");
    if (!description->shift_given)
        data->action_shift = (int)json_integer_value(json_object_get(recorded, "action_shift"));
    if (!description->holdout_given)
        data->holdout = json_number_value(json_object_get(recorded, "holdout"));
    if (!data->fps)
        data->fps = json_number_value(json_object_get(recorded, "fps"));
    data->keep_idle |= json_is_true(json_object_get(recorded, "keep_idle"));
    data->image_side = policy->network.image_side;
    return data->rename_count
               ? TOPS_OK
               : inherit_renames(arena, json_object_get(recorded, "rename"), data, error);
}

static bool part_fits(const Part *part, const tops_input *input) {
    return strcmp(part->key, input->key) == 0 && part->shape.rank == input->rank &&
           memcmp(part->shape.sizes, input->shape, input->rank * sizeof(int64_t)) == 0;
}

tops_status check_demos_fit(const Demos *demos, const tops_policy *policy, tops_error *error) {
    const tops_input *cameras = policy_cameras(policy);
    if (demos->action.size != policy->coding.action_size)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the data's actions have %d numbers, and the policy's have %d",
                    demos->action.size, policy->coding.action_size);
    if (demos->state.part_count != cameras - policy->inputs ||
        demos->camera_count != policy->network.camera_count)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the data has %d keys of state and %d cameras, and the policy has %td and %d",
                    demos->state.part_count, demos->camera_count, cameras - policy->inputs,
                    policy->network.camera_count);
    for (int i = 0; i < demos->state.part_count; i++)
        if (!part_fits(&demos->state.parts[i], &policy->inputs[i]))
            return FAIL(error, TOPS_ERROR_DATA,
                        "the data's '%s' is not the policy's '%s', by its name or its shape",
                        demos->state.parts[i].key, policy->inputs[i].key);
    for (int i = 0; i < demos->camera_count; i++) {
        const Camera *camera = &demos->cameras[i];
        if (strcmp(camera->key, cameras[i].key) != 0 ||
            !same_aspect(camera->height, camera->width, cameras[i].shape[0], cameras[i].shape[1]))
            return FAIL(
                error, TOPS_ERROR_DATA,
                "the data's camera '%s' is not the policy's '%s', by its name or its aspect ratio",
                camera->key, cameras[i].key);
    }
    tops_status status =
        check_same_order(demos->state.names, policy->state_names, demos->state.size, error);
    if (status == TOPS_OK)
        status =
            check_same_order(demos->action.names, policy->action_names, demos->action.size, error);
    return error_context(status, error, "the data and the policy");
}
