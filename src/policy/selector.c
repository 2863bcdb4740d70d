#include "policy/selector.h"

#include "base/text.h"

#include <string.h>
#include <xxhash.h>

static tops_status fold_to_key(const char *text, int32_t *workspace, uint64_t *key,
                               tops_error *error) {
    if (strnlen(text, MAX_INSTRUCTION_BYTES + 1) > MAX_INSTRUCTION_BYTES)
        return FAIL(error, TOPS_ERROR_INSTRUCTION, "the instruction is longer than %d bytes",
                    MAX_INSTRUCTION_BYTES);
    int length = text_fold(text, workspace, SELECTOR_WORKSPACE);
    if (length < 0)
        return FAIL(error, TOPS_ERROR_INSTRUCTION, "the instruction is not UTF-8");
    *key = XXH3_64bits(workspace, length * sizeof(int32_t));
    return TOPS_OK;
}

tops_status selector_create(Arena *arena, const char *const *tasks, int count, Selector *selector,
                            tops_error *error) {
    SCOPED_ARENA(scratch);
    int32_t *workspace = NEW(&scratch, int32_t, SELECTOR_WORKSPACE);
    uint64_t *keys = NEW(arena, uint64_t, count);
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    for (int task = 0; task < count; task++)
        TRY(fold_to_key(tasks[task], workspace, &keys[task], error));
    *selector = (Selector){count, tasks, keys};
    return TOPS_OK;
}

static void list_nearest(const Selector *selector, const char *instruction, tops_error *error) {
    enum { SHOWN = 3 };
    struct {
        int task, edits;
    } nearest[SHOWN + 1];
    int found = 0;
    for (int task = 0; task < selector->count; task++) {
        int edits = text_distance(instruction, selector->tasks[task]), place = found;
        for (; place > 0 && nearest[place - 1].edits > edits; place--)
            nearest[place] = nearest[place - 1];
        nearest[place].task = task;
        nearest[place].edits = edits;
        found = MIN(found + 1, SHOWN);
    }
    for (int i = 0; i < found; i++)
        error_append(error, "%s'%s'", i ? ", " : "", selector->tasks[nearest[i].task]);
}

static tops_status refuse(const Selector *selector, const char *instruction, int matches,
                          tops_error *error) {
    if (!*selector->tasks[0])
        return FAIL(error, TOPS_ERROR_INSTRUCTION,
                    "this policy has one task, trained without text: leave the instruction out");
    if (*instruction)
        error_set(error, "the instruction '%.200s' matches %s; the nearest: ", instruction,
                  matches ? "several tasks alike" : "no task");
    else
        error_set(error, "this policy has %d tasks, so it needs an instruction, such as ",
                  selector->count);
    list_nearest(selector, instruction, error);
    return TOPS_ERROR_INSTRUCTION;
}

tops_status selector_choose(const Selector *selector, const char *instruction,
                            int32_t workspace[SELECTOR_WORKSPACE], int32_t *task,
                            tops_error *error) {
    if (!instruction || !*instruction) {
        *task = 0;
        return selector->count == 1 ? TOPS_OK : refuse(selector, "", 0, error);
    }
    uint64_t key;
    TRY(fold_to_key(instruction, workspace, &key, error));
    int matches = 0;
    for (int32_t candidate = 0; candidate < selector->count; candidate++) {
        if (selector->keys[candidate] != key)
            continue;
        *task = candidate;
        matches++;
        if (strcmp(instruction, selector->tasks[candidate]) == 0)
            return TOPS_OK;
    }
    return matches == 1 ? TOPS_OK : refuse(selector, instruction, matches, error);
}
