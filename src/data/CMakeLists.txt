add_library(tops_data STATIC dataset.c demos.c excerpt.c keys.c reader.c roles.c spec.c tasks.c)
target_link_libraries(tops_data PUBLIC tops_base ${CMAKE_DL_LIBS})

# Each format is a module that dataset.c loads on first use, so the core links none of their
# libraries.
function(add_reader name)
  cmake_parse_arguments(PARSE_ARGV 1 reader "" "" "SOURCES;PACKAGES")
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${reader_PACKAGES})
  list(TRANSFORM reader_SOURCES PREPEND ${name}/)
  add_library(tops-${name} MODULE ${reader_SOURCES})
  target_link_libraries(tops-${name} PRIVATE tops_data PkgConfig::${name})
endfunction()

if(TOPS_ZARR)
  add_reader(zarr SOURCES array.c codec.c layout.c replay_buffer.c store.c
             PACKAGES blosc libzstd zlib libzip)
endif()
if(TOPS_HDF5)
  add_reader(hdf5 SOURCES objects.c robomimic.c PACKAGES hdf5)
endif()

if(TOPS_TESTS)
  add_executable(dump_demos ${PROJECT_SOURCE_DIR}/tests/tools/dump_demos.c)
  target_link_libraries(dump_demos PRIVATE tops_data)
endif()
