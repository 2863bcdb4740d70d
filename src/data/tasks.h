// Turning the text of each episode into a task number, after the user's replacements and renames.
#pragma once

#include "data/demos.h"

// Each member is a JSON object that serves as a hash table, and keeps its order.
typedef struct {
    json_t *seen;     // every text in the datasets, whether or not its episodes are chosen
    json_t *renames;  // old text to new
    json_t *numbers;  // final text to its number
    json_t *wordings; // other texts, to their task's number or SHARED; once published, to their own
} TaskTable;

// Checks the options `tasks` and `renames` as far as that needs no dataset.
tops_status tasks_begin(Arena *arena, const DataOptions *options, int path_count, TaskTable *table,
                        tops_error *error);

// The text that replaces that of one dataset, or NULL.
const char *tasks_given(const DataOptions *options, int dataset);

// Notes a text, and points `kept` to a copy that lives as long as the table.
tops_status tasks_note(TaskTable *table, const char *text, const char **kept, tops_error *error);

// Call once, when every text has been noted.
tops_status tasks_rename(TaskTable *table, const DataOptions *options, tops_error *error);

// The task keeps `text`, if it is renamed, and `wording` as its wordings.
tops_status tasks_number(TaskTable *table, const char *text, const char *wording, int32_t *number,
                         tops_error *error);
void tasks_forget_numbers(TaskTable *table);
int tasks_count(const TaskTable *table);

// The number of the task without text, or -1.
int32_t tasks_unnamed(const TaskTable *table);

// Copies the tasks and their wordings into `demos`. Call once, before the two below.
tops_status tasks_publish(Arena *arena, TaskTable *table, Demos *demos, tops_error *error);

// The index of a wording, or of the task's own text if that wording could mean another task.
int32_t tasks_wording(const TaskTable *table, const char *wording, int32_t task);

// Of wordings that several tasks share; or NULL.
const char *tasks_warning(Arena *arena, const TaskTable *table);
