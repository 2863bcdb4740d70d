#include "serve/session.h"

#include "base/json.h"
#include "base/text.h"
#include "policy/policy.h"
#include "policy/runner.h"

static tops_status create_runner(Arena *arena, const Service *service, tops_runner **runner,
                                 tops_error *error) {
    const ServeOptions *options = service->options;
    const tops_policy *policy = service->policy;
    TRY(runner_open(arena, policy, options->threads, options->seed, runner, error));
    tops_runner_set_nearest(*runner, options->takes_nearest);
    runner_expect_flipped(*runner, service->map.flips);
    if (service->map.is_stretched)
        runner_expect_resized(*runner);
    tops_solver solver = policy->solver;
    if (options->solver)
        TRY(solver_named(options->solver, &solver, error));
    if (options->solver || options->steps)
        TRY(tops_runner_set_solver(*runner, solver,
                                   options->steps ? options->steps : policy->solver_steps, error));
    return tops_runner_set_execution(*runner, options->execution, error);
}

static tops_status describe(Arena *arena, Service *service, const char *checksum,
                            const tops_runner *runner, tops_error *error) {
    const tops_policy *policy = service->policy;
    int executed = service->options->execution.executed;
    service->chunk_rows = executed ? executed : tops_policy_horizon(policy);
    json_t *metadata = arena_json(
        arena, json_fields({"server", json_string("tops")}, {"version", json_string(TOPS_VERSION)},
                           {"checksum", json_string(checksum)},
                           {"horizon", json_integer(service->chunk_rows)},
                           {"executed", json_integer(executed ? executed : policy->executed)},
                           {"evaluations", json_integer(tops_runner_evaluations(runner))}));
    static const char *const shared[] = {"fps", "inputs", "action_names", "tasks"};
    for (int i = 0; i < LENGTH(shared); i++)
        arena->failed |=
            json_object_set(metadata, shared[i], json_object_get(policy->config, shared[i])) != 0;
    service->metadata = metadata;
    return arena_check(arena, error);
}

tops_status service_open(Arena *arena, const ServeOptions *options, Service *service,
                         tops_error *error) {
    tops_policy *policy;
    SCOPED_ARENA(scratch);
    TensorFile file;
    TRY(policy_open_file(&scratch, options->policy, options->device, &file, &policy, error));
    TRY(policy_keep(arena, policy, error));
    *service = (Service){.options = options, .policy = policy};
    TRY(map_open(arena, options->map, options->gripper, policy, &service->map, error));
    SCOPED_ARENA(trial); // so that options which do not suit the policy fail now, not each client
    tops_runner *runner;
    TRY(create_runner(&trial, service, &runner, error));
    return describe(arena, service, file.checksum, runner, error);
}

// A message may quote a client's bytes, and clients can only show UTF-8.
static void make_readable(char *message) {
    if (text_is_utf8(message))
        return;
    for (; *message; message++)
        if (*message & 0x80)
            *message = '?';
}

static void conclude(Session *self, tops_status status, const Value *message) {
    if (status == TOPS_OK && self->reply.is_incomplete)
        status = FAIL(&self->error, TOPS_ERROR_MEMORY, "out of memory");
    bool is_refusal = status == TOPS_ERROR_OBSERVATION || status == TOPS_ERROR_INSTRUCTION;
    self->has_failed = status != TOPS_OK;
    self->must_close = self->has_failed && !(is_refusal && self->protocol->survives_refusal);
    if (!self->has_failed)
        return;
    make_readable(self->error.message);
    reply_begin(&self->reply);
    self->protocol->complain(self, message);
    self->must_close |= self->reply.is_incomplete;
}

static tops_status start(Session *self) {
    const Service *service = self->service;
    self->seen.inputs = NEW(&self->arena, tops_input, service->map.feed_count);
    self->actions = arena_alloc(&self->arena, tops_policy_horizon(service->policy),
                                action_bytes(service->policy));
    TRY(arena_check(&self->arena, &self->error));
    TRY(create_runner(&self->arena, service, &self->runner, &self->error));
    if (self->protocol->greet)
        self->protocol->greet(self);
    return TOPS_OK;
}

void session_open(Session *session) {
    reply_begin(&session->reply);
    conclude(session, start(session), &(Value){0});
}

void session_answer(Session *session, Bytes message) {
    SCOPED_ARENA(scratch);
    Tree tree = {0};
    reply_begin(&session->reply);
    tops_status status = value_unpack(&scratch, message, &tree, &session->error);
    if (status == TOPS_OK)
        status = session->protocol->answer(session, &scratch, &tree.root, &session->error);
    conclude(session, status, &tree.root);
}

void session_close(Session *session) {
    arena_free(&session->arena);
    reply_free(&session->reply);
}
