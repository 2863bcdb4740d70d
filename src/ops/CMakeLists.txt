find_package(dnnl 3 REQUIRED CONFIG)
add_library(tops_ops STATIC backends.c host.c reference/pictures.c reference/reference.c
            cpu/cpu.c cpu/onednn.c)
target_link_libraries(tops_ops PUBLIC tops_flow PRIVATE DNNL::dnnl)

# The kernels are written once and compiled for each instruction set; cpu.c chooses at run time.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT cpu/attention.c cpu/packed.c cpu/pictures.c cpu/rows.c)
  target_compile_definitions(kernels_${isa} PRIVATE ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE -fno-trapping-math ${ARGN})
  target_link_libraries(kernels_${isa} PRIVATE tops_base)
  target_sources(tops_ops PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_kernels(avx2 -march=x86-64-v3)
  add_kernels(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

if(TOPS_CUDA)
  add_subdirectory(cuda)
endif()
