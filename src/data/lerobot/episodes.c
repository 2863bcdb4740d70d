// Matching the listed episodes with the rows of the data files, by the three columns that say
// which episode, frame and task a row belongs to. An episode that does not match is listed with
// its problem, which matters only if it is read.
#include "data/lerobot/lerobot.h"

#include <math.h>

typedef struct {
    Lerobot *reader;
    List episodes, stretches;
} Survey;

// NULL if the open table has no such column of numbers.
static const Column *find_numbers(const Lerobot *reader, const char *name) {
    const Column *column = table_find(&reader->table, name);
    return column && column->kind == VALUES_NUMBERS ? column : NULL;
}

static tops_status read_number(const Column *column, int64_t row, double *number,
                               tops_error *error) {
    Cell cell;
    TRY(column_read(column, row, &cell, error));
    *number = cell.count == 1 ? cell_number(&cell, 0) : NAN;
    return TOPS_OK;
}

// The value at `row`, and where it next changes, up to `limit`.
static tops_status read_run(const Column *column, int64_t row, int64_t limit, double *value,
                            int64_t *end, tops_error *error) {
    TRY(read_number(column, row, value, error));
    for (*end = row + 1; *end < limit; ++*end) {
        double next;
        TRY(read_number(column, *end, &next, error));
        if (next != *value && !(isnan(next) && isnan(*value)))
            break;
    }
    return TOPS_OK;
}

// Whether these recordings, one after another, are all the rows of their file.
static bool fill_table(const Recording *recordings, int64_t count, const Table *table) {
    int64_t rows = 0;
    for (int64_t i = 0; i < count; rows += recordings[i++].frames)
        if (recordings[i].first_index != recordings[0].first_index + rows)
            return false;
    return rows == table->rows;
}

// For a joined file that has rows of unlisted episodes, or lacks some. Starts at `row`.
static tops_status search_rows(Lerobot *reader, Recording *recording, int64_t row,
                               tops_error *error) {
    const Column *column = find_numbers(reader, "episode_index");
    int64_t rows = reader->table.rows, found = reader->joins_episodes ? 0 : rows;
    for (int64_t end; column && found == 0 && row < rows; row = end) {
        double index;
        TRY(read_run(column, row, rows, &index, &end, error));
        recording->first_row = row;
        found = index == recording->index ? end - row : 0;
    }
    if (found != recording->frames)
        return FAIL(
            error, TOPS_ERROR_DATA,
            "it has %" PRId64 " rows of episode %" PRId64 ", whose length in meta/episodes%s"
            " is %" PRId64 ": download or copy both again, or correct the length",
            found, recording->index, reader->joins_episodes ? "" : ".jsonl", recording->frames);
    warn_once(reader,
              "%s has rows that do not follow meta/episodes: the listed episodes are found by "
              "episode_index, and other rows are left out",
              reader->table_name);
    return TOPS_OK;
}

static tops_status check_episode_index(Lerobot *reader, const Recording *recording,
                                       tops_error *error) {
    const Column *column = find_numbers(reader, "episode_index");
    if (!column)
        return TOPS_OK;
    int64_t end, limit = recording->first_row + recording->frames;
    double index;
    TRY(read_run(column, recording->first_row, limit, &index, &end, error));
    if (end < limit)
        return FAIL(error, TOPS_ERROR_DATA,
                    "episode_index changes at row %" PRId64 ", inside episode %" PRId64
                    ": correct the column, or the episodes' lengths",
                    end, recording->index);
    if (index != recording->index)
        warn_once(reader,
                  "episode_index in the data restarts or differs (episode %" PRId64
                  " has %.15g): the list of episodes is followed",
                  recording->index, index);
    return TOPS_OK;
}

