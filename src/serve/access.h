// HTTP: which requests may become connections, and what the others are told.
#pragma once

#include "serve/listener.h"
#include "serve/session.h"

#include <libwebsockets.h>

// Refuses one that no client could send. NULL is no key.
tops_status access_check_key(const char *api_key, tops_error *error);

typedef struct {
    const char *status; // as in "403 Forbidden"; NULL if there is no objection
    const char *text;
} Response;

Response access_check_upgrade(struct lws *socket, const char *upgrade, const Listener *listener,
                              const char *api_key);
Response access_answer_plain(struct lws *socket, const Listener *listener);
void access_respond(struct lws *socket, Response response);

const Protocol *access_protocol(struct lws *socket); // that its path names, or NULL
