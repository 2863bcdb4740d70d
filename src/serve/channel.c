#include "serve/channel.h"

#include "base/memory.h"
#include "base/threads.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_MESSAGE_BYTES = 64 * MIB,
    WORTH_KEEPING = 4 * MIB, // of an inbox, between messages
    GOODBYE_SECONDS = 2,
};

// A frame's first two bytes. A size above MAX_SHORT says how many more bytes hold the real one.
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0f, MASKED = 0x80, SIZE = 0x7f };
enum { MAX_SHORT = 125, SIZE_IN_2 = 126, SIZE_IN_8 = 127 };
typedef enum { CONTINUATION, TEXT, BINARY, CLOSE = 8, PING, PONG } Opcode;

typedef struct {
    Opcode opcode;
    bool is_final;
    uint64_t size;
    uint8_t mask[4];
} Frame;

static const Ending left = {CLOSE_NORMAL, "", false};
static const Ending gone = {CLOSE_SILENTLY, "", false};
static const Ending stopping = {CLOSE_GOING_AWAY, "the server is stopping", false};
static const Ending half_sent = {CLOSE_SILENTLY, "a message was left half sent", true};
static const Ending unread = {CLOSE_SILENTLY, "a reply was not read", true};
static const Ending malformed = {CLOSE_PROTOCOL_ERROR, "a WebSocket frame is malformed", true};
static const Ending text = {CLOSE_UNSUPPORTED, "the message is text, not binary msgpack", true};
static const Ending too_large = {CLOSE_TOO_LARGE, "the message is over 64 MiB", true};
static const Ending no_memory = {CLOSE_FAILURE, "out of memory", true};

static const Ending *cut_short(const Channel *self, const Ending *unless_stopped) {
    return self->stream.is_stopped ? &stopping : unless_stopped;
}

static bool send_frame(Stream *stream, Opcode opcode, Bytes payload) {
    int size_bytes = payload.size <= MAX_SHORT ? 0 : payload.size <= UINT16_MAX ? 2 : 8;
    uint8_t head[10] = {FINAL | opcode, size_bytes == 0   ? payload.size
                                        : size_bytes == 2 ? SIZE_IN_2
                                                          : SIZE_IN_8};
    for (int i = 0; i < size_bytes; i++)
        head[1 + size_bytes - i] = (uint8_t)(payload.size >> 8 * i);
    return stream_write(stream, (Bytes){(char *)head, 2 + size_bytes}, payload);
}

static const Ending *read_header(Channel *self, Frame *frame) {
    uint8_t head[2], rest[8 + sizeof frame->mask];
    if (!stream_read(&self->stream, head, sizeof head))
        return cut_short(self, self->size ? &half_sent : &gone);
    if (head[0] & RESERVED || !(head[1] & MASKED))
        return &malformed;
    int size = head[1] & SIZE, size_bytes = size == SIZE_IN_8 ? 8 : size == SIZE_IN_2 ? 2 : 0;
    if (!stream_read(&self->stream, rest, size_bytes + (int)sizeof frame->mask))
        return cut_short(self, &half_sent);
    *frame = (Frame){head[0] & OPCODE, head[0] & FINAL, .size = size_bytes ? 0 : size};
    for (int i = 0; i < size_bytes; i++)
        frame->size = frame->size << 8 | rest[i];
    memcpy(frame->mask, rest + size_bytes, sizeof frame->mask);
    return NULL;
}

// The bytes of a payload from `begin` to `end`.
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void unmask(const Frame *frame, uint8_t *payload, int64_t begin, int64_t end) {
    uint8_t key[64]; // as long as a few vectors
    for (int i = 0; i < LENGTH(key); i++)
        key[i] = frame->mask[(begin + i) % LENGTH(frame->mask)];
    for (; end - begin >= LENGTH(key); begin += LENGTH(key))
        for (int i = 0; i < LENGTH(key); i++)
            payload[begin + i] ^= key[i];
    for (int i = 0; i < end - begin; i++)
        payload[begin + i] ^= key[i];
}

