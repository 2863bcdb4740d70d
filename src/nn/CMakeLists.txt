add_library(tops_nn STATIC
  backward.c cnn.c dit.c forward.c graph.c inbox.c learner.c mlp.c network.c parts.c
  resnet.c sampler.c weights.c)
target_link_libraries(tops_nn PUBLIC tops_ops)

if(TOPS_TESTS)
  add_executable(dump_network ${PROJECT_SOURCE_DIR}/tests/tools/dump_network.c)
  target_link_libraries(dump_network PRIVATE tops_nn)
endif()
