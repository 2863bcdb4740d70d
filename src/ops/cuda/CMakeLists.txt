# Machine code for Ampere, Ada and Hopper. The driver compiles Hopper's PTX for later cards.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for")
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
# Python's wheels have these libraries only under their versioned names.
set(libraries cublasLt cudnn nccl)
set(versions 13 9 2)
foreach(name version IN ZIP_LISTS libraries versions)
  find_path(${name}_INCLUDE_DIR ${name}.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
  find_library(${name}_LIBRARY NAMES ${name} lib${name}.so.${version}
               HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
endforeach()

add_library(cuda_planner OBJECT backend.c fuse.c lower.c schedule.c tasks.c)
target_link_libraries(cuda_planner PUBLIC tops_base)

add_library(tops-cuda MODULE runtime.c kernels/kernels.cu)
set_target_properties(tops-cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
target_include_directories(tops-cuda PRIVATE kernels)
target_link_libraries(tops-cuda PRIVATE cuda_planner CUDA::cudart_static)

add_library(tops-cuda-libraries MODULE
  libraries/cublas.c libraries/cudnn.c libraries/libraries.c libraries/nccl.c)
target_link_libraries(tops-cuda-libraries PRIVATE tops_base CUDA::cudart_static)
foreach(name ${libraries})
  target_include_directories(tops-cuda-libraries SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  target_link_libraries(tops-cuda-libraries PRIVATE ${${name}_LIBRARY})
endforeach()
