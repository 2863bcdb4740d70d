// What the command prints. Results go to standard output, and all else to standard error.
#pragma once

#include "base/arena.h"

#include <stdio.h>

// One line. Control characters are spelled out, so a dataset's text cannot drive the terminal.
void say(FILE *stream, const char *format, ...) PRINTF_LIKE(2);

// A line of progress: redrawn in place on a terminal, and written now and then to a log.
bool progress_is_due(void);
void progress_show(const char *format, ...) PRINTF_LIKE(1);

// The progress of work that can be counted, with its rate and the time left.
typedef struct {
    const char *activity, *units;
    double began; // or 0 for when it is first shown
} Meter;

void meter_show(Meter *meter, int64_t done, int64_t count); // if progress is due

typedef struct {
    char text[32];
} Duration;

Duration duration(double seconds); // as in "2:05"

// A command's result, as JSON or laid out for people. Takes the reference.
tops_status print_result(json_t *result, bool as_json, tops_error *error);
