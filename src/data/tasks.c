#include "data/tasks.h"

#include "base/text.h"
#include "data/reader.h"

#include <string.h>

enum { SHARED = -1 };

static tops_status check_text(const char *text, tops_status failure, tops_error *error) {
    if (strlen(text) > MAX_INSTRUCTION_BYTES)
        return FAIL(error, failure, "the task text has %zu bytes and the limit is %d", strlen(text),
                    MAX_INSTRUCTION_BYTES);
    if (!text_is_utf8(text))
        return FAIL(error, failure, "the task text is not UTF-8");
    if (*text && !text[strspn(text, " \t\r\n")])
        return FAIL(error, failure, "the task text is only spaces");
    return TOPS_OK;
}

// Takes over `value`.
static tops_status put(json_t *table, const char *key, size_t length, json_t *value,
                       tops_error *error) {
    if (json_object_setn_new_nocheck(table, key, length, value) != 0)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    return TOPS_OK;
}

tops_status tasks_begin(Arena *arena, const DataOptions *options, int path_count, TaskTable *table,
                        tops_error *error) {
    if (options->task_count > 1 && options->task_count != path_count)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "--task is given %d times for %d dataset%s: give it once, or once for each",
                    options->task_count, path_count, path_count == 1 ? "" : "s");
    for (int i = 0; i < options->task_count; i++)
        TRY(error_context(check_text(options->tasks[i], TOPS_ERROR_ARGUMENT, error), error,
                          "--task"));
    for (int i = 0; i < options->rename_count; i++)
        if (!strchr(options->renames[i], '='))
            return FAIL(error, TOPS_ERROR_ARGUMENT, "a rename is written OLD=NEW, not '%s'",
                        options->renames[i]);
    *table = (TaskTable){arena_json(arena, json_object()), arena_json(arena, json_object()),
                         arena_json(arena, json_object()), arena_json(arena, json_object())};
    return arena_check(arena, error);
}

const char *tasks_given(const DataOptions *options, int dataset) {
    if (options->task_count == 0)
        return NULL;
    const char *text = options->tasks[options->task_count == 1 ? 0 : dataset];
    return *text ? text : NULL;
}

tops_status tasks_note(TaskTable *table, const char *text, const char **kept, tops_error *error) {
    TRY(put(table->seen, text, strlen(text), json_null(), error));
    *kept = json_object_iter_key(json_object_iter_at(table->seen, text));
    return TOPS_OK;
}

static tops_status fail_unknown_task(const TaskTable *table, const char *rename,
                                     tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *old = arena_format(&scratch, "%.*s", (int)strcspn(rename, "="), rename);
    Names texts;
    TRY(list_keys(&scratch, table->seen, &texts, error));
    const char *nearest = text_suggest(old, texts.items, (int)texts.count);
    error_set(error, "there is no task '%s' to rename", old);
    if (nearest)
        error_append(error, " (did you mean '%s'?)", nearest);
    for (int64_t i = 0; i < texts.count; i++)
        error_append(error, "%s '%s'", i == 0 ? ". The tasks:" : ",", texts.items[i]);
    return TOPS_ERROR_DATA;
}

static tops_status add_rename(TaskTable *table, const char *rename, bool is_recorded,
                              tops_error *error) {
    // Texts may hold "=" themselves, so the split is the last that has a task before it.
    const char *split = NULL;
    for (const char *at = strchr(rename, '='); at; at = strchr(at + 1, '='))
        if (json_object_getn(table->seen, rename, at - rename))
            split = at;
    if (!split)
        return is_recorded ? TOPS_OK : fail_unknown_task(table, rename, error);
    int length = (int)(split - rename);
    const char *text = split + 1;
    if (json_object_getn(table->renames, rename, length))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "'%.*s' is renamed twice", length, rename);
    if (!*text)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the rename '%s' has no new text", rename);
    TRY(error_context(check_text(text, TOPS_ERROR_ARGUMENT, error), error, "renaming '%.*s'",
                      length, rename));
    return put(table->renames, rename, length, json_string(text), error);
}

