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
    if (service->options->execution.ensemble || service->options->execution.delay)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "--ensemble and --delay need an observation each tick, and openpi's clients "
                    "send one a chunk: serve without them, or use /vla-eval");
    int shape[] = {service->chunk_rows, service->map.action_size};
    float *chunk = session->actions;
    Observation *seen = &session->seen;
    TRY(translate_observation(scratch, service->policy, &service->map, message, seen, error));
    double began = clock_seconds();
    TRY(tops_runner_predict(session->runner, seen->inputs, service->map.feed_count,
                            seen->instruction, NULL, chunk, error));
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
