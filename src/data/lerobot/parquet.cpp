#include "data/lerobot/parquet.h"

#include <algorithm>
#include <arrow/c/bridge.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <cstdlib>
#include <numeric>
#include <parquet/arrow/reader.h>

// Arrow exports from its default pool, whatever pool the reader has, and its usual allocator
// reserves 1 GiB on first use. Only the environment chooses that pool.
__attribute__((constructor)) static void default_to_system_allocator() {
    setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
}

struct Parquet {
    std::unique_ptr<parquet::arrow::FileReader> reader;
    std::vector<int64_t> starts{0}; // (row groups + 1)

    int group_of(int64_t row) const {
        return std::ranges::upper_bound(starts, row) - starts.begin() - 1;
    }
};

// About a megabyte. Repeated pictures are stored once, so their size there says little.
static int64_t batch_rows(const parquet::RowGroupMetaData &group, int leaf) {
    auto column = group.ColumnChunk(leaf);
    if (column->type() == parquet::Type::BYTE_ARRAY)
        return 16;
    return std::max<int64_t>(1, (1 << 17) / (1 + column->num_values() / group.num_rows()));
}

tops_status parquet_open(const char *path, Parquet **opened, ArrowSchema *schema, int64_t *rows,
                         tops_error *error) try {
    // Pages are read as they are needed, on this thread, into memory that is given back.
    parquet::ReaderProperties pages(arrow::system_memory_pool());
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    PARQUET_THROW_NOT_OK(builder.OpenFile(path, /*memory_map=*/false, pages));
    builder.memory_pool(pages.memory_pool())->properties(batches);

    auto file = std::make_unique<Parquet>();
    PARQUET_ASSIGN_OR_THROW(file->reader, builder.Build());
    auto metadata = file->reader->parquet_reader()->metadata();
    for (int group = 0; group < metadata->num_row_groups(); group++)
        file->starts.push_back(
            file->starts.back() +
            std::clamp<int64_t>(metadata->RowGroup(group)->num_rows(), 0, INT_MAX));
    std::shared_ptr<arrow::Schema> columns;
    PARQUET_THROW_NOT_OK(file->reader->GetSchema(&columns));
    PARQUET_THROW_NOT_OK(arrow::ExportSchema(*columns, schema));
    *rows = file->starts.back();
    *opened = file.release();
    return TOPS_OK;
} catch (const std::exception &cause) {
    return FAIL(error, TOPS_ERROR_DATA, "%s", cause.what());
}

void parquet_close(Parquet *file) {
    delete file;
}

int64_t parquet_group_start(const Parquet *file, int64_t row) {
    return file->starts[file->group_of(row)];
}

tops_status parquet_stream(Parquet *file, int leaf, int64_t row, ArrowArrayStream *stream,
                           tops_error *error) try {
    auto &reader = *file->reader;
    int first = file->group_of(row);
    std::vector<int> groups(reader.num_row_groups() - first);
    std::iota(groups.begin(), groups.end(), first);
    reader.set_batch_size(batch_rows(*reader.parquet_reader()->metadata()->RowGroup(first), leaf));
    PARQUET_ASSIGN_OR_THROW(auto batches, reader.GetRecordBatchReader(groups, {leaf}));
    PARQUET_THROW_NOT_OK(arrow::ExportRecordBatchReader(std::move(batches), stream));
    return TOPS_OK;
} catch (const std::exception &cause) {
    return FAIL(error, TOPS_ERROR_DATA, "%s", cause.what());
}
