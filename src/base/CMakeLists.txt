pkg_check_modules(BASE REQUIRED IMPORTED_TARGET jansson libxxhash libutf8proc)
add_library(tops_base STATIC arena.c error.c file.c json.c random.c safetensors.c text.c threads.c)
target_link_libraries(tops_base PUBLIC PkgConfig::BASE OpenMP::OpenMP_C m)
