#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_from(tops_error *error, size_t start, const char *format, va_list arguments) {
    size_t room = sizeof error->message - start;
    if ((size_t)vsnprintf(error->message + start, room, format, arguments) < room)
        return;
    // Mark the cut, and do not leave half a UTF-8 character before the mark.
    char *cut = error->message + sizeof error->message - sizeof "...";
    while (cut > error->message && (*cut & 0xc0) == 0x80)
        cut--;
    memcpy(cut, "...", sizeof "...");
}

void error_set(tops_error *error, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_from(error, 0, format, arguments);
    va_end(arguments);
}

void error_append(tops_error *error, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_from(error, strlen(error->message), format, arguments);
    va_end(arguments);
}

tops_status error_context(tops_status status, tops_error *error, const char *format, ...) {
    if (status == TOPS_OK || !error)
        return status;
    tops_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    write_from(error, 0, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", cause.message);
    return status;
}
