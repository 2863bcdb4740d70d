// The stages of metrics.jsonl: when each ended, and the loss along the way.
#include "report/sections.h"

#include "base/file.h"
#include "report/values.h"

#include <string.h>

enum { MOST_POINTS = 300 }; // of a stage; more lines than this are averaged in runs

typedef struct {
    const char *stage;
    double updates, seconds, loss; // the loss is NaN in a stage that does not learn
} Line;

// A last line without its end is still being written, or was cut by a kill.
static tops_status read_lines(Arena *arena, const char *path, Line **lines, int64_t *count,
                              tops_error *error) {
    Bytes text = {"", 0};
    if (file_exists(path))
        TRY(file_read(arena, path, &text, error));
    const char *start = text.data, *end = start + text.size;
    *count = 0;
    for (const char *c = start; c < end; c++)
        *count += *c == '\n';
    *lines = NEW(arena, Line, *count);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < *count; i++) {
        size_t length = (const char *)rawmemchr(start, '\n') - start;
        json_t *object = json_loadb(start, length, 0, NULL);
        Line *line = &(*lines)[i];
        line->loss = NAN;
        if (!arena_json(arena, object) ||
            json_unpack(object, "{s:s, s:F, s:F, s?F}", "stage", &line->stage, "updates",
                        &line->updates, "seconds", &line->seconds, "loss", &line->loss) != 0)
            return FAIL(error, TOPS_ERROR_DATA, "%s is damaged at line %ld", path, (long)i + 1);
        start += length + 1;
    }
    return TOPS_OK;
}

// As [updates, loss].
static json_t *describe_losses(const Line *lines, int64_t count) {
    json_t *points = json_array();
    int64_t point_count = isnan(lines->loss) ? 0 : MIN(count, MOST_POINTS);
    for (int64_t point = 0; point < point_count; point++) {
        int64_t first = count * point / point_count, end = count * (point + 1) / point_count;
        double sum = 0;
        for (int64_t i = first; i < end; i++)
            sum += lines[i].loss;
        json_add(&points, json_pack("[I,o]", (json_int_t)llround(lines[end - 1].updates),
                                    json_figure(sum / (double)(end - first))));
    }
    return points;
}

tops_status describe_training(Subject *subject, json_t **training, tops_error *error) {
    SCOPED_ARENA(scratch);
    Line *lines;
    int64_t count;
    TRY(read_lines(&scratch, subject->run.metrics, &lines, &count, error));
    json_t *stages = json_array();
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(lines[end].stage, lines[first].stage) == 0)
            end++;
        const Line *last = &lines[end - 1];
        json_add(&stages, json_fields({"stage", json_string(last->stage)},
                                      {"updates", json_integer(llround(last->updates))},
                                      {"seconds", json_real(last->seconds)},
                                      {"losses", describe_losses(lines + first, end - first)}));
    }
    *training = arena_json(subject->arena, stages);
    return arena_check(subject->arena, error);
}