tops_status tasks_rename(TaskTable *table, const DataOptions *options, tops_error *error) {
    for (int i = 0; i < options->rename_count; i++)
        TRY(add_rename(table, options->renames[i], options->renames_recorded, error));
    return TOPS_OK;
}

static tops_status number_task(TaskTable *table, const char *text, int32_t *number,
                               tops_error *error) {
    const json_t *renamed = json_object_get(table->renames, text);
    if (renamed)
        text = json_string_value(renamed);
    const json_t *known = json_object_get(table->numbers, text);
    *number =
        known ? (int32_t)json_integer_value(known) : (int32_t)json_object_size(table->numbers);
    if (known)
        return TOPS_OK;
    if (*number == MAX_TASKS)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "there are more than %d tasks", MAX_TASKS);
    TRY(check_text(text, TOPS_ERROR_DATA, error));
    return put(table->numbers, text, strlen(text), json_integer(*number), error);
}

static tops_status add_wording(TaskTable *table, const char *text, int32_t task,
                               tops_error *error) {
    const json_t *known = json_object_get(table->wordings, text);
    if (!*text || (known && json_integer_value(known) == task))
        return TOPS_OK;
    TRY(check_text(text, TOPS_ERROR_DATA, error));
    return put(table->wordings, text, strlen(text), json_integer(known ? SHARED : task), error);
}

tops_status tasks_number(TaskTable *table, const char *text, const char *wording, int32_t *number,
                         tops_error *error) {
    TRY(number_task(table, text, number, error));
    TRY(add_wording(table, text, *number, error));
    return add_wording(table, wording, *number, error);
}

void tasks_forget_numbers(TaskTable *table) {
    json_object_clear(table->numbers);
    json_object_clear(table->wordings);
}

int tasks_count(const TaskTable *table) {
    return (int)json_object_size(table->numbers);
}

int32_t tasks_unnamed(const TaskTable *table) {
    const json_t *number = json_object_get(table->numbers, "");
    return number ? (int32_t)json_integer_value(number) : -1;
}

tops_status tasks_publish(Arena *arena, TaskTable *table, Demos *demos, tops_error *error) {
    Names texts;
    TRY(list_keys(arena, table->numbers, &texts, error));
    Wording *wordings =
        NEW(arena, Wording, texts.count + (int64_t)json_object_size(table->wordings));
    TRY(arena_check(arena, error));
    int count = 0;
    for (; count < texts.count; count++) {
        json_object_del(table->wordings, texts.items[count]); // a task's own text always means it
        texts.items[count] = arena_format(arena, "%s", texts.items[count]);
        wordings[count] = (Wording){texts.items[count], count};
    }
    const char *text;
    json_t *value;
    json_object_foreach (table->wordings, text, value) {
        int32_t task = (int32_t)json_integer_value(value);
        if (task == SHARED)
            continue;
        json_integer_set(value, count);
        wordings[count++] = (Wording){arena_format(arena, "%s", text), task};
    }
    demos->task_count = (int)texts.count;
    demos->tasks = texts.items;
    demos->wording_count = count;
    demos->wordings = wordings;
    return arena_check(arena, error);
}

int32_t tasks_wording(const TaskTable *table, const char *wording, int32_t task) {
    const json_t *index = json_object_get(table->wordings, wording);
    return index && json_integer_value(index) != SHARED ? (int32_t)json_integer_value(index) : task;
}

const char *tasks_warning(Arena *arena, const TaskTable *table) {
    const char *text, *first = NULL;
    json_t *value;
    int count = 0;
    json_object_foreach (table->wordings, text, value)
        if (json_integer_value(value) == SHARED && count++ == 0)
            first = text;
    return first ? arena_format(arena,
                                "wordings that belong to several tasks are left out: %d, such as "
                                "'%s'",
                                count, first)
                 : NULL;
}
