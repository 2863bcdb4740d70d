pkg_check_modules(BASE REQUIRED IMPORTED_TARGET jansson libxxhash libutf8proc)
add_library(tops_base STATIC arena.c crop.c error.c file.c image.c json.c launch.c memory.c
  module.c random.c safetensors.c text.c threads.c)
target_link_libraries(tops_base PUBLIC PkgConfig::BASE OpenMP::OpenMP_C m ${CMAKE_DL_LIBS})
set_source_files_properties(image.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(TOPS_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(TOPS_MPI AND MPI_FOUND)
  add_library(tops-mpi MODULE team_mpi.c)
  target_link_libraries(tops-mpi PRIVATE tops_base MPI::MPI_C)
endif()
