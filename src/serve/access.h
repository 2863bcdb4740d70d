// HTTP: which requests may become connections, and what the others are told.
#pragma once

#include "serve/listener.h"
#include "serve/session.h"

#include <libwebsockets.h>

enum { MAX_API_KEY_BYTES = 256 };

typedef struct {
    const char *status; // as in "403 Forbidden"; NULL if there is no objection
    const char *text;
} Response;

Response access_check_upgrade(struct lws *socket, const char *upgrade, const Listener *listener,
                              const char *api_key);
Response access_answer_plain(struct lws *socket, const Listener *listener);
void access_respond(struct lws *socket, Response response);

const Protocol *access_protocol(struct lws *socket); // that its path names, or NULL
