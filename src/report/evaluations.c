// RUN/evaluations/*.json, and their videos. Other programs write these, so nothing in them is
// trusted, and one that is wrong costs the page only itself.
#include "report/sections.h"

#include "base/file.h"
#include "base/memory.h"
#include "report/values.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define EVALUATION_FORMAT "tops-evaluation"
enum { EVALUATION_VERSION = 1, MOST_VIDEOS = 12 }; // of one evaluation
#define MOST_VIDEO_BYTES (24 * MIB)                // of one run

typedef struct {
    Subject *subject;
    const char *folder; // with links resolved, and a slash at the end
    int64_t video_bytes_left;
} Reader;

typedef struct {
    const char *name; // of its file
    json_t *shown, *videos;
    int is_control, is_variant;
    double episodes;
} Evaluation;

static json_t *data_address(const char *type, Bytes contents) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    SCOPED_ARENA(scratch);
    const uint8_t *bytes = contents.data;
    char *text = NEW(&scratch, char, 4 * divide_up(contents.size, 3) + 1),
         *next = text;
    if (!text)
        return NULL;
    for (int64_t i = 0; i < contents.size; i += 3) {
        int64_t left = contents.size - i;
        uint32_t bits =
            bytes[i] << 16 | (left > 1 ? bytes[i + 1] << 8 : 0) | (left > 2 ? bytes[i + 2] : 0);
        for (int digit = 0; digit < 4; digit++)
            *next++ = digit <= left ? digits[bits >> (18 - 6 * digit) & 63] : '=';
    }
    return json_sprintf("data:%s;base64,%s", type, text);
}

static const char *video_type(const char *file) {
    return fnmatch("*.webm", file, 0) == 0  ? "video/webm"
           : fnmatch("*.mp4", file, 0) == 0 ? "video/mp4"
                                            : NULL;
}

static tops_status embed_video(Reader *reader, json_t *video, json_t *embedded, tops_error *why) {
    const char *file, *task;
    int success;
    if (json_unpack(video, "{s:s, s:s, s:b}", "file", &file, "task", &task, "success", &success))
        return FAIL(why, TOPS_ERROR_DATA, "it needs a file, a task and its success");
    const char *instruction = json_string_value(json_object_get(video, "instruction"));
    if (!video_type(file))
        return FAIL(why, TOPS_ERROR_DATA, "%s is not .webm or .mp4", file);

    SCOPED_ARENA(scratch);
    const char *path = arena_format(&scratch, "%s%s", reader->folder, file);
    TRY(arena_check(&scratch, why));
    char *real = realpath(path, NULL);
    if (!real || !arena_defer(&scratch, free, real))
        return file_fail(why, "find", file);
    if (strncmp(real, reader->folder, strlen(reader->folder)) != 0)
        return FAIL(why, TOPS_ERROR_DATA, "%s leads out of the folder of evaluations", file);
    Bytes contents;
    if (file_map(&scratch, real, &contents, NULL) != TOPS_OK)
        return FAIL(why, TOPS_ERROR_IO, "cannot read %s", file);
    if (contents.size > reader->video_bytes_left)
        return FAIL(why, TOPS_ERROR_DATA, "%s would take the run's videos past %d MiB", file,
                    (int)(MOST_VIDEO_BYTES / MIB));
    reader->video_bytes_left -= contents.size;
    json_t *shown = json_fields(
        {"task", json_string(task)}, {"instruction", json_text_or_null(instruction)},
        {"success", json_boolean(success)}, {"address", data_address(video_type(file), contents)});
    json_push(reader->subject->arena, embedded, shown);
    return TOPS_OK;
}

static void embed_videos(Reader *reader, const Evaluation *evaluation) {
    json_t *embedded = json_object_get(evaluation->shown, "videos");
    size_t count = json_array_size(evaluation->videos);
    for (size_t i = 0; i < MIN(count, MOST_VIDEOS); i++) {
        tops_error why;
        if (embed_video(reader, json_array_get(evaluation->videos, i), embedded, &why) != TOPS_OK)
            subject_note(reader->subject, "A video of %s is left out: %s.", evaluation->name,
                         why.message);
    }
    if (count > MOST_VIDEOS)
        subject_note(reader->subject, "Only the first %d of the %zu videos of %s are shown.",
                     MOST_VIDEOS, count, evaluation->name);
}

// The figures of the whole evaluation, or of one task, which the member `name_key` names.
static tops_status read_score(Arena *arena, json_t *object, const char *name_key, json_t **score,
                              tops_error *why) {
    const char *name;
    double success, low, high, episodes, successes;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, 0, "{s:s, s:F, s:[FF], s:F, s:F}", name_key, &name,
                       "success", &success, "interval", &low, &high, "episodes", &episodes,
                       "successes", &successes) != 0)
        return FAIL(why, TOPS_ERROR_DATA, "%s", problem.text);
    if (!(0 <= low && low <= high && high <= 1 && 0 <= successes && successes <= episodes &&
          1 <= episodes && episodes <= INT32_MAX && fabs(success - successes / episodes) < 0.006))
        return FAIL(why, TOPS_ERROR_DATA, "the figures of '%s' are impossible", name);
    *score = arena_json(arena, json_pack("{s:s, s:f, s:[ff], s:i, s:i}", name_key, name, "success",
                                         success, "interval", low, high, "episodes", (int)episodes,
                                         "successes", (int)successes));
    return arena_check(arena, why);
}

