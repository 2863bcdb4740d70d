// One self-contained HTML page about runs. See docs/report.md.
#pragma once

#include "base/error.h"

// `runs` are folders. A file at `path` is replaced only if it is a report. `threads` 0 means one
// for each core.
tops_status report_write(const char *const *runs, int count, const char *path, int threads,
                         tops_error *error);
