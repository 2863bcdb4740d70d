// How every tops call reports failure. The library never prints and never exits.
#ifndef TOPS_ERROR_H
#define TOPS_ERROR_H

#ifdef __cplusplus
#define TOPS_API extern "C" __attribute__((visibility("default")))
#else
#define TOPS_API __attribute__((visibility("default")))
#endif

typedef enum {
    TOPS_OK = 0,
    TOPS_ERROR_ARGUMENT,    // the call itself is wrong
    TOPS_ERROR_IO,          // a file cannot be opened, read or written
    TOPS_ERROR_DATA,        // a file or an array holds something unusable
    TOPS_ERROR_MEMORY,      // an allocation failed
    TOPS_ERROR_UNSUPPORTED, // valid, but beyond this build or a documented limit
    TOPS_ERROR_NUMERIC,     // a computation diverged
    TOPS_ERROR_OBSERVATION, // an input is missing, misshapen, non-finite or far from the data
    TOPS_ERROR_INSTRUCTION, // the instruction selects no task
    TOPS_ERROR_INTERRUPTED, // a callback asked to stop
} tops_status;

// Owned by the caller, and filled in only when a call fails. Every call also accepts NULL.
typedef struct {
    char message[1024];
} tops_error;

#endif
