add_library(tops_policy STATIC envelope.c observation.c policy.c runner.c selector.c)
target_link_libraries(tops_policy PUBLIC tops_flow tops_nn)
