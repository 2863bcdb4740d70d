add_reader(zarr SOURCES array.c codec.c layout.c replay_buffer.c store.c
           PACKAGES blosc libzstd zlib libzip)
