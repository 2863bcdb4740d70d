// A run's folder. See docs/training.md for its files.
#pragma once

#include "base/safetensors.h"

enum { RUN_VERSION = 1 };

#define BANK_FORMAT ((FileFormat){"tops-bank", RUN_VERSION})
#define CHUNKS_FORMAT ((FileFormat){"tops-chunks", 1})

typedef struct {
    const char *folder, *config, *checkpoint, *bank, *chunks, *metrics, *policy,
        *evaluations; // paths
    int metrics_file;
    int64_t metrics_bytes;
} Run;

// Only names the files.
tops_status run_name(Arena *arena, const char *folder, Run *run, tops_error *error);

// Fails unless the folder holds a run that this version reads.
tops_status run_read_config(Arena *arena, const Run *run, json_t **config, tops_error *error);

// Starts a run in the folder, or joins the one there if its `settings` are the same. No other
// process can until the arena is freed. The datasets' paths are kept for people to read.
tops_status run_claim(Arena *arena, Run *run, json_t *settings, const char *const *datasets,
                      int dataset_count, tops_error *error);

// Opens the metrics, and drops what was written after their first `bytes`.
tops_status run_open_metrics(Arena *arena, Run *run, int64_t bytes, tops_error *error);
tops_status run_log(Run *run, json_t *line, tops_error *error); // takes the reference
tops_status run_sync_metrics(const Run *run, tops_error *error);
