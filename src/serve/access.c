#include "serve/access.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_API_KEY_BYTES = 256 };

static const Response foreign = {"403 Forbidden", "requests from web pages are refused"};
static const Response unknown_path = {
    "404 Not Found", "connect a WebSocket to / for openpi, or to /vla-eval for vla-eval"};

typedef struct {
    char text[MAX_API_KEY_BYTES + 32]; // empty if the header is absent or longer
} Header;

static Header header(struct lws *socket, enum lws_token_indexes name) {
    Header found;
    if (lws_hdr_copy(socket, found.text, sizeof found.text, name) <= 0)
        found.text[0] = '\0';
    return found;
}

static bool has_path(struct lws *socket, const char *path) {
    return strcmp(header(socket, WSI_TOKEN_GET_URI).text, path) == 0;
}

const Protocol *access_protocol(struct lws *socket) {
    if (has_path(socket, "/vla-eval") || has_path(socket, "/vla-eval/"))
        return &vla_eval_protocol;
    return has_path(socket, "/") ? &openpi_protocol : NULL;
}

// Browsers always name the page's origin, and some libraries name the server's. It is compared
// with our own address, since a page can point its own name at loopback and so match `Host`.
static bool is_foreign(struct lws *socket, const Listener *listener) {
    Header origin = header(socket, WSI_TOKEN_ORIGIN), own, local;
    snprintf(own.text, sizeof own.text, "http://%s", listener->authority);
    snprintf(local.text, sizeof local.text, "http://localhost:%d", listener->port);
    return lws_hdr_total_length(socket, WSI_TOKEN_ORIGIN) > 0 &&
           strcmp(origin.text, own.text) != 0 && strcmp(origin.text, local.text) != 0;
}

tops_status access_check_key(const char *api_key, tops_error *error) {
    if (!api_key)
        return TOPS_OK;
    size_t size = strlen(api_key);
    if (size < 1 || size > MAX_API_KEY_BYTES)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the API key must have from 1 to %d bytes",
                    MAX_API_KEY_BYTES);
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)api_key[i]) || (api_key[i] == ' ' && (i == 0 || i == size - 1)))
            return FAIL(error, TOPS_ERROR_ARGUMENT,
                        "the API key must not have a space at either end, or a control character "
                        "such as a Windows line ending: no header can carry it");
    return TOPS_OK;
}

static bool holds_key(const char *text, const char *prefix, const char *key) {
    size_t start = strlen(prefix), size = strlen(key);
    return strlen(text) == start + size && strncmp(text, prefix, start) == 0 &&
           lws_timingsafe_bcmp(text + start, key, size) == 0;
}

// vla-eval's client cannot set a header, so the key may also come in the address.
static bool has_key(struct lws *socket, const char *key) {
    Header query;
    if (lws_get_urlarg_by_name_safe(socket, "api_key=", query.text, sizeof query.text) < 0)
        query.text[0] = '\0';
    return holds_key(header(socket, WSI_TOKEN_HTTP_AUTHORIZATION).text, "Api-Key ", key) ||
           holds_key(query.text, "", key);
}

Response access_check_upgrade(struct lws *socket, const char *upgrade, const Listener *listener,
                              const char *api_key) {
    if (is_foreign(socket, listener))
        return foreign;
    if (api_key && !has_key(socket, api_key))
        return (Response){"401 Unauthorized", "the API key is missing or wrong"};
    if (strcasecmp(upgrade, "websocket") != 0 || !access_protocol(socket))
        return unknown_path;
    return (Response){0};
}

Response access_answer_plain(struct lws *socket, const Listener *listener) {
    if (is_foreign(socket, listener))
        return foreign;
    if (has_path(socket, "/healthz") || has_path(socket, "/health"))
        return (Response){"200 OK", "OK"};
    return unknown_path;
}

void access_respond(struct lws *socket, Response response) {
    char bytes[LWS_PRE + 512], *text = bytes + LWS_PRE;
    int size = lws_snprintf(text, sizeof bytes - LWS_PRE,
                            "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                            "Connection: close\r\n\r\n%s\n",
                            response.status, strlen(response.text) + 1, response.text);
    lws_write(socket, (unsigned char *)text, size, LWS_WRITE_HTTP_HEADERS);
}
