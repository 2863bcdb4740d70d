#include "commands.h"
#include "options.h"
#include "output.h"
#include "tabletop.h"

#include "base/json.h"

tops_status command_record(Arena *arena, char **words, tops_error *error) {
    RecordOptions options = {.episodes = USUAL_DEMONSTRATIONS};
    int64_t threads = 0;
    const Option own[] = {
        {"--out", "DATA", "the folder to write to", .text = &options.folder},
        {"--episodes", "N", "a task (default: 250)", .integer = &options.episodes, .least = 1,
         .most = MOST_EPISODES},
        {"--cameras", .help = "also record the head and wrist cameras", .flag = &options.cameras},
        {"--seed", "N", "of the layouts and the motions (default: 0)", .integer = &options.seed,
         .most = MAX_SEED},
        threads_option(&threads),
        {0}};
    const Syntax syntax = {"record --out DATA",
                           "Records a scripted demonstrator on the built-in tabletop.",
                           0,
                           0,
                           {own}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    if (!options.folder)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "record needs --out DATA, the folder to write to");
    Device host;
    TRY(device_chosen(&(DeviceArguments){"cpu", .threads = threads}, &host, error));
    options.threads = host.threads;
    TRY(tabletop_record(options, error));
    return print_result(json_fields({"dataset", json_string(options.folder)}), arguments.json,
                        error);
}
