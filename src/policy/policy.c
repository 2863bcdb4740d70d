#include "policy/policy.h"

#include "base/file.h"
#include "nn/weights.h"

#include <string.h>

static tops_status read_texts(Arena *arena, const json_t *config, const char *key, int count,
                              const char *const **texts, tops_error *error) {
    const json_t *array = json_object_get(config, key);
    if (json_array_size(array) != (size_t)count)
        return FAIL(error, TOPS_ERROR_DATA, "'%s' does not have %d entries", key, count);
    const char **found = NEW(arena, const char *, count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < count; i++) {
        found[i] = json_string_value(json_array_get(array, i));
        if (!found[i])
            return FAIL(error, TOPS_ERROR_DATA, "an entry of '%s' is not text", key);
    }
    *texts = found;
    return TOPS_OK;
}

int input_size(const tops_input *input) {
    int64_t size = 1;
    for (int axis = 0; axis < input->rank; axis++)
        size *= input->shape[axis];
    return (int)size;
}

static bool read_input(json_t *entry, bool is_camera, tops_input *input) {
    json_t *shape;
    if (json_unpack(entry, "{s:s, s:o}", "key", &input->key, "shape", &shape) != 0)
        return false;
    input->type = is_camera ? TOPS_UINT8 : TOPS_FLOAT32;
    input->rank = (int)MIN(json_array_size(shape), TOPS_MAX_RANK);
    int64_t size = 1;
    for (int axis = 0; axis < input->rank; axis++) {
        input->shape[axis] = json_integer_value(json_array_get(shape, axis));
        if (input->shape[axis] < 1 ||
            input->shape[axis] > (is_camera ? MAX_IMAGE_SIDE : MAX_STATE_SIZE / size))
            return false;
        size *= is_camera ? 1 : input->shape[axis];
    }
    if (is_camera)
        return input->rank == 3 && input->shape[2] == 3;
    return input->rank >= 1 && input->rank < TOPS_MAX_RANK; // leaving an axis for history
}

static tops_status read_inputs(tops_policy *policy, tops_error *error) {
    const json_t *entries = json_object_get(policy->config, "inputs");
    policy->input_count = (int)json_array_size(entries);
    tops_input *inputs = NEW(&policy->arena, tops_input, policy->input_count);
    TRY(arena_check(&policy->arena, error));
    int parts = policy->input_count - policy->network.camera_count;
    int64_t size = 0;
    for (int i = 0; i < policy->input_count; i++) {
        if (!read_input(json_array_get(entries, i), i >= parts, &inputs[i]))
            return FAIL(error, TOPS_ERROR_DATA, "input %d is invalid", i);
        size += i < parts ? input_size(&inputs[i]) : 0;
    }
    if (parts < 0 || size != policy->network.state_size)
        return FAIL(error, TOPS_ERROR_DATA, "its inputs do not fit its network");
    policy->inputs = inputs;
    return TOPS_OK;
}

static tops_status read_config(tops_policy *policy, tops_error *error) {
    Arena *arena = &policy->arena;
    json_t *config = policy->config, *network, *fps;
    const char *solver;
    json_error_t problem;
    if (json_unpack_ex(config, &problem, 0, "{s:o, s:o, s:i, s:s, s:i, s:b, s:{s:s}}", "network",
                       &network, "fps", &fps, "executed", &policy->executed, "solver", &solver,
                       "solver_steps", &policy->solver_steps, "reads_own_wording",
                       &policy->reads_own_wording, "training", "preset", &policy->preset) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "%s", problem.text);
    TRY(network_config_from_json(network, &policy->network, error));
    TRY(solver_named(solver, &policy->solver, error));
    policy->fps = json_number_value(fps);
    if (policy->executed < 1 || policy->executed > policy->network.horizon || policy->fps < 0 ||
        policy->solver_steps < 1 || policy->solver_steps > MAX_SOLVER_STEPS)
        return FAIL(error, TOPS_ERROR_DATA,
                    "its rate, executed actions or solver steps are invalid");

    json_t *orientation = json_object_get(json_object_get(config, "data"), "orientation");
    TRY(orientation_named(json_string_value(orientation), &policy->orientation, error));
    TRY(read_inputs(policy, error));
    return read_texts(arena, config, "state_names", policy->network.state_size,
                      &policy->state_names, error);
}

static tops_status load_actions(tops_policy *policy, const TensorFile *file, tops_error *error) {
    Arena *arena = &policy->arena;
    const NetworkConfig *sizes = &policy->network;
    // A code is never shorter than its action.
    int size = (int)MIN(json_array_size(json_object_get(policy->config, "action_names")),
                        (size_t)sizes->action_size);
    TRY(read_texts(arena, policy->config, "action_names", size, &policy->action_names, error));
    TRY(envelope_load(arena, file, sizes->state_size, size, &policy->envelope, error));
    return coding_load(arena, file, &policy->envelope, sizes->action_size, &policy->coding, error);
}

