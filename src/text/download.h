// What the download module does for hub.c.
#pragma once

#include "base/error.h"

enum { COMMIT_DIGITS = 40, SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

// Both are lower-case hexadecimal, and so safe as file names.
typedef struct {
    char commit[COMMIT_DIGITS + 1];
    char checksum[SHA256_DIGITS + 1];
} Receipt;

// Writes a file of the hub to `path`, synced and checked against the hub's checksum. `token` may be
// NULL, and goes to the host of `url` alone. A failure's message is only its cause.
typedef tops_status Download(const char *url, const char *token, const char *path, Receipt *receipt,
                             tops_error *error);

#define HEX_DIGITS "0123456789abcdef"