static tops_status check_belongs(const Subject *subject, json_t *file, tops_error *why) {
    const char *format, *policy;
    double version;
    if (json_unpack(file, "{s:s, s:F}", "format", &format, "version", &version) != 0 ||
        strcmp(format, EVALUATION_FORMAT) != 0)
        return FAIL(why, TOPS_ERROR_DATA, "it is not a " EVALUATION_FORMAT " file");
    if (version != EVALUATION_VERSION)
        return FAIL(why, TOPS_ERROR_UNSUPPORTED,
                    "it has version %g, and this tops reads version %d", version,
                    EVALUATION_VERSION);
    if (json_unpack(file, "{s:s}", "policy", &policy) != 0 || !subject->policy ||
        strcmp(policy, subject->policy->checksum) != 0)
        return FAIL(why, TOPS_ERROR_DATA, "it is not of the run's present policy");
    return TOPS_OK;
}

static tops_status read_evaluation(const Reader *reader, Evaluation *evaluation, tops_error *why) {
    Arena *arena = reader->subject->arena;
    const char *path = arena_format(arena, "%s%s", reader->folder, evaluation->name);
    Bytes text;
    if (!path || file_map(arena, path, &text, NULL) != TOPS_OK)
        return FAIL(why, TOPS_ERROR_IO, "it cannot be read");
    // A seed can be past what jansson's integers hold.
    json_t *file = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL), *tasks, *task;
    if (!file || !arena_json(arena, file))
        return FAIL(why, TOPS_ERROR_DATA, "it is not valid JSON");
    TRY(check_belongs(reader->subject, file, why));
    TRY(read_score(arena, file, "title", &evaluation->shown, why));
    json_error_t problem;
    if (json_unpack_ex(file, &problem, 0, "{s:F, s:o, s?b, s?b, s?o}", "episodes",
                       &evaluation->episodes, "tasks", &tasks, "control", &evaluation->is_control,
                       "variant", &evaluation->is_variant, "videos", &evaluation->videos) != 0)
        return FAIL(why, TOPS_ERROR_DATA, "%s", problem.text);

    json_t *scores = arena_json(arena, json_array()), *score;
    size_t index;
    json_array_foreach (tasks, index, task) {
        TRY(read_score(arena, task, "task", &score, why));
        json_push(arena, scores, json_incref(score));
    }
    json_t *more = json_fields({"control", json_boolean(evaluation->is_control)},
                               {"tasks", json_incref(scores)}, {"videos", json_array()});
    static const char *const optional[] = {"evaluations", "refused_instructions",
                                           "refused_observations", "other_tasks", "score"};
    for (int i = 0; i < LENGTH(optional); i++)
        if (json_is_number(json_object_get(file, optional[i])))
            arena->failed |= json_object_set_new(more, optional[i], json_member(file, optional[i]));
    arena->failed |= json_object_update_new(evaluation->shown, more) != 0;
    return TOPS_OK;
}

// The first is the headline: the largest with the usual settings, never the best.
static int by_weight(const void *a, const void *b) {
    const Evaluation *left = a, *right = b;
    if (left->is_control != right->is_control)
        return left->is_control - right->is_control;
    if (left->is_variant != right->is_variant)
        return left->is_variant - right->is_variant;
    if (left->episodes != right->episodes)
        return left->episodes > right->episodes ? -1 : 1;
    return strcmp(left->name, right->name);
}

static int is_json(const struct dirent *entry) {
    return fnmatch("*.json", entry->d_name, FNM_PERIOD) == 0;
}

tops_status describe_evaluations(Subject *subject, json_t **evaluations, tops_error *error) {
    Arena *arena = subject->arena;
    const char *folder = subject->run.evaluations;
    *evaluations = arena_json(arena, json_array());
    TRY(arena_check(arena, error));
    if (!file_is_folder(folder))
        return TOPS_OK;
    struct dirent **entries;
    char *real = arena_defer(arena, free, realpath(folder, NULL));
    int file_count = real ? scandir(real, &entries, is_json, alphasort) : -1, count = 0;
    if (file_count < 0)
        return file_fail(error, "read", folder);
    for (int i = 0; i < file_count; i++)
        arena_defer(arena, free, entries[i]);
    arena_defer(arena, free, entries);
    Reader reader = {subject, arena_format(arena, "%s/", real), MOST_VIDEO_BYTES};
    Evaluation *found = NEW(arena, Evaluation, file_count);
    TRY(arena_check(arena, error));

    for (int i = 0; i < file_count; i++) {
        tops_error why;
        Evaluation evaluation = {.name = entries[i]->d_name};
        if (read_evaluation(&reader, &evaluation, &why) == TOPS_OK)
            found[count++] = evaluation;
        else
            subject_note(subject, "The evaluation %s is left out: %s.", evaluation.name,
                         why.message);
    }
    qsort(found, count, sizeof *found, by_weight);
    for (int i = 0; i < count; i++) {
        embed_videos(&reader, &found[i]);
        json_push(arena, *evaluations, json_incref(found[i].shown));
    }
    return arena_check(arena, error);
}
