add_reader(zarr SOURCES array.c codec.c layout.c replay_buffer.c store.c
           ../arrays/archive.c ../arrays/camera.c ../arrays/numbers.c
           PACKAGES blosc libzstd zlib libzip)

if(TOPS_TESTS)
  add_executable(dump_dataset ${PROJECT_SOURCE_DIR}/tests/tools/dump_dataset.c)
  target_link_libraries(dump_dataset PRIVATE tops_data)
endif()
