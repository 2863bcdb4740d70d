// No format says what its arrays are for, so roles come from the words that people use in keys.
#include "data/reader.h"

#include <string.h>

static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

static const char observation_words[] = "obs observation observations";
static const char other_time_words[] = "next prev previous last initial";
static const char action_words[] = "action actions";
static const char picture_words[] = "camera cam image images img rgb depth segmentation";
static const char not_colour_words[] =
    "depth depths disparity distance normals seg segmentation segmentations mask masks cloud "
    "pointcloud xyz feature features embedding embeddings";
static const char derived_words[] =
    "keypoint keypoints contacts reward rewards done dones success terminal terminated truncated "
    "time timestamp timestamps timestep index stage demo privileged mask cloud pointcloud lang "
    "language command cmd desired";
static const char object_words[] =
    "object objects obj cube block goal target scene env environment full to";
static const char robot_words[] =
    "state robot agent arm proprio eef ee effector tcp joint joints qpos qvel gripper finger "
    "fingers hand wrist force torque wrench";

// Moves `text` to its next run of letters, and returns the length of that run.
static size_t next_word(const char **text) {
    *text += strcspn(*text, letters);
    return strspn(*text, letters);
}

static bool has_any(const char *text, const char *words) {
    for (size_t length; (length = next_word(&text)) > 0; text += length) {
        const char *word = words;
        for (size_t word_length; (word_length = next_word(&word)) > 0; word += word_length)
            if (word_length == length && strncasecmp(text, word, length) == 0)
                return true;
    }
    return false;
}

// A stack of pose matrices is too small to pass without the name, and any table might be grey.
static bool is_picture(const char *location, Shape shape) {
    enum { MOST_CHANNELS = 4, SHORTEST_SIDE = 8 };
    if (shape.rank != 2 && shape.rank != 3)
        return false;
    PictureAxes axes = picture_axes(shape);
    bool is_large = MIN(axes.height, axes.width) >= SHORTEST_SIDE;
    bool is_named = has_any(location, picture_words);
    return shape.rank == 2 ? is_large && is_named
                           : axes.channels <= MOST_CHANNELS && (is_large || is_named);
}

static bool is_simulator_state(const char *location) {
    const char *slash = strrchr(location, '/');
    return strcmp(slash ? slash + 1 : location, "states") == 0;
}

FieldRole guess_role(const char *location, Shape shape) {
    bool is_observation = has_any(location, observation_words);
    if (has_any(location, other_time_words) || is_simulator_state(location))
        return FIELD_OTHER;
    if (is_picture(location, shape))
        return picture_axes(shape).channels == 2 || has_any(location, not_colour_words)
                   ? FIELD_OTHER
                   : FIELD_CAMERA;
    if (has_any(location, picture_words) || has_any(location, derived_words))
        return FIELD_OTHER;
    if (has_any(location, action_words))
        return is_observation ? FIELD_OTHER : FIELD_ACTION;
    if (has_any(location, object_words))
        return FIELD_OBJECT;
    if (has_any(location, robot_words))
        return FIELD_STATE;
    return is_observation ? FIELD_OBJECT : FIELD_OTHER;
}
