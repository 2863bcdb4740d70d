add_library(tops_nn STATIC
  backward.c dit.c evaluator.c forward.c graph.c learner.c mlp.c network.c weights.c)
target_link_libraries(tops_nn PUBLIC tops_ops)
