#include "options.h"

#include "base/text.h"
#include "output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 64 };

typedef struct {
    const Option *options[MAX_OPTIONS];
    const char *names[MAX_OPTIONS];
    bool given[MAX_OPTIONS];
    int count;
} Table;

static void add_options(Table *table, const Option *list) {
    for (; list->name; list++) {
        table->options[table->count] = list;
        table->names[table->count++] = list->name;
    }
}

static void print_help(Arena *arena, const Syntax *syntax, const Table *table) {
    printf("usage: tops %s [OPTION...]\n\n%s\n\n", syntax->usage, syntax->summary);
    for (int i = 0; i < table->count; i++) {
        const Option *option = table->options[i];
        const char *left =
            arena_format(arena, "%s %s", option->name, option->flag ? "" : option->placeholder);
        printf("  %-24s %s\n", left ? left : option->name, option->help);
    }
}

static tops_status set_number(const Option *option, const char *value, tops_error *error) {
    char *end;
    double number = strtod(value, &end);
    bool whole = number == floor(number);
    if (end == value || *end || !(number >= option->least && number <= option->most) ||
        (option->integer && !whole))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "%s needs a %snumber from %.16g to %.16g, not '%s'",
                    option->name, option->integer ? "whole " : "", option->least, option->most,
                    value);
    if (option->integer)
        *option->integer = (int64_t)number;
    else
        *option->real = number;
    return TOPS_OK;
}

static tops_status append(Arena *arena, Texts *texts, int room, const char *text,
                          tops_error *error) {
    if (!texts->items)
        texts->items = NEW(arena, const char *, room);
    if (!texts->items)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    texts->items[texts->count++] = text;
    return TOPS_OK;
}

static tops_status find_option(Table *table, const char *name, const Option **option,
                               tops_error *error) {
    for (int i = 0; i < table->count; i++) {
        if (strcmp(name, table->names[i]) != 0)
            continue;
        *option = table->options[i];
        if (table->given[i] && !(*option)->texts && !(*option)->flag)
            return FAIL(error, TOPS_ERROR_ARGUMENT, "%s is given twice", name);
        table->given[i] = true;
        return TOPS_OK;
    }
    const char *nearest = text_suggest(name, table->names, table->count);
    error_set(error, "unknown option %s", name);
    if (nearest)
        error_append(error, ": did you mean %s?", nearest);
    return TOPS_ERROR_ARGUMENT;
}

// Reads "--name", "--name=value" or "--name value", and moves `at` to its last word.
static tops_status parse_option(Arena *arena, Table *table, char **words, int count, int *at,
                                tops_error *error) {
    const char *word = strcmp(words[*at], "-h") == 0 ? "--help" : words[*at];
    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
    const char *name = arena_format(arena, "%.*s", (int)strcspn(word, "="), word);
    const Option *option;
    TRY(arena_check(arena, error));
    TRY(find_option(table, name, &option, error));
    if (option->flag) {
        *option->flag = true;
        return value ? FAIL(error, TOPS_ERROR_ARGUMENT, "%s takes no value", name) : TOPS_OK;
    }
    if (!value && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0)
        value = words[++*at];
    if (!value || !*value)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "%s needs a value: %s %s", name, name,
                    option->placeholder);
    if (option->texts)
        return append(arena, option->texts, count, value, error);
    if (!option->text)
        return set_number(option, value, error);
    *option->text = value;
    return TOPS_OK;
}

