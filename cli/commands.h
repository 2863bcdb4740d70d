// The commands of `tops`. `words` are the arguments after the command's name, up to a NULL.
#pragma once

#include "base/arena.h"

typedef tops_status Command(Arena *arena, char **words, tops_error *error);

Command command_inspect, command_train, command_predict, command_select, command_bench;
Command command_serve, command_record, command_eval, command_report, command_demo;
