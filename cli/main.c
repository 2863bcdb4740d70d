#include "commands.h"
#include "output.h"

#include "base/launch.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <tops/tops.h>

static const struct {
    const char *name, *summary;
    Command *run;
} commands[] = {
    {"demo", "record, train, evaluate and report on the built-in tabletop", command_demo},
    {"inspect", "describe a dataset, a run or a policy", command_inspect},
    {"train", "learn a policy from demonstrations", command_train},
    {"predict", "compare a policy's actions with recorded ones", command_predict},
    {"select", "show which task an instruction selects", command_select},
    {"serve", "answer openpi and vla-eval clients over WebSocket", command_serve},
    {"record", "record demonstrations on the tabletop", command_record},
    {"eval", "run a policy on the tabletop, and count its successes", command_eval},
    {"report", "draw runs on one HTML page", command_report},
    {"bench", "time policy calls and training on this machine", command_bench},
};

static void print_usage(FILE *stream) {
    fputs("usage: tops COMMAND [ARGUMENT...]\n\n", stream);
    for (int i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`tops COMMAND --help` lists a command's options.\n", stream);
}

static tops_status dispatch(Arena *arena, char **words, tops_error *error) {
    const char *name = words[0], *names[LENGTH(commands)];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return TOPS_OK;
    }
    if (strcmp(name, "--version") == 0) {
        say(stdout, "tops %s", tops_version());
        return TOPS_OK;
    }
    for (int i = 0; i < LENGTH(commands); i++) {
        names[i] = commands[i].name;
        if (strcmp(name, names[i]) == 0)
            return commands[i].run(arena, words + 1, error);
    }
    const char *nearest = text_suggest(name, names, LENGTH(commands));
    if (nearest)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown command '%s': did you mean %s?", name,
                    nearest);
    return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown command '%s': `tops --help` lists them", name);
}

int main(int count, char **words) {
    enum { FAILURE = 1, WRONG_USAGE = 2 };
    if (count < 2) {
        print_usage(stderr);
        return WRONG_USAGE;
    }
    signal(SIGXFSZ,
           SIG_IGN); // a write past a file size limit fails with a message, as on a full disk
    setvbuf(stderr, NULL, _IOLBF, 0);
    tops_error error;
    SCOPED_ARENA(arena); // freed last: releasing a GPU may wait for ranks that must first be ended
    tops_status status = dispatch(&arena, words + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TOPS_OK)
        status = FAIL(&error, TOPS_ERROR_IO, "cannot write the result: %m");
    if (status == TOPS_ERROR_MEMORY && memory_limit() != NO_MEMORY_LIMIT)
        error_append(&error, ": the limit is %" PRId64 " MiB (ulimit -d or -v)",
                     memory_limit() / MIB);
    if (launch_settle(&status, &error) && status != TOPS_OK)
        say(stderr, "tops: %s", error.message);
    int exit_code = status == TOPS_OK ? 0 : status == TOPS_ERROR_ARGUMENT ? WRONG_USAGE : FAILURE;
    launch_leave(exit_code);
    return exit_code;
}
