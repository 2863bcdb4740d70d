// Which task each instruction selects. Only the policy's language is read, not its network.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "policy/policy.h"
#include "text/language.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const Language *language;
    Selector *selector;
    bool take_nearest, as_json;
} Questioner;

static tops_status read_language(Arena *arena, const char *path, const Language **language,
                                 tops_error *error) {
    SCOPED_ARENA(scratch);
    TensorFile file;
    path = policy_path(&scratch, path);
    TRY(tensors_open(&scratch, POLICY_FORMAT, path, &file, error));
    int tasks = (int)json_array_size(json_object_get(file.config, "tasks"));
    return error_context(language_load(arena, &file, tasks, language, error), error, "%s", path);
}

static tops_status answer(const Questioner *questioner, const char *instruction,
                          tops_error *error) {
    Choice choice;
    tops_status status = selector_choose(questioner->selector, instruction,
                                         questioner->take_nearest, &choice, error);
    bool refused = status == TOPS_ERROR_INSTRUCTION;
    if (!refused)
        TRY(status);
    const char *task = questioner->language->wordings[choice.task].text;
    if (questioner->as_json) {
        json_t *shown = text_is_utf8(instruction) ? json_string(instruction) : json_null();
        json_t *result =
            json_fields({"instruction", shown}, {"task", refused ? json_null() : json_string(task)},
                        {"confidence", json_real(choice.confidence)},
                        {"refusal", refused ? json_string(error->message) : json_null()});
        TRY(print_result(result, true, error));
    } else if (refused) {
        say(stdout, "refused: %s", error->message);
    } else {
        say(stdout, "%s (%.2f)", task, choice.confidence);
    }
    // A program at the other end of a pipe may wait for this answer before it asks again.
    return fflush(stdout) == 0 ? TOPS_OK : file_fail(error, "write", "the result");
}

static tops_status answer_line(const Questioner *questioner, char *line, ssize_t length,
                               tops_error *error) {
    if (memchr(line, '\0', length))
        return FAIL(error, TOPS_ERROR_DATA, "standard input is not UTF-8 text");
    while (length > 0 && (line[length - 1] == '\n' || line[length - 1] == '\r'))
        line[--length] = '\0';
    return answer(questioner, line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), error);
}

// Blank lines are answered too, so that the answers stay in step with the lines.
static tops_status answer_lines(const Questioner *questioner, tops_error *error) {
    char *line = NULL;
    size_t capacity = 0;
    tops_status status = TOPS_OK;
    for (ssize_t length; status == TOPS_OK && (length = getline(&line, &capacity, stdin)) >= 0;)
        status = answer_line(questioner, line, length, error);
    free(line);
    return ferror(stdin) ? file_fail(error, "read", "standard input") : status;
}

tops_status command_select(Arena *arena, char **words, tops_error *error) {
    Questioner questioner = {0};
    const Option own[] = {{"--nearest", NULL, "take the nearest task in place of a refusal",
                           .flag = &questioner.take_nearest},
                          {0}};
    DeviceArguments wanted;
    const Syntax syntax = {"select POLICY [TEXT...]",
                           "The task that each instruction, or line of standard input, selects.",
                           1,
                           INT32_MAX,
                           {own, device_option_list(&wanted)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;

    Device device;
    Texts operands = arguments.operands;
    questioner.as_json = arguments.json;
    wanted.name =
        wanted.name ? wanted.name : "cpu"; // opening a GPU would take longer than the work
    TRY(device_chosen(&wanted, &device, error));
    TRY(read_language(arena, operands.items[0], &questioner.language, error));
    TRY(selector_create(arena, questioner.language, device, &questioner.selector, error));
    for (int i = 1; i < operands.count; i++)
        TRY(answer(&questioner, operands.items[i], error));
    return operands.count > 1 ? TOPS_OK : answer_lines(&questioner, error);
}
