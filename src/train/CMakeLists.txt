add_library(tops_train STATIC
  bank.c checkpoint.c export.c measure.c recipe.c run.c train.c trainer.c windows.c)
target_link_libraries(tops_train PUBLIC tops_data tops_policy)