static tops_status check_frame_index(Lerobot *reader, const Recording *recording,
                                     tops_error *error) {
    const Column *column = find_numbers(reader, "frame_index");
    if (!column)
        warn_once(reader, "%s has no frame_index: rows are taken in order", reader->table_name);
    double before = NAN, index;
    for (int64_t i = 0; column && i < recording->frames; i++, before = index) {
        TRY(read_number(column, recording->first_row + i, &index, error));
        if (index < before)
            return FAIL(error, TOPS_ERROR_DATA,
                        "frame_index goes back from %.15g to %.15g inside episode %" PRId64
                        ": sort its rows, or correct the episodes' lengths",
                        before, index, recording->index);
        if (index > before + 1)
            warn_once(reader,
                      "frame_index has gaps (first after frame %.15g of episode %" PRId64
                      "): rows are taken as consecutive",
                      before, recording->index);
    }
    return TOPS_OK;
}

static const char *listed_task(const Recording *recording, size_t i) {
    return json_string_value(json_array_get(recording->tasks, i));
}

// The task of a recording whose rows do not say. NULL if there are several to choose from.
static const char *only_task(const Lerobot *reader, const Recording *recording) {
    size_t listed = json_array_size(recording->tasks), known = json_object_size(reader->task_set);
    if (listed > 0)
        return listed == 1 ? listed_task(recording, 0) : NULL;
    return known == 0   ? ""
           : known == 1 ? json_object_iter_key(json_object_iter(reader->task_set))
                        : NULL;
}

// Texts get edited in the list of tasks alone, which is harmless. But if the episode is listed
// under another task that exists, datasets were merged without renumbering one or the other.
static tops_status check_against_list(Lerobot *reader, const Recording *recording, const char *task,
                                      tops_error *error) {
    size_t count = json_array_size(recording->tasks), known = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(listed_task(recording, i), task) == 0)
            return TOPS_OK;
        known += json_object_get(reader->task_set, listed_task(recording, i)) != NULL;
    }
    if (count > 0 && known == count)
        return FAIL(error, TOPS_ERROR_DATA,
                    "task_index says that episode %" PRId64 " is '%s', but the list of episodes "
                    "says '%s': correct the one that is wrong",
                    recording->index, task, listed_task(recording, 0));
    if (count > 0)
        warn_once(reader,
                  "the lists of tasks and of episodes word tasks differently (episode %" PRId64
                  " is read as '%s', not '%s')",
                  recording->index, task, listed_task(recording, 0));
    return TOPS_OK;
}

static tops_status name_task(Lerobot *reader, const Recording *recording, double index,
                             bool is_whole, const char **task, tops_error *error) {
    *task = task_text(reader, index);
    if (*task)
        return is_whole ? check_against_list(reader, recording, *task, error) : TOPS_OK;
    const char *cause =
        isnan(index) ? "has no task_index" : "has a task_index that meta/tasks lacks";
    *task = is_whole ? only_task(reader, recording) : NULL;
    if (!*task)
        return FAIL(error, TOPS_ERROR_DATA,
                    "episode %" PRId64 " %s, and could be one of several tasks: list one for it, "
                    "or correct the column",
                    recording->index, cause);
    warn_once(reader, "%s %s: tasks come from the list of episodes", reader->table_name, cause);
    return TOPS_OK;
}

static tops_status add_stretch(Survey *survey, const Recording *recording, int64_t begin,
                               int64_t end, const char *task, tops_error *error) {
    Arena *arena = survey->reader->arena;
    Episode episode = {.task = task, .frames = end - begin};
    episode.name = episode.frames == recording->frames
                       ? arena_format(arena, "episode_%06" PRId64, recording->index)
                       : arena_format(arena, "episode_%06" PRId64 "[%" PRId64 ":%" PRId64 "]",
                                      recording->index, begin, end);
    TRY(arena_check(arena, error));
    TRY(list_append(arena, &survey->episodes, &episode, sizeof episode, error));
    return list_append(arena, &survey->stretches, &(Stretch){recording, begin}, sizeof(Stretch),
                       error);
}

