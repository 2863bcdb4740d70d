add_library(tops_train STATIC
  bank.c batch.c budget.c checkpoint.c codes.c description.c export.c lesson.c measure.c parent.c
  pictures.c recipe.c run.c samples.c seen.c settings.c start.c together.c train.c trainer.c)
target_link_libraries(tops_train PUBLIC tops_data tops_policy)