// Each part is unmasked while the next is on its way.
static const Ending *read_payload(Channel *self, const Frame *frame, uint8_t *payload) {
    for (int64_t size = (int64_t)frame->size, done = 0, more; done < size; done += more) {
        more = stream_read_some(&self->stream, payload + done, size - done);
        if (!more)
            return cut_short(self, &half_sent);
        unmask(frame, payload, done, done + more);
    }
    return NULL;
}

// It is empty, or begins with a code that may be sent (section 7.4). Its reason is never read.
static bool is_valid_close(const uint8_t *payload, uint64_t size) {
    if (size < 2)
        return size == 0;
    int code = payload[0] << 8 | payload[1];
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

static const Ending *obey_control(Channel *self, const Frame *frame) {
    uint8_t payload[MAX_SHORT];
    if (frame->opcode > PONG || !frame->is_final || frame->size > MAX_SHORT)
        return &malformed;
    const Ending *ending = read_payload(self, frame, payload);
    if (ending || frame->opcode == PONG)
        return ending;
    if (frame->opcode == CLOSE)
        return is_valid_close(payload, frame->size) ? &left : &malformed;
    Bytes echo = {(char *)payload, (int64_t)frame->size};
    return send_frame(&self->stream, PONG, echo) ? NULL : &unread;
}

static bool make_room(Channel *self, int64_t size) {
    if (self->inbox && size <= self->capacity)
        return true;
    int64_t capacity = MIN(MAX(size, 2 * self->capacity + 1), MAX_MESSAGE_BYTES);
    uint8_t *inbox = realloc(self->inbox, capacity);
    if (!inbox)
        return false;
    self->inbox = inbox;
    self->capacity = capacity;
    return true;
}

static const Ending *add_to_inbox(Channel *self, const Frame *frame, Opcode expected) {
    if (frame->opcode != expected)
        return frame->opcode == TEXT ? &text : &malformed;
    int64_t start = self->size;
    if (frame->size > (uint64_t)(MAX_MESSAGE_BYTES - start))
        return &too_large;
    self->size += (int64_t)frame->size;
    return make_room(self, self->size) ? read_payload(self, frame, self->inbox + start)
                                       : &no_memory;
}

static void free_inbox(Channel *self) {
    free(self->inbox);
    self->inbox = NULL;
    self->capacity = 0;
}

const Ending *channel_await(Channel *channel) {
    if (channel->capacity > WORTH_KEEPING)
        free_inbox(channel);
    channel->stream.deadline = INFINITY;
    return stream_await_bytes(&channel->stream) ? NULL : cut_short(channel, &gone);
}

const Ending *channel_receive(Channel *channel, Bytes *message) {
    channel->stream.deadline = clock_seconds() + channel->timeout;
    channel->size = 0;
    *message = (Bytes){0};
    for (Opcode expected = BINARY;;) {
        Frame frame;
        const Ending *ending = read_header(channel, &frame);
        if (ending)
            return ending;
        if (frame.opcode >= CLOSE) { // alone, or between a message's frames
            ending = obey_control(channel, &frame);
            if (ending || expected == BINARY)
                return ending;
        } else {
            ending = add_to_inbox(channel, &frame, expected);
            *message = (Bytes){(char *)channel->inbox, channel->size};
            if (ending || frame.is_final)
                return ending;
            expected = CONTINUATION;
        }
        if (!stream_await_bytes(
                &channel->stream)) // the deadline holds for endless empty frames too
            return cut_short(channel, &half_sent);
    }
}

const Ending *channel_send(Channel *channel, Bytes message, bool is_text) {
    channel->stream.deadline = clock_seconds() + channel->timeout;
    return send_frame(&channel->stream, is_text ? TEXT : BINARY, message) ? NULL : &unread;
}

void channel_close(Channel *channel, const Ending *ending) {
    free_inbox(channel);
    Stream stream = {channel->stream.socket, -1, .deadline = clock_seconds() + GOODBYE_SECONDS};
    char payload[MAX_SHORT];
    int size = snprintf(payload, sizeof payload, "%c%c%s", ending->code >> 8, ending->code & 0xff,
                        ending->reason);
    if (ending->code != CLOSE_SILENTLY && send_frame(&stream, CLOSE, (Bytes){payload, size}))
        stream_finish(&stream);
    close(stream.socket);
}