static tops_status load(tops_policy *policy, const TensorFile *file, tops_error *error) {
    Arena *arena = &policy->arena;
    policy->config = arena_json(arena, json_incref(file->config));
    policy->config_text = arena_json_text(arena, policy->config, JSON_COMPACT);
    TRY(arena_check(arena, error));
    TRY(read_config(policy, error));

    const NetworkConfig *sizes = &policy->network;
    TRY(load_actions(policy, file, error));
    TRY(language_load(arena, file, sizes->task_count, &policy->language, error));
    if (policy->language->embedding_size != sizes->text_size)
        return FAIL(error, TOPS_ERROR_DATA, "its text embeddings do not fit its network");
    TRY(flow_load(arena, file, chunk_size(sizes), sizes->task_count, &policy->flow, error));
    // A CPU has answered for the small network before a GPU has begun.
    if (!policy->backend)
        TRY(backend_named(sizes->architecture == ARCHITECTURE_MLP ? "cpu" : "auto",
                          &policy->backend, error));
    TRY(flow_share(arena, policy->flow, policy->backend->share, &policy->shared_flow, error));
    SCOPED_ARENA(scratch);
    Network *network;
    TRY(network_build(&scratch, sizes, (NetworkUse){.observations = 1, .chunks = 1}, &network,
                      error));
    return weights_load_packed(arena, &network->graph, file, policy->backend, &policy->weights,
                               error);
}

tops_status policy_from_tensors(const TensorFile *file, const Backend *backend,
                                tops_policy **policy, tops_error *error) {
    Arena arena = {0};
    tops_policy *self = NEW(&arena, tops_policy, 1);
    TRY(arena_check(&arena, error));
    *self = (tops_policy){.arena = arena, .backend = backend};
    tops_status status = load(self, file, error);
    if (status == TOPS_OK)
        *policy = self;
    else
        tops_policy_close(self);
    return status;
}

tops_status policy_open_file(Arena *arena, const char *path, const char *device, TensorFile *file,
                             tops_policy **policy, tops_error *error) {
    if (file_is_folder(path))
        return FAIL(error, TOPS_ERROR_IO,
                    "%s is a folder: a finished run has its policy in policy.safetensors", path);
    const Backend *backend = NULL;
    if (!backend_is_auto(device))
        TRY(backend_named(device, &backend, error));
    TRY(tensors_open(arena, POLICY_FORMAT, path, file, error));
    tops_status status = policy_from_tensors(file, backend, policy, error);
    if (status != TOPS_OK && status != TOPS_ERROR_MEMORY)
        status = TOPS_ERROR_DATA; // whatever was wrong, it came from the file
    return error_context(status, error, "cannot load %s", path);
}

tops_status tops_policy_open(const char *path, const char *device, tops_policy **policy,
                             tops_error *error) {
    if (!path || !policy)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the path or the policy's address is NULL");
    SCOPED_ARENA(scratch);
    TensorFile file;
    return policy_open_file(&scratch, path, device, &file, policy, error);
}

void tops_policy_close(tops_policy *policy) {
    if (policy)
        arena_free(&policy->arena);
}

static void close_policy(void *policy) {
    tops_policy_close(policy);
}

tops_status policy_keep(Arena *arena, tops_policy *policy, tops_error *error) {
    arena_defer(arena, close_policy, policy);
    return arena_check(arena, error);
}

const char *tops_version(void) {
    return TOPS_VERSION;
}

int tops_policy_input_count(const tops_policy *policy) {
    return policy->input_count;
}

const tops_input *tops_policy_input(const tops_policy *policy, int index) {
    return index >= 0 && index < policy->input_count ? &policy->inputs[index] : NULL;
}

int tops_policy_action_size(const tops_policy *policy) {
    return policy->coding.action_size;
}

int tops_policy_horizon(const tops_policy *policy) {
    return policy->network.horizon;
}

const char *tops_policy_action_name(const tops_policy *policy, int index) {
    return index >= 0 && index < policy->coding.action_size ? policy->action_names[index] : NULL;
}

int tops_policy_task_count(const tops_policy *policy) {
    return policy->network.task_count;
}

const char *tops_policy_task(const tops_policy *policy, int index) {
    return index >= 0 && index < policy->network.task_count ? policy->language->wordings[index].text
                                                            : NULL;
}

double tops_policy_fps(const tops_policy *policy) {
    return policy->fps;
}

const char *tops_policy_config(const tops_policy *policy) {
    return policy->config_text;
}
