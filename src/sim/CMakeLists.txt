find_package(mujoco 3.12 REQUIRED)
pkg_check_modules(SIM REQUIRED IMPORTED_TARGET egl hdf5)
add_library(tops_sim STATIC arm.c camera.c demonstrator.c station.c tasks.c world.c)
target_link_libraries(tops_sim PUBLIC tops_base mujoco::mujoco PkgConfig::SIM)
# That header is for a MuJoCo that was itself built with ASan, and GCC cannot compile it.
target_compile_definitions(tops_sim PUBLIC MUJOCO_INCLUDE_MJSAN_H_)
file(GLOB scenes scenes/*.xml)
set_source_files_properties(world.c PROPERTIES OBJECT_DEPENDS "${scenes}"
  COMPILE_OPTIONS -Wa,-I${PROJECT_SOURCE_DIR}/src)

add_library(tops-sim MODULE evaluate.c figures.c record.c rollout.c take.c ../data/hdf5/objects.c)
target_link_libraries(tops-sim PRIVATE tops_sim tops_policy tops_data)