tops_status parse_arguments(Arena *arena, char **words, const Syntax *syntax, Arguments *arguments,
                            tops_error *error) {
    *arguments = (Arguments){0};
    const Option common[] = {
        {"--json", .help = "print the result as JSON", .flag = &arguments->json},
        {"--help", .help = "print this", .flag = &arguments->help},
        {0},
    };
    Table table = {0};
    for (int i = 0; i < LENGTH(syntax->lists) && syntax->lists[i]; i++)
        add_options(&table, syntax->lists[i]);
    add_options(&table, common);

    int count = 0;
    for (; words[count]; count++)
        if (!text_is_utf8(words[count]))
            return FAIL(error, TOPS_ERROR_ARGUMENT, "argument %d is not UTF-8", count + 2);
    bool options_ended = false;
    for (int at = 0; at < count && !arguments->help; at++) {
        if (options_ended || words[at][0] != '-')
            TRY(append(arena, &arguments->operands, count, words[at], error));
        else if (strcmp(words[at], "--") == 0)
            options_ended = true;
        else
            TRY(parse_option(arena, &table, words, count, &at, error));
    }
    if (arguments->help)
        print_help(arena, syntax, &table);
    else if (arguments->operands.count < syntax->least_operands ||
             arguments->operands.count > syntax->most_operands)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "usage: tops %s [OPTION...]", syntax->usage);
    return TOPS_OK;
}

const Option *data_option_list(DataArguments *a) {
    DataOptions *data = &a->description.data;
    *a = (DataArguments){
        .action_shift = -1,
        .holdout = -1,
        .list = {
            {"--state", "KEYS", "what the policy senses, as in 'state[0:6,12:14],gripper'",
             .text = &data->state},
            {"--action", "KEYS", "what it commands, written the same way", .text = &data->action},
            {"--cameras", "KEYS|none", "what it sees (default: every camera)",
             .text = &data->cameras},
            {"--orientation", "WAY", "of the pictures: upright, upside-down or rotated",
             .text = &a->description.orientation},
            {"--episodes", "A:B", "only episodes A to B - 1 of each dataset",
             .text = &data->episodes},
            {"--holdout", "F", "the share of each task's episodes kept for `predict`",
             .real = &a->holdout, .most = 0.99},
            {"--task", "TEXT", "the instruction: once for all datasets, or once for each",
             .texts = &a->tasks},
            {"--rename", "OLD=NEW", "rename a task; tasks with one name merge",
             .texts = &a->renames},
            {"--fps", "N", "the rate of the recordings", .real = &data->fps, .least = 0.001,
             .most = 1e6},
            {"--action-shift", "N", "the action after frame t is in row t + N",
             .integer = &a->action_shift, .most = 1e6},
            {"--keep-idle", .help = "do not trim motionless starts", .flag = &data->keep_idle},
            {"--mix", .help = "accept datasets whose units or rates disagree", .flag = &data->mix},
            {"--cache", "FOLDER", "where decoded cameras are kept (default: ~/.cache/tops)",
             .text = &data->cache},
        }};
    return a->list;
}

static bool show_decoding(void *context, int64_t done, int64_t frames) {
    static Meter meter = {"decoding", .units = "frames"};
    (void)context;
    meter_show(&meter, done, frames);
    return true;
}

Description data_description(const DataArguments *arguments) {
    Description description = arguments->description;
    description.shift_given = arguments->action_shift >= 0;
    description.holdout_given = arguments->holdout >= 0;
    DataOptions *data = &description.data;
    data->tasks = arguments->tasks.items;
    data->task_count = arguments->tasks.count;
    data->renames = arguments->renames.items;
    data->rename_count = arguments->renames.count;
    data->action_shift = (int)MAX(arguments->action_shift, 0);
    data->holdout = MAX(arguments->holdout, 0);
    data->report = show_decoding;
    return description;
}

Option threads_option(int64_t *threads) {
    return (Option){"--threads",        "N",        "CPU threads (default: every core)",
                    .integer = threads, .least = 1, .most = MAX_THREADS};
}

const Option *device_option_list(DeviceArguments *a) {
    *a = (DeviceArguments){
        .list = {
            {"--device", "auto|cpu|cuda", "where to compute (default: auto)", .text = &a->name},
            threads_option(&a->threads),
        }};
    return a->list;
}

tops_status device_chosen(const DeviceArguments *arguments, Device *device, tops_error *error) {
    const Backend *backend;
    const Team *team = arguments->team;
    TRY(backend_for_team(arguments->name, team, &backend, error));
    TRY(device_open(backend, (int)arguments->threads, device, error));
    if (team && !arguments->threads)
        device->threads = MAX(device->threads / team->core_sharers, 1);
    device->team = team;
    return TOPS_OK;
}
