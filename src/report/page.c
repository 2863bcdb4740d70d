#include "report/page.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/json.h"
#include "base/threads.h"
#include "report/sections.h"

#include <string.h>

// page.html, with its style and its script in place.
EMBED(report_page, REPORT_PAGE);

// How the page begins, in this release and in any other.
#define SIGNATURE "<!doctype html>\n<!-- tops report -->\n"
#define DATA_MARK "{/* data */}"

static tops_status check_replaceable(const char *path, tops_error *error) {
    if (!file_exists(path))
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    Bytes contents;
    TRY(file_map(&scratch, path, &contents, error));
    if (!begins_with(contents, SIGNATURE))
        return FAIL(error, TOPS_ERROR_IO, "%s exists and is not a tops report: choose another name",
                    path);
    return TOPS_OK;
}

// Inside a script element only "<" means anything to HTML, and JSON has it only inside strings.
static Bytes escape_for_script(Arena *arena, const char *json) {
    static const char escape[] = "\\u003c";
    int64_t size = 0;
    for (const char *c = json; *c; c++)
        size += *c == '<' ? strlen(escape) : 1;
    char *escaped = NEW(arena, char, size), *next = escaped;
    for (const char *c = json; escaped && *c; c++)
        next = *c == '<' ? mempcpy(next, escape, strlen(escape)) : mempcpy(next, c, 1);
    return (Bytes){escaped, size};
}

static tops_status save(json_t *shown, const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *data = arena_json(&scratch, json_fields({"version", json_string(TOPS_VERSION)},
                                                    {"runs", json_incref(shown)}));
    const char *json = arena_json_text(&scratch, data, JSON_COMPACT | JSON_REAL_PRECISION(5));
    TRY(arena_check(&scratch, error));
    const char *mark = strstr(report_page, DATA_MARK), *rest = mark + strlen(DATA_MARK);
    const Bytes parts[] = {{report_page, mark - report_page},
                           escape_for_script(&scratch, json),
                           {rest, (int64_t)strlen(rest)}};
    TRY(arena_check(&scratch, error));
    TRY(check_replaceable(path, error));
    return file_replace(path, parts, LENGTH(parts), error);
}

tops_status page_write(Arena *arena, const char *const *runs, int count, const char *path,
                       int threads, json_t **shown, tops_error *error) {
    if (count < 1)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "a report needs at least one run");
    TRY(check_replaceable(path, error)); // before the work, as well as after it
    threads = threads > 0 ? MIN(threads, cores_available()) : cores_available();
    TRY(describe_runs(arena, runs, count, threads, shown, error));
    return save(*shown, path, error);
}
