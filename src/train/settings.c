#include "train/settings.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static json_t *fingerprint(uint64_t hash) {
    return json_sprintf("%016" PRIx64, hash);
}

static uint64_t hash_wordings(const Language *language) {
    uint64_t hash = 0;
    for (const Wording *w = language->wordings; w < language->wordings + language->wording_count;
         w++)
        hash = XXH3_64bits_withSeed(w->text, strlen(w->text), hash + w->task);
    return hash;
}

static json_t *describe_rotations(const Coding *coding) {
    json_t *rotations = json_array();
    for (int i = 0; i < coding->rotation_count; i++)
        json_add(&rotations, json_sprintf("%s:%d", rotation_name(coding->rotations[i].kind),
                                          coding->rotations[i].first));
    return rotations;
}

// In the order that best explains a difference: what the user typed, then what follows from it.
json_t *settings_describe(const Trainer *trainer, const char *vision_model) {
    const Lesson *lesson = trainer->lesson;
    const Recipe *recipe = &lesson->recipe;
    const Demos *demos = &lesson->demos;
    return json_fields(
        {"preset", json_string(recipe->preset.name)}, {"method", json_string(recipe->method.name)},
        {"minutes", json_real_or_null(recipe->minutes)},
        {"steps", recipe->steps ? json_integer(recipe->steps) : json_null()},
        {"batch", json_integer(recipe->pace.batch)},
        {"horizon", json_integer(trainer->network.horizon)},
        {"rate", json_real(recipe->preset.optimiser.rate)}, {"seed", json_integer(recipe->seed)},
        {"init", json_text_or_null(lesson->parent ? lesson->parent->file.checksum : NULL)},
        {"state", json_string(demos->state.spec)}, {"action", json_string(demos->action.spec)},
        {"cameras", json_string(demos->camera_spec)},
        {"orientation", json_text_or_null(lesson->description.orientation)},
        {"targets", json_string(coding_relative_count(&trainer->coding) ? "relative" : "absolute")},
        {"rotations", describe_rotations(&trainer->coding)},
        {"action_shift", json_integer(lesson->description.data.action_shift)},
        {"holdout", json_real(lesson->description.data.holdout)},
        {"fps", json_real_or_null(demos->fps)},
        {"text_model", json_text_or_null(lesson->language->model)},
        {"vision_model", json_text_or_null(vision_model)}, {"episodes", json_integer(demos->count)},
        {"frames", json_integer(demos->frames)},
        {"data_fingerprint", fingerprint(demos->fingerprint)},
        {"wordings_fingerprint", fingerprint(hash_wordings(lesson->language))},
        {"network", network_config_to_json(&trainer->network)});
}

tops_status settings_compare(const json_t *theirs, json_t *ours, tops_error *error) {
    const char *key;
    json_t *our;
    json_object_foreach (ours, key, our) {
        json_t *their = json_object_get(theirs, key);
        if (json_equal(their, our))
            continue;
        SCOPED_ARENA(scratch);
        size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(7);
        const char *their_text = arena_json_text(&scratch, their ? their : json_null(), flags);
        const char *our_text = arena_json_text(&scratch, our, flags);
        TRY(arena_check(&scratch, error));
        return FAIL(error, TOPS_ERROR_DATA, "its %s is %.300s, not %.300s", key, their_text,
                    our_text);
    }
    return TOPS_OK;
}
