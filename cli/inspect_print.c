// A dataset's check-up on about one screen. The JSON has the whole of each list.
#include "inspect.h"
#include "output.h"

enum { MOST_LINES = 12 }; // of one list

static long long number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void print_line(const char *label, size_t index, size_t count, const char *text) {
    if (index < MOST_LINES && text)
        say(stdout, "  %-9s %s", index == 0 ? label : "", text);
    else if (index == MOST_LINES)
        say(stdout, "  %-9s and %zu more (--json lists them)", "", count - MOST_LINES);
}

static void print_texts(const char *label, const json_t *texts) {
    for (size_t i = 0; i < json_array_size(texts); i++)
        print_line(label, i, json_array_size(texts), json_string_value(json_array_get(texts, i)));
}

static const char *counted(Arena *arena, long long count, const char *thing) {
    const char *text = arena_format(arena, "%lld %s%s", count, thing, count == 1 ? "" : "s");
    return text ? text : "";
}

static void print_counts(Arena *arena, const char *lead, const json_t *about) {
    say(stdout, "%s %s, %s, %s", lead, counted(arena, number_at(about, "episodes"), "episode"),
        counted(arena, number_at(about, "frames"), "frame"),
        counted(arena, (long long)json_array_size(json_object_get(about, "tasks")), "task"));
}

static void print_stored(Arena *arena, json_t *result) {
    print_counts(arena, "Stored:", result);
    double fps = json_real_value(json_object_get(result, "fps"));
    print_line("format", 0, 1, text_at(result, "format"));
    print_line("rate", 0, 1, fps > 0 ? arena_format(arena, "%g Hz", fps) : "not recorded");
    const char *name;
    json_t *value, *tasks = json_object_get(result, "task_episodes");
    size_t index = 0;
    json_object_foreach (tasks, name, value)
        print_line("tasks", index++, json_object_size(tasks),
                   arena_format(arena, "%s (%s)", *name ? name : "no text",
                                counted(arena, json_integer_value(value), "episode")));
    json_t *keys = json_object_get(result, "keys");
    index = 0;
    json_object_foreach (keys, name, value) {
        const char *shape = arena_json_text(arena, json_object_get(value, "shape"), 0);
        say(stdout, "  %-9s %-7s %s %s", index++ == 0 ? "keys" : "", text_at(value, "role"), name,
            text_at(value, "problem") || !shape ? "(cannot be read)" : shape);
    }
}

static void print_training(Arena *arena, const json_t *result, const json_t *training) {
    print_counts(arena, "Training would use:", training);
    print_texts("cameras", json_object_get(training, "cameras"));
    print_line("state", 0, 1,
               arena_format(arena, "%s (%s)", text_at(training, "state"),
                            counted(arena, number_at(training, "state_dim"), "number")));
    print_line("action", 0, 1,
               arena_format(arena, "%s (%s)", text_at(training, "action"),
                            counted(arena, number_at(result, "action_dim"), "number")));
    size_t index, targets = 0;
    json_t *action;
    json_array_foreach (json_object_get(training, "actions"), index, action)
        targets += text_at(action, "target_for") != NULL;
    print_line("", 0, 1,
               arena_format(arena, "%s among them",
                            counted(arena, (long long)targets, "position target")));
}

void print_checkup(json_t *result) {
    SCOPED_ARENA(scratch);
    const json_t *training = json_object_get(result, "training");
    const json_t *notes = json_object_get(result, "notes");
    const json_t *problems = json_object_get(result, "problems");
    const json_t *decoded = json_object_get(result, "decoded");
    print_stored(&scratch, result);
    if (json_is_object(training))
        print_training(&scratch, result, training);
    say(stdout, "%s",
        json_array_size(problems) ? "Training would be refused:"
        : json_array_size(notes)  ? "Worth a look:"
                                  : "Nothing looks wrong.");
    print_texts("problems", problems);
    print_texts("notes", notes);
    if (number_at(decoded, "episodes") > 0 &&
        json_is_false(json_object_get(decoded, "every_frame")))
        say(stdout, "Only the first frames of %s were decoded: --check-frames decodes all.",
            counted(&scratch, number_at(decoded, "episodes"), "episode"));
}
