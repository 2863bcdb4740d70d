// Reading files whole, and replacing them so that a crash leaves the old or the new.
#pragma once

#include "base/arena.h"

typedef struct {
    const void *data;
    int64_t size;
} Bytes;

bool file_exists(const char *path);
bool file_is_folder(const char *path);

// "cannot ACTION PATH: what errno says"
tops_status file_fail(tops_error *error, const char *action, const char *path);

// The contents are aligned, followed by a NUL, and live as long as the arena.
tops_status file_read(Arena *arena, const char *path, Bytes *contents, tops_error *error);
tops_status file_map(Arena *arena, const char *path, Bytes *contents, tops_error *error); // no NUL
tops_status file_read_json(Arena *arena, const char *path, json_t **value, tops_error *error);

bool begins_with(Bytes bytes, const char *signature);

// Fails, saying how to get the real file, if these first bytes are those of a Git LFS pointer.
tops_status refuse_lfs_pointer(Bytes start, tops_error *error);

// Writes the parts to PATH.partial, syncs it, and renames it to PATH.
tops_status file_replace(const char *path, const Bytes *parts, int64_t count, tops_error *error);
tops_status file_write_json(const char *path, const json_t *value, tops_error *error); // likewise

tops_status file_make_folders(const char *path, tops_error *error); // as `mkdir -p` does
