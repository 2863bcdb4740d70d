#include "commands.h"
#include "options.h"
#include "output.h"

#include "data/fields.h"
#include "report/page.h"
#include "report/values.h"

// The page's figures, without what is only there to be drawn or played.
static json_t *summarise(json_t *run) {
    json_t *flow = json_object_get(run, "flow"), *fits = json_object_get(flow, "fits"), *item;
    size_t index;
    json_array_foreach (fits, index, item)
        json_array_set(fits, index, json_object_get(item, "figures"));
    json_array_foreach (json_object_get(run, "evaluations"), index, item)
        json_object_del(item, "videos");
    return json_fields({"name", json_member(run, "name")}, {"stage", json_member(run, "stage")},
                       {"evaluations", json_member(run, "evaluations")},
                       {"flow", json_member(run, "flow")}, {"notes", json_member(run, "notes")});
}

tops_status command_report(Arena *arena, char **words, tops_error *error) {
    const char *out = NULL;
    int64_t threads = 0;
    const Option own[] = {
        {"--out", "FILE", "the page (default: RUN/report.html, or report.html for several runs)",
         .text = &out},
        threads_option(&threads),
        {0},
    };
    const Syntax syntax = {"report RUN...",
                           "Writes one self-contained HTML page about the runs, side by side.",
                           1,
                           INT32_MAX,
                           {own}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    Texts runs = arguments.operands;
    if (!out)
        out = runs.count > 1 ? "report.html" : arena_format(arena, "%s/report.html", runs.items[0]);
    TRY(arena_check(arena, error));

    json_t *shown, *run, *note;
    size_t index, note_index;
    TRY(page_write(arena, runs.items, runs.count, out, (int)threads, &shown, error));
    json_array_foreach (shown, index, run)
        json_array_foreach (json_object_get(run, "notes"), note_index, note)
            say(stderr, "%s: %s", runs.items[index], json_string_value(note));
    if (!arguments.json)
        return print_result(json_fields({"report", json_any_text(out)}), false, error);
    json_t *summaries = json_array();
    json_array_foreach (shown, index, run)
        json_add(&summaries, summarise(run));
    return print_result(json_fields({"report", json_any_text(out)}, {"runs", summaries}), true,
                        error);
}
