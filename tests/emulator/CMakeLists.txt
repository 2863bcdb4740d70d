# The same name as the real module, in a folder of its own. Tests copy programs beside it.
enable_language(CXX)
find_package(CUDAToolkit REQUIRED)
add_library(emulator MODULE gpu.c kernels.cpp threads.cpp)
set_target_properties(emulator PROPERTIES OUTPUT_NAME tops-cuda CXX_STANDARD 20
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated)
target_include_directories(emulator PRIVATE .)
target_include_directories(emulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(emulator PRIVATE cuda_planner tops_ops)

# The kernels are written for nvcc. ASan checks their addresses, but cannot follow them from one
# stack to another.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS
  "-w;-fno-strict-aliasing;--param=asan-stack=0")
set_source_files_properties(threads.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
