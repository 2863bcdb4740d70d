# Machine code for Ampere, Ada and Hopper. The driver compiles Hopper's PTX for later cards.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for")
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
foreach(package cudnn nccl)
  find_path(${package}_INCLUDE_DIR ${package}.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
endforeach()
# Python's wheels have them only under their versioned names.
find_library(cudnn_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
find_library(nccl_LIBRARY NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)

add_library(cuda_planner OBJECT backend.c fuse.c lower.c schedule.c tasks.c)
target_link_libraries(cuda_planner PUBLIC tops_base)

add_library(tops-cuda MODULE runtime.c kernels/kernels.cu)
set_target_properties(tops-cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
target_include_directories(tops-cuda PRIVATE kernels)
target_link_libraries(tops-cuda PRIVATE cuda_planner CUDA::cudart_static)

add_library(tops-cuda-libraries MODULE
  libraries/cublas.c libraries/cudnn.c libraries/libraries.c libraries/nccl.c)
target_include_directories(tops-cuda-libraries SYSTEM PRIVATE ${cudnn_INCLUDE_DIR} ${nccl_INCLUDE_DIR})
target_link_libraries(tops-cuda-libraries PRIVATE
  tops_base CUDA::cublasLt CUDA::cudart_static ${cudnn_LIBRARY} ${nccl_LIBRARY})
