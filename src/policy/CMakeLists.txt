add_library(tops_policy STATIC
  blend.c coding.c envelope.c observation.c planner.c policy.c preprocess.c rotation.c runner.c
  timeline.c worker.c)
target_link_libraries(tops_policy PUBLIC tops_flow tops_text)
