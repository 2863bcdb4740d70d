// The layout of ALOHA and ACT, a file for each episode: /action, /observations/qpos and
// /observations/images/CAMERA.
#include "data/hdf5/recording.h"

#include <string.h>

// The rest of the text, or NULL if it does not begin so.
static const char *after(const char *prefix, const char *text) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Asked of the name alone, so that depth is left out here as it is anywhere.
static bool holds_pictures(const char *location) {
    return after("observations/images/", location) &&
           guess_role(location, SHAPE(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, 3)) == FIELD_CAMERA;
}

static bool name_field(Field *field) {
    const char *camera = after("observations/images/", field->location);
    const char *observation = after("observations/", field->location);
    field->key = camera ? camera : observation ? observation : field->location;
    field->role = guess_role(field->location, field->shape);
    // Velocities and efforts are recorded, but ALOHA's own policies go by positions alone.
    bool is_unused = strcmp(field->key, "qvel") == 0 || strcmp(field->key, "effort") == 0;
    if (is_unused || (!observation && field->role != FIELD_ACTION))
        field->role = FIELD_OTHER;
    if (field->problem && holds_pictures(field->location))
        field->role = FIELD_CAMERA;
    return strcmp(field->location, "compress_len") != 0; // its first axis is not time
}

static tops_status add_episodes(Recording *recording, const char *label, tops_error *error) {
    Episode episode = {.name = *label ? label : basename(recording->open_path), .task = ""};
    return recording_add_episode(recording, "/", episode, error);
}

static tops_status finish(Recording *recording, tops_error *error) {
    if (!json_object_get(recording->locations, "base_action"))
        return TOPS_OK;
    return dataset_warn(recording->dataset, error,
                        "the key 'action' moves only the arms: a policy that drives the base too "
                        "needs --action action,base_action");
}

const Layout aloha_layout = {.name = "an ALOHA episode",
                             .action = "action",
                             .add_episodes = add_episodes,
                             .name_field = name_field,
                             .holds_pictures = holds_pictures,
                             .finish = finish};
