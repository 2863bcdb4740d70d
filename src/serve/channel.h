// WebSocket messages (RFC 6455, section 5) on a stream whose handshake is done.
//
// libwebsockets reads all its sockets on one thread, into a buffer of its own. Copying a message
// out of that and waking another thread for it would more than double what a round trip adds.
#pragma once

#include "serve/stream.h"

typedef enum {
    CLOSE_SILENTLY = 0, // the stream cannot take another frame
    CLOSE_NORMAL = 1000,
    CLOSE_GOING_AWAY = 1001,
    CLOSE_PROTOCOL_ERROR = 1002,
    CLOSE_UNSUPPORTED = 1003,
    CLOSE_TOO_LARGE = 1009,
    CLOSE_FAILURE = 1011,
} CloseCode;

// Why a connection cannot go on.
typedef struct {
    CloseCode code;
    const char *reason;
    bool is_problem; // and so worth logging
} Ending;

typedef struct {
    Stream stream;
    int timeout; // seconds to finish a message, in either direction
    uint8_t *inbox;
    int64_t size, capacity; // of the inbox
} Channel;

// Each gives NULL if the connection goes on.

// Waits, for as long as it takes, until the client begins a frame or leaves.
const Ending *channel_await(Channel *channel);

// `message` lasts until the next wait. Its `data` is NULL if only a ping or a pong came.
const Ending *channel_receive(Channel *channel, Bytes *message);

const Ending *channel_send(Channel *channel, Bytes message, bool is_text);

// Tells the client why, which takes two seconds at most, and frees the inbox and the socket.
void channel_close(Channel *channel, const Ending *ending);
