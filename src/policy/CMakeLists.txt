add_library(tops_policy STATIC
  coding.c envelope.c observation.c policy.c preprocess.c rotation.c runner.c)
target_link_libraries(tops_policy PUBLIC tops_flow tops_text)