// LeRobot gives each frame a task, and tops each episode, so a change of task starts a new one.
static tops_status add_stretches(Survey *survey, const Recording *recording, tops_error *error) {
    Lerobot *reader = survey->reader;
    const Column *column = find_numbers(reader, "task_index");
    int64_t first = recording->first_row, limit = first + recording->frames;
    for (int64_t row = first, end = limit; row < limit; row = end) {
        double index = NAN;
        const char *task;
        if (column)
            TRY(read_run(column, row, limit, &index, &end, error));
        TRY(name_task(reader, recording, index, end - row == recording->frames, &task, error));
        if (row > first)
            warn_once(reader,
                      "the task changes inside episodes (first at frame %" PRId64
                      " of episode %" PRId64 "): each part is read as an episode of its own",
                      row - first, recording->index);
        TRY(add_stretch(survey, recording, row - first, end - first, task, error));
    }
    return TOPS_OK;
}

// `row` is where the recording starts if `fills`, and otherwise where to look for it.
static tops_status match_rows(Survey *survey, Recording *recording, bool fills, int64_t row,
                              tops_error *error) {
    recording->first_row = row;
    if (!fills)
        TRY(search_rows(survey->reader, recording, row, error));
    TRY(check_episode_index(survey->reader, recording, error));
    TRY(check_frame_index(survey->reader, recording, error));
    return add_stretches(survey, recording, error);
}

// One episode, whose task is the best that the metadata can say.
static tops_status add_unread(Survey *survey, const Recording *recording, tops_error *error) {
    const char *task = listed_task(recording, 0);
    return add_stretch(survey, recording, 0, recording->frames, task ? task : "", error);
}

// Recordings that share a data file.
static tops_status survey_file(Survey *survey, Recording *recordings, int64_t count,
                               tops_error *error) {
    Lerobot *reader = survey->reader;
    tops_error cause;
    tops_status opened = open_rows(reader, recordings, &cause);
    bool fills = opened == TOPS_OK && fill_table(recordings, count, &reader->table);
    int64_t row = 0;
    for (Recording *recording = recordings; recording < recordings + count; recording++) {
        int64_t before = survey->episodes.count;
        recording->status = opened;
        if (opened == TOPS_OK && (recording->frames > 0 || !(fills || reader->joins_episodes)))
            recording->status = error_context(match_rows(survey, recording, fills, row, &cause),
                                              &cause, "%s", reader->table_name);
        if (fills || recording->status == TOPS_OK)
            row = MAX(row, recording->first_row) + recording->frames;
        if (recording->status != TOPS_OK) {
            recording->problem = arena_format(reader->arena, "%s", cause.message);
            survey->episodes.count = survey->stretches.count = before;
        }
        if (survey->episodes.count == before)
            TRY(add_unread(survey, recording, error));
    }
    return TOPS_OK;
}

static tops_status report(Lerobot *reader, int64_t files_found, tops_error *error) {
    const Recording *first = NULL;
    int64_t unreadable = 0;
    for (int64_t i = 0; i < reader->recording_count; i++)
        if (reader->recordings[i].problem && unreadable++ == 0)
            first = &reader->recordings[i];
    if (first && unreadable == reader->recording_count)
        return FAIL(error, first->status, "%s", first->problem);
    if (first)
        warn(reader, "%" PRId64 " of the %" PRId64 " episodes cannot be read: %s", unreadable,
             reader->recording_count, first->problem);

    SCOPED_ARENA(scratch);
    Names files;
    TRY(paths_matching(&scratch, reader, "data/*/*.parquet", &files, error));
    if (files.count > files_found)
        warn(reader,
             "%" PRId64
             " of the files under data/ are not in the list of episodes, and are left out",
             files.count - files_found);
    return TOPS_OK;
}

tops_status episodes_find(Lerobot *reader, tops_error *error) {
    Survey survey = {.reader = reader};
    Recording *all = reader->recordings;
    int64_t files = 0;
    for (int64_t begin = 0, end = 0; begin < reader->recording_count; begin = end, files++) {
        while (end < reader->recording_count && same_file(all[end].data, all[begin].data))
            end++;
        TRY(survey_file(&survey, all + begin, end - begin, error));
    }
    reader->dataset->episodes = survey.episodes.items;
    reader->dataset->episode_count = survey.episodes.count;
    reader->stretches = survey.stretches.items;
    return report(reader, files, error);
}
