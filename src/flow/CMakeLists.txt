find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES openblas REQUIRED)
add_library(tops_flow STATIC api.c diagnostics.c fit.c flow.c linalg.c mixture.c overlap.c path.c
                             schedule.c solver.c source.c storage.c)
target_include_directories(tops_flow SYSTEM PRIVATE ${LAPACKE_INCLUDE_DIR})
target_link_libraries(tops_flow PUBLIC tops_base PRIVATE ${OPENBLAS_LIBRARY})
