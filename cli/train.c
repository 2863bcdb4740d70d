#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"
#include "training.h"

#include "base/json.h"
#include "base/launch.h"
#include "base/threads.h"

#include <limits.h>

tops_status command_train(Arena *arena, char **words, tops_error *error) {
    TrainOptions o = {.started = clock_seconds()};
    const Team *team;
    TRY(launch_join(&team, error)); // first, so that even wrong usage is reported once
    LessonOptions *lesson = &o.lesson;
    RecipeOptions *r = &lesson->recipe;
    DataArguments data;
    Texts rotations = {0};
    const Option own[] = {
        {"--out", "RUN", "the run's folder; the policy is RUN/policy.safetensors", .text = &o.out},
        {"--minutes", "M", "take this long, loading included", .real = &r->minutes, .least = 0.001,
         .most = 1e6},
        {"--steps", "N", "or make this many updates in all", .integer = &r->steps, .least = 2,
         .most = 1e12},
        {"--preset", "small|paper", "the network and its recipe (default: small)",
         .text = &r->preset},
        {"--method", "tops|fm", "TOPS (default), or standard flow matching", .text = &r->method},
        {"--init", "POLICY", "go on from this policy's weights", .text = &lesson->init},
        {"--forget", .help = "with --init: drop its tasks that the data lacks",
         .flag = &lesson->forget},
        {"--targets", "WAY", "learn position targets as relative (to the state) or absolute",
         .text = &data.description.targets},
        {"--rotation", "KIND:N", "learn the rotation at number N of the action in 6-D form",
         .texts = &rotations},
        {"--wordings", "FILE", "a CSV file of more ways to ask for each task",
         .text = &lesson->wordings},
        {"--text-model", "NAME|none", "a sentence encoder on the hub or in a folder",
         .text = &lesson->text_model},
        {"--vision-model", "NAME|none", "the same for the paper's ResNet-18",
         .text = &o.vision_model},
        {"--batch", "N", "samples in an update", .integer = &r->batch, .least = 1, .most = 65536},
        {"--horizon", "N", "actions in a chunk (default: 16)", .integer = &r->horizon, .least = 1,
         .most = MAX_CHUNK_SIZE},
        {"--rate", "R", "the peak learning rate", .real = &r->rate, .least = 1e-9, .most = 1e9},
        {"--seed", "N", "of all randomness (default: 0)", .integer = &r->seed, .most = MAX_SEED},
        {"--checkpoint-every", "S", "seconds between checkpoints (default: 30 or more)",
         .real = &o.checkpoint_seconds, .least = 0.001, .most = 1e6},
        {0},
    };
    DeviceArguments device;
    const Syntax syntax = {"train DATA... --out RUN",
                           "Learns one policy from the datasets. The same command again resumes.",
                           1,
                           INT_MAX,
                           {own, data_option_list(&data), device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    if (!o.out)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "train needs --out RUN, the folder to write to");
    lesson->datasets = arguments.operands.items;
    lesson->dataset_count = arguments.operands.count;
    lesson->description = data_description(&data);
    lesson->description.rotations = rotations.items;
    lesson->description.rotation_count = rotations.count;
    if (lesson->init)
        lesson->init = policy_path(arena, lesson->init);
    if (!team_leads(team))
        lesson->description.data.report = NULL;
    if (!device.threads) // the machine's other ranks rest while one decodes
        lesson->decoding_threads = MIN(cores_available(), MAX_THREADS);
    device.team = team;
    TRY(device_chosen(&device, &lesson->device, error));

    TrainResult result;
    TRY(train_aloud(arena, o, &result, error));
    if (!team_leads(team))
        return TOPS_OK;
    return print_result(json_fields({"policy", json_string(result.policy)},
                                    {"updates", json_integer(result.position.updates)},
                                    {"loss", json_real(result.position.loss)},
                                    {"seconds", json_real(result.position.seconds)}),
                        arguments.json, error);
}
