// libparquet, which has no C interface, behind Arrow's C structures.
#pragma once

#include <arrow/c/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/error.h"

typedef struct Parquet Parquet;

tops_status parquet_open(const char *path, Parquet **opened, struct ArrowSchema *schema,
                         int64_t *rows, tops_error *error);
void parquet_close(Parquet *file);

// The first row of the row group that holds `row`.
int64_t parquet_group_start(const Parquet *file, int64_t row);

// One leaf of the schema, in small batches, from the start of that group to the end of the file.
tops_status parquet_stream(Parquet *file, int leaf, int64_t row, struct ArrowArrayStream *stream,
                           tops_error *error);

#ifdef __cplusplus
}
#endif
