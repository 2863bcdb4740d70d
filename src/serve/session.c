#include "serve/session.h"

#include "base/json.h"
#include "base/text.h"
#include "policy/policy.h"
#include "policy/runner.h"

tops_status service_open(Arena *arena, const ServeOptions *options, Service *service,
                         tops_error *error) {
    tops_policy *policy;
    TRY(tops_policy_open(options->policy, options->device, &policy, error));
    TRY(policy_keep(arena, policy, error));
    *service = (Service){.options = options, .policy = policy};
    TRY(map_open(arena, options->map, options->gripper, policy, &service->map, error));

    json_t *metadata = arena_json(
        arena, json_fields({"server", json_string("tops")}, {"version", json_string(TOPS_VERSION)},
                           {"horizon", json_integer(tops_policy_horizon(policy))}));
    static const char *const shared[] = {"executed", "fps", "inputs", "action_names", "tasks"};
    for (int i = 0; i < LENGTH(shared); i++)
        arena->failed |=
            json_object_set(metadata, shared[i], json_object_get(policy->config, shared[i])) != 0;
    service->metadata = metadata;
    return arena_check(arena, error);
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
    const ServeOptions *options = self->service->options;
    TRY(tops_runner_create(self->service->policy, options->threads, options->seed, &self->runner,
                           &self->error));
    tops_runner_set_nearest(self->runner, options->takes_nearest);
    if (self->service->map.is_stretched)
        runner_expect_resized(self->runner);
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
    Value root = {0};
    reply_begin(&session->reply);
    tops_status status = value_unpack(&scratch, message, &root, &session->error);
    if (status == TOPS_OK)
        status = session->protocol->answer(session, &scratch, &root, &session->error);
    conclude(session, status, &root);
}

void session_close(Session *session) {
    tops_runner_destroy(session->runner);
    reply_free(&session->reply);
}
