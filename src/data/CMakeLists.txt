add_library(tops_data STATIC dataset.c agreement.c demos.c excerpt.c fields.c holdout.c idle.c keys.c
  reader.c roles.c spec.c tasks.c
  cache/decode.c cache/layout.c cache/make.c cache/manifest.c cache/open.c cache/place.c)
target_link_libraries(tops_data PUBLIC tops_base ${CMAKE_DL_LIBS})

# Each format is a module that dataset.c loads on first use, so the core links none of their
# libraries.
function(add_reader name)
  cmake_parse_arguments(PARSE_ARGV 1 reader "" "" "SOURCES;PACKAGES")
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${reader_PACKAGES})
  add_library(tops-${name} MODULE ${reader_SOURCES})
  target_link_libraries(tops-${name} PRIVATE tops_data PkgConfig::${name})
endfunction()

add_subdirectory(media)
foreach(format calvin hdf5 lerobot zarr)
  string(TOUPPER TOPS_${format} wanted)
  if(${wanted})
    add_subdirectory(${format})
  endif()
endforeach()

if(TOPS_TESTS)
  add_executable(dump_demos ${PROJECT_SOURCE_DIR}/tests/tools/dump_demos.c)
  target_link_libraries(dump_demos PRIVATE tops_data)
endif()
