// Failing with a message, and passing failures up.
#pragma once

#include <tops/error.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void error_set(tops_error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append(tops_error *error, const char *format, ...) PRINTF_LIKE(2);

// If `status` is a failure, puts "context: " before its message. Returns `status`.
tops_status error_context(tops_status status, tops_error *error, const char *format, ...)
    PRINTF_LIKE(3);

// return FAIL(error, TOPS_ERROR_DATA, "%s has no frames", name);
#define FAIL(error, status, ...) (error_set(error, __VA_ARGS__), (status))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        tops_status tried = (call);                                                                \
        if (tried != TOPS_OK)                                                                      \
            return tried;                                                                          \
    } while (0)
