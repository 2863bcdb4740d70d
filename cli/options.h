// Command lines, described by tables.
#pragma once

#include "train/description.h"

#define MAX_SEED 9007199254740991.0 // JSON readers keep whole numbers exactly up to here

typedef struct {
    const char **items;
    int count;
} Texts;

// One of the destinations is set. A list ends with an option that has no name.
typedef struct Option {
    const char *name, *placeholder, *help;
    bool *flag;
    const char **text;
    Texts *texts; // may be repeated
    int64_t *integer;
    double *real;
    double least, most; // of a number
} Option;

typedef struct {
    const char *usage, *summary;
    int least_operands, most_operands;
    const Option *lists[4]; // up to the first NULL
} Syntax;

typedef struct {
    Texts operands;
    bool json;
    bool help; // it was asked for and has been printed, so there is nothing more to do
} Arguments;

// `words` are those after the command's name, up to a NULL. Wrong usage is TOPS_ERROR_ARGUMENT.
tops_status parse_arguments(Arena *arena, char **words, const Syntax *syntax, Arguments *arguments,
                            tops_error *error);

// The options that describe a dataset.
typedef struct {
    Description description;
    Texts tasks, renames;
    int64_t action_shift; // -1 until given
    double holdout;       // the same
    Option list[14];
} DataArguments;

const Option *data_option_list(DataArguments *arguments);
Description data_description(const DataArguments *arguments);

Option threads_option(int64_t *threads);

typedef struct {
    const char *name;
    int64_t threads;
    const Team *team; // that the device is for, or NULL
    Option list[3];
} DeviceArguments;

const Option *device_option_list(DeviceArguments *arguments);
tops_status device_chosen(const DeviceArguments *arguments, Device *device, tops_error *error);
