// vla-eval's protocol: one action for each observation, within episodes that the client marks.
#include "serve/session.h"

#include <math.h>
#include <time.h>

enum { PROTOCOL_VERSION = 1 };

// The payload is to follow.
static void begin_message(Reply *reply, const char *type, const Value *request) {
    const Value *seq = value_get(request, "seq");
    bool has_seq = value_is(seq, VALUE_NUMBER) && fabs(seq->number) < 0x1p63;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    reply_map(reply, 4);
    reply_string(reply, "type");
    reply_string(reply, type);
    reply_string(reply, "seq");
    msgpack_pack_int64(&reply->packer, has_seq ? (int64_t)seq->number : 0);
    reply_string(reply, "timestamp");
    msgpack_pack_double(&reply->packer, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
    reply_string(reply, "payload");
}

static void answer_hello(Session *session, const Value *message) {
    Reply *reply = &session->reply;
    const json_t *params = session->service->map.observation_params;
    begin_message(reply, "hello", message);
    reply_map(reply, params ? 4 : 3);
    reply_string(reply, "protocol_version");
    msgpack_pack_int(&reply->packer, PROTOCOL_VERSION);
    reply_string(reply, "model_server");
    reply_string(reply, "tops");
    reply_string(reply, "policy");
    reply_json(reply, session->service->metadata);
    if (params) {
        reply_string(reply, "observation_params");
        reply_json(reply, params);
    }
}

static tops_status answer_observation(Session *session, Arena *scratch, const Value *message,
                                      tops_error *error) {
    const Service *service = session->service;
    const Value *payload = value_get(message, "payload");
    float *action = session->actions;
    Observation *seen = &session->seen;
    // CALVIN marks each task of a chain in this way.
    const Value *restart = value_get(payload, "episode_restart");
    if (value_is(restart, VALUE_NUMBER) && restart->number != 0)
        tops_runner_reset(session->runner);
    TRY(translate_observation(scratch, service->policy, &service->map, payload, seen, error));
    TRY(tops_runner_step(session->runner, seen->inputs, service->map.feed_count, seen->instruction,
                         action, error));
    translate_actions(&service->map, 1, action);

    begin_message(&session->reply, "action", message);
    reply_map(&session->reply, 1);
    reply_string(&session->reply, "actions");
    reply_array(&session->reply, KEYS_TEXT, action, &service->map.action_size, 1);
    return TOPS_OK;
}

static tops_status answer(Session *session, Arena *scratch, const Value *message,
                          tops_error *error) {
    const Value *type = value_get(message, "type");
    if (value_equals(type, "observation"))
        return answer_observation(session, scratch, message, error);
    if (value_equals(type, "hello"))
        answer_hello(session, message);
    else if (value_equals(type, "episode_start") || value_equals(type, "episode_end"))
        tops_runner_reset(session->runner);
    else if (!value_equals(type, "error")) // the client's own, which takes no answer
        return FAIL(error, TOPS_ERROR_DATA,
                    "the message's type is '%.*s', not hello, episode_start, observation or "
                    "episode_end",
                    VALUE_SHOWN(type));
    return TOPS_OK;
}

static void complain(Session *session, const Value *message) {
    begin_message(&session->reply, "error", message);
    reply_map(&session->reply, 1);
    reply_string(&session->reply, "error");
    reply_string(&session->reply, session->error.message);
}

const Protocol vla_eval_protocol = {NULL, answer, complain, .survives_refusal = true};
