// One client's conversation with the policy, in either protocol. It knows nothing of sockets.
#pragma once

#include "serve/reply.h"
#include "serve/serve.h"
#include "serve/translate.h"

// What every session shares, and none changes.
typedef struct {
    const ServeOptions *options;
    const tops_policy *policy;
    Map map;
    int chunk_rows;         // that a client which takes whole chunks is sent
    const json_t *metadata; // describes the policy to clients
} Service;

tops_status service_open(Arena *arena, const ServeOptions *options, Service *service,
                         tops_error *error);

typedef struct Session Session;

typedef struct {
    void (*greet)(Session *session); // NULL if the client speaks first
    tops_status (*answer)(Session *session, Arena *scratch, const Value *message,
                          tops_error *error);
    // Reports `session->error`. `message` is an empty value if it could not be read.
    void (*complain)(Session *session, const Value *message);
    bool survives_refusal; // of an observation or an instruction
} Protocol;

extern const Protocol openpi_protocol, vla_eval_protocol;

struct Session {
    const Service *service;
    const Protocol *protocol;
    Arena arena;
    tops_runner *runner; // which holds this client's history
    Observation seen;    // in the last message
    float *actions;      // (H, A)

    // The outcome of the last call.
    Reply reply;
    bool has_failed, must_close;
    tops_error error;
};

// A session starts as zeros but for its service and protocol.
void session_open(Session *session);
void session_answer(Session *session, Bytes message);
void session_close(Session *session);
