// openpi's protocol. Its clients send one frame for each chunk and never say when an episode
// begins, so each observation is answered on its own.
#include "serve/session.h"

#include "base/threads.h"

static void greet(Session *session) {
    reply_json(&session->reply, session->service->metadata);
}

static void reply_timing(Reply *reply, const char *name, double seconds) {
    reply_string(reply, name);
    reply_map(reply, 1);
    reply_string(reply, "infer_ms");
    msgpack_pack_double(&reply->packer, 1000 * seconds);
}

static tops_status answer(Session *session, Arena *scratch, const Value *message,
                          tops_error *error) {
    const Service *service = session->service;
    double received = clock_seconds();
    int shape[] = {tops_policy_horizon(service->policy), service->map.action_size};
    float *chunk = NEW(scratch, float, shape[0] * shape[1]);
    TRY(arena_check(scratch, error));
    Observation seen;
    TRY(translate_observation(scratch, service->policy, &service->map, message, &seen, error));
    double began = clock_seconds();
    TRY(tops_runner_predict(session->runner, seen.inputs, service->map.feed_count, seen.instruction,
                            NULL, chunk, error));
    double ended = clock_seconds();
    translate_actions(&service->map, shape[0], chunk);

    Reply *reply = &session->reply;
    reply_map(reply, 3);
    reply_string(reply, "actions");
    reply_array(reply, KEYS_BINARY, chunk, shape, LENGTH(shape));
    reply_timing(reply, "policy_timing", ended - began);
    reply_timing(reply, "server_timing", ended - received);
    return TOPS_OK;
}

static void complain(Session *session, const Value *message) {
    (void)message;
    reply_plain_text(&session->reply, session->error.message);
}

const Protocol openpi_protocol = {greet, answer, complain, .survives_refusal = false};
