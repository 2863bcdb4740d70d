// A user's table of wordings. Its separator and its columns are found from what it holds.
#include "text/csv.h"
#include "text/known.h"
#include "text/language.h"

#include <string.h>

static const char *const task_titles[] = {"task", "tasks", "original", NULL};
static const char *const wording_titles[] = {"wording",     "wordings", "paraphrase", "paraphrases",
                                             "instruction", "text",     NULL};

typedef struct {
    Wording *tasks;
    int count;
    Table known;
    FoldWorkspace workspace;
} Tasks;

typedef struct {
    const CsvRow *first; // below the header
    int task, wording;   // the columns
    int width;           // that no row may pass
} Layout;

static const char *cell_at(const CsvRow *row, int column) {
    return column < row->count ? row->cells[column] : "";
}

// -1 if the text is no task's.
static int32_t find_task(Tasks *tasks, const char *text) {
    int32_t task;
    bool found = known_find(tasks->known, text, &tasks->workspace, &task, NULL) == TOPS_OK;
    return found && task != WORDING_AMBIGUOUS ? task : -1;
}

static int find_title(const CsvRow *row, const char *const *titles) {
    for (; *titles; titles++)
        for (int column = 0; column < row->count; column++)
            if (strcasecmp(row->cells[column], *titles) == 0)
                return column;
    return -1;
}

static int count_tasks(Tasks *tasks, const CsvRow *row, int column) {
    int count = 0;
    for (; row; row = row->next)
        count += find_task(tasks, cell_at(row, column)) >= 0;
    return count;
}

// A title above the header is passed over, and so is the "sep=;" that Excel understands.
static Layout find_layout(Tasks *tasks, const CsvRow *rows) {
    if (rows && rows->count == 1 && strncmp(rows->cells[0], "sep=", 4) == 0)
        rows = rows->next;
    for (const CsvRow *row = rows; row && find_task(tasks, row->cells[0]) < 0; row = row->next) {
        Layout layout = {row->next, find_title(row, task_titles), find_title(row, wording_titles),
                         row->count};
        if (layout.task >= 0 && layout.wording < 0 && layout.width == 2)
            layout.wording = !layout.task;
        if (layout.task >= 0 && layout.wording >= 0)
            return layout;
        if (row->count > 1)
            break;
    }
    bool task_is_second = count_tasks(tasks, rows, 1) > count_tasks(tasks, rows, 0);
    return (Layout){rows, task_is_second, !task_is_second, 2};
}

// Takes the separator under which the most rows name a task, or failing that have two cells.
static tops_status read_layout(Arena *arena, Tasks *tasks, const char *text, Layout *layout,
                               tops_error *error) {
    int64_t best = -1;
    tops_status problem = TOPS_OK;
    for (const char *separator = ",;\t|"; *separator; separator++) {
        CsvRow *rows;
        tops_error cause;
        tops_status status = csv_parse(arena, text, *separator, &rows, &cause);
        Layout candidate = find_layout(tasks, rows); // of the rows before any failure
        int64_t score = (int64_t)count_tasks(tasks, candidate.first, candidate.task) << 32;
        for (const CsvRow *row = rows; row; row = row->next)
            score += row->count > 1;
        if (score <= best)
            continue;
        best = score;
        *layout = candidate;
        problem = status == TOPS_OK ? TOPS_OK : FAIL(error, status, "%s", cause.message);
    }
    return problem;
}

static tops_status read_row(Tasks *tasks, Layout layout, const CsvRow *row, Wording *wording,
                            tops_error *error) {
    const char *task = cell_at(row, layout.task);
    *wording = (Wording){cell_at(row, layout.wording), find_task(tasks, task)};
    if (row->count > layout.width)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %d cells, not %d: quote any text that holds the separator, or add the "
                    "header task,wording to a wider table",
                    row->count, layout.width);
    if (!*task || !*wording->text)
        return FAIL(error, TOPS_ERROR_DATA, "it needs a task and a wording, with a comma between");
    if (strlen(wording->text) > MAX_INSTRUCTION_BYTES)
        return FAIL(error, TOPS_ERROR_DATA, "the wording is longer than %d bytes",
                    MAX_INSTRUCTION_BYTES);
    if (wording->task >= 0)
        return TOPS_OK;
    Ranking ranking = rank_by_spelling(tasks->tasks, tasks->count, task);
    return FAIL(error, TOPS_ERROR_DATA, "'%.200s' is not a task; the nearest is '%s'%s", task,
                tasks->tasks[ranking.best[0].task].text,
                row->line == 1 ? " (a header names the columns task and wording)" : "");
}

static tops_status index_tasks(Arena *arena, const char *const *texts, int count, Tasks **tasks,
                               tops_error *error) {
    *tasks = NEW(arena, Tasks, 1);
    Wording *own = NEW(arena, Wording, count);
    TRY(arena_check(arena, error));
    for (int32_t task = 0; task < count; task++)
        own[task] = (Wording){texts[task], task};
    (*tasks)->tasks = own;
    (*tasks)->count = count;
    return known_index(arena, own, &count, count, &(*tasks)->known, error);
}

tops_status wordings_read(Arena *arena, const char *path, const char *const *tasks, int task_count,
                          Wording **wordings, int *count, tops_error *error) {
    SCOPED_ARENA(scratch);
    Tasks *index;
    const char *text;
    Layout layout;
    TRY(index_tasks(&scratch, tasks, task_count, &index, error));
    TRY(csv_read_text(&scratch, path, &text, error));
    TRY(error_context(read_layout(&scratch, index, text, &layout, error), error, "%s", path));
    *count = 0;
    for (const CsvRow *row = layout.first; row; row = row->next)
        ++*count;
    if (!*count)
        return FAIL(error, TOPS_ERROR_DATA, "%s holds no wordings", path);
    Wording *wording = *wordings = NEW(arena, Wording, *count);
    TRY(arena_check(arena, error));
    for (const CsvRow *row = layout.first; row; row = row->next, wording++) {
        TRY(error_context(read_row(index, layout, row, wording, error), error, "%s: line %d", path,
                          row->line));
        wording->text = arena_format(arena, "%s", wording->text);
    }
    return arena_check(arena, error);
}
