// Serves a policy until a signal comes. The server itself is a module.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/file.h"
#include "base/json.h"
#include "base/module.h"
#include "policy/policy.h"
#include "serve/serve.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static int stop_event;

static void request_stop(int signal) {
    (void)signal;
    eventfd_write(stop_event, 1); // NOLINT(bugprone-signal-handler): it is one write()
}

// A second signal acts as it usually does.
static tops_status stop_on_signals(int *descriptor, tops_error *error) {
    *descriptor = stop_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (stop_event < 0)
        return file_fail(error, "open", "an eventfd");
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return TOPS_OK;
}

// A script that started the server waits for this, and learns the port from it.
static tops_status announce(void *arguments, const char *url, int port, tops_error *error) {
    TRY(print_result(json_fields({"url", json_string(url)}, {"port", json_integer(port)}),
                     ((const Arguments *)arguments)->json, error));
    return fflush(stdout) == 0 ? TOPS_OK : file_fail(error, "write", "the address");
}

static void log_problem(const char *client, const char *problem) {
    flockfile(stderr);
    say(stderr, "%s: %s", client, problem);
    funlockfile(stderr);
}

tops_status command_serve(Arena *arena, char **words, tops_error *error) {
    Arguments arguments;
    ServeOptions options = {.device = "cpu",
                            .host = "127.0.0.1",
                            .api_key = getenv("TOPS_API_KEY"),
                            .on_listening = announce,
                            .on_problem = log_problem,
                            .context = &arguments};
    int64_t port = 8000, timeout = 30, threads = 1, seed = 0, steps = 0, executed = 0, delay = 0;
    double decay = NAN; // until given
    const Option own[] = {
        {"--host", "ADDRESS", "where to listen (default: 127.0.0.1); any other needs a key",
         .text = &options.host},
        {"--port", "N", "default: 8000; 0 takes any that is free", .integer = &port, .most = 65535},
        {"--api-key", "KEY", "default: TOPS_API_KEY, which other users cannot see",
         .text = &options.api_key},
        {"--map", "libero|calvin|FILE", "the client's keys, pictures and actions",
         .text = &options.map},
        {"--gripper", "OPEN,CLOSED", "the policy's gripper actions, if they are not the map's",
         .text = &options.gripper},
        {"--nearest", NULL, "take the nearest task in place of a refusal",
         .flag = &options.takes_nearest},
        {"--executed", "N", "actions played from each chunk (default: the policy's)",
         .integer = &executed, .least = 1, .most = MAX_CHUNK_SIZE},
        {"--ensemble", NULL, "for vla-eval: average the chunks that overlap",
         .flag = &options.execution.ensemble},
        {"--decay", "X", "in an ensemble, each chunk weighs exp(-X) times the last (default: 0.01)",
         .real = &decay, .least = -1000, .most = 1000},
        {"--delay", "N", "for vla-eval: ticks that a plan may take in the background (default: 0)",
         .integer = &delay, .most = MAX_CHUNK_SIZE},
        {"--solver", "schedule|euler|midpoint", "in place of the policy's",
         .text = &options.solver},
        {"--steps", "N", "of the solver, in place of the policy's", .integer = &steps, .least = 1,
         .most = MAX_SOLVER_STEPS},
        {"--seed", "N", "of the source samples (default: 0)", .integer = &seed, .most = MAX_SEED},
        {"--timeout", "SECONDS", "to finish sending a message or reading a reply (default: 30)",
         .integer = &timeout, .least = 1, .most = 86400},
        {"--device", "auto|cpu|cuda", "where to compute (default: cpu)", .text = &options.device},
        {"--threads", "N", "CPU threads for each connection (default: 1)", .integer = &threads,
         .least = 1, .most = MAX_THREADS},
        {0}};
    const Syntax syntax = {
        "serve POLICY", "Serves the policy to openpi and vla-eval clients.", 1, 1, {own}};
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    if (!isnan(decay) && !options.execution.ensemble)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--decay needs --ensemble");

    static const Module module = {"libtops-serve.so", "serving",
                                  "libwebsockets and msgpack-c (TOPS_SERVE)"};
    Serve *serve;
    TRY(module_symbol(module, "tops_serve", (void **)&serve, error));
    options.policy = policy_path(arena, arguments.operands.items[0]);
    options.port = (int)port;
    options.timeout = (int)timeout;
    options.threads = (int)threads;
    options.seed = seed;
    options.steps = (int)steps;
    options.execution.executed = (int)executed;
    options.execution.delay = (int)delay;
    options.execution.decay = isnan(decay) ? 0.01 : decay;
    TRY(stop_on_signals(&options.stop, error));
    return serve(&options, error);
}
