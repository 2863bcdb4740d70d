add_executable(tops_cli
  bench.c demo.c eval.c inspect.c inspect_dataset.c inspect_frames.c inspect_numbers.c
  inspect_print.c invent.c main.c options.c output.c policies.c predict.c record.c report.c select.c
  serve.c start.c tabletop.c train.c training.c)
set_target_properties(tops_cli PROPERTIES OUTPUT_NAME tops)
target_link_libraries(tops_cli PRIVATE tops_report tops_train)
