pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# test_LAYER*.c tests the library of src/LAYER/.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  string(REGEX REPLACE "^test_([a-z]+).*" "tops_\\1" layer ${name})
  if(NOT TARGET ${layer}) # it was left out of this build
    continue()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${layer} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
