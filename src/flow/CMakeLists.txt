add_library(tops_flow STATIC ../base/text.c)
target_link_libraries(tops_flow PUBLIC tops_base)
