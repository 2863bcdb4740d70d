// The wordings are model-written.
#include "sim/tasks.h"

#include <string.h>

enum { DRAWERS, CUBES, VEGETABLES };

#define WITHIN_REACH .x = {0.22, 0.46}, .y = {-0.25, 0.25}

const Suite suites[SUITES] = {
    [DRAWERS] = {"drawers.xml",
                 {{"cabinet", .x = {0.5, 0.6}, .y = {-0.16, 0.16}, .yaw = {-0.2, 0.2}}},
                 {"upper_handle", "lower_handle"}},
    [CUBES] = {"cubes.xml",
               {{"purple_tray", 0.09, WITHIN_REACH, .yaw = {-0.3, 0.3}},
                {"black_tray", 0.09, WITHIN_REACH, .yaw = {-0.3, 0.3}},
                {"purple_cube", 0.05, WITHIN_REACH, .yaw = {-0.6, 0.6}},
                {"black_cube", 0.05, WITHIN_REACH, .yaw = {-0.6, 0.6}}},
               {"purple_cube", "black_cube", "purple_tray", "black_tray"}},
    [VEGETABLES] = {"vegetables.xml",
                    {{"box", 0.11, .x = {0.28, 0.4}, .y = {0.18, 0.26}, .yaw = {-0.3, 0.3}},
                     {"carrot", 0.055, WITHIN_REACH, .yaw = {-0.7, 0.7}},
                     {"corn", 0.055, WITHIN_REACH, .yaw = {-0.7, 0.7}},
                     {"eggplant", 0.055, WITHIN_REACH, .yaw = {-0.7, 0.7}},
                     {"tomato", 0.05, WITHIN_REACH, .yaw = {-0.7, 0.7}}},
                    {"carrot", "corn", "eggplant", "tomato", "box"}},
};

#define DRAWER(which, or_else)                                                                     \
    {"open the " which " drawer",       "open the " or_else " drawer",                             \
     "pull out the " which " drawer",   "pull the " or_else " drawer open",                        \
     "slide open the " which " drawer", "open the cabinet's " or_else " drawer"},                  \
        {"please pull the " which " drawer out", "slide the " or_else " drawer open",              \
         "can you open the " which " drawer of the cabinet?",                                      \
         "I need the " or_else " drawer opened"}

#define CUBE(colour)                                                                               \
    {"put the " colour " cube in its tray",                                                        \
     "place the " colour " cube in the " colour " tray",                                           \
     "move the " colour " block to its tray",                                                      \
     "pick up the " colour " cube and put it in the matching tray",                                \
     "drop the " colour " block into the " colour " tray",                                         \
     "the " colour " cube goes in the " colour " tray"},                                           \
        {"set the " colour " block down in its tray",                                              \
         "could you put the " colour " cube into the matching tray?",                              \
         "grab the " colour " block and place it in the " colour " tray",                          \
         "bring the " colour " cube to its tray"}

#define VEGETABLE(name)                                                                            \
    {"put the " name " in the box",  "place the " name " into the box",                            \
     "move the " name " to the box", "pick up the " name " and put it in the box",                 \
     "drop the " name " in the bin", "the " name " goes in the box"},                              \
        {"please lay the " name " inside the box", "grab the " name " and drop it into the box",   \
         "could you put the " name " in the container?", "transfer the " name " to the crate"}

const Task tasks[TASKS] = {
    {DRAWERS, 0, OPENS, DRAWER("upper", "top")},
    {DRAWERS, 1, OPENS, DRAWER("lower", "bottom")},
    {CUBES, 0, 2, CUBE("purple")},
    {CUBES, 1, 3, CUBE("black")},
    {VEGETABLES, 0, 4, VEGETABLE("carrot")},
    {VEGETABLES, 1, 4, VEGETABLE("corn")},
    {VEGETABLES, 2, 4, VEGETABLE("eggplant")},
    {VEGETABLES, 3, 4, VEGETABLE("tomato")},
};

tops_status task_named(const char *text, int *task, tops_error *error) {
    for (*task = 0; *task < TASKS; ++*task)
        if (strcmp(text, tasks[*task].wordings[0]) == 0)
            return TOPS_OK;
    error_set(error, "the tabletop has no task '%s': choose from", text);
    for (int i = 0; i < TASKS; i++)
        error_append(error, "%s '%s'", i ? "," : "", tasks[i].wordings[0]);
    return TOPS_ERROR_ARGUMENT;
}

int task_neighbour(int task) {
    int next = (task + 1) % TASKS;
    while (tasks[next].suite != tasks[task].suite)
        next = (next + 1) % TASKS;
    return next;
}
