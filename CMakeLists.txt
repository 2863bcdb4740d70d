cmake_minimum_required(VERSION 3.25)
project(tops VERSION 0.1.0 LANGUAGES C)

option(TOPS_ZARR "Build the zarr reader (blosc, zstd, zlib, libzip)" ON)
option(TOPS_HDF5 "Build the HDF5 reader (libhdf5)" ON)
option(TOPS_TESTS "Build the C tests (cmocka)" OFF)
option(TOPS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Modules lie beside the program. Unlike RUNPATH, RPATH holds when a sanitizer wraps dlopen.
set(CMAKE_BUILD_RPATH $ORIGIN)
add_link_options(LINKER:--disable-new-dtags LINKER:--as-needed)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -fno-math-errno)
add_compile_definitions(_GNU_SOURCE TOPS_VERSION="${PROJECT_VERSION}")
include_directories(include src)
if(TOPS_SANITIZE)
  add_compile_options(-g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED)

# One static library for each folder of src/. Each names the ones it may use.
add_subdirectory(src/base)
add_subdirectory(src/flow)
add_subdirectory(src/data)
add_subdirectory(src/ops)
add_subdirectory(src/nn)
add_subdirectory(src/policy)
add_subdirectory(src/train)
add_subdirectory(cli)

# libtops runs policies and flows. It holds nothing that reads datasets or trains.
add_library(tops SHARED $<TARGET_OBJECTS:tops_policy> $<TARGET_OBJECTS:tops_flow>)
target_link_libraries(tops PRIVATE tops_policy)

if(TOPS_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
