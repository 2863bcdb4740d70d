// The table holds each wording twice: as it is written, and folded. Two tasks may fold alike, and
// then only their exact texts tell them apart.
#include "text/known.h"

#include "base/text.h"

#include <string.h>
#include <xxhash.h>

static tops_status folded_key(const char *text, FoldWorkspace *workspace, uint64_t *key,
                              tops_error *error) {
    if (strnlen(text, MAX_INSTRUCTION_BYTES + 1) > MAX_INSTRUCTION_BYTES)
        return FAIL(error, TOPS_ERROR_INSTRUCTION, "the instruction is longer than %d bytes",
                    MAX_INSTRUCTION_BYTES);
    int length = text_fold(text, workspace->points, LENGTH(workspace->points));
    if (length < 0)
        return FAIL(error, TOPS_ERROR_INSTRUCTION, "the instruction is not UTF-8");
    *key = ~XXH3_64bits(workspace->points, length * sizeof(int32_t)); // apart from the exact keys
    return TOPS_OK;
}

static tops_status refuse_shared_text(const Wording *wordings, int32_t other, Wording wording,
                                      tops_error *error) {
    if (wordings[other].task == wording.task)
        return TOPS_OK;
    return FAIL(error, TOPS_ERROR_DATA,
                "'%.200s' is a wording of two tasks, '%.200s' and '%.200s': give it to one",
                wording.text, wordings[wordings[other].task].text, wordings[wording.task].text);
}

tops_status known_index(Arena *arena, Wording *wordings, int *count, int task_count, Table *known,
                        tops_error *error) {
    SCOPED_ARENA(scratch);
    FoldWorkspace *workspace = NEW(&scratch, FoldWorkspace, 1);
    *known = table_new(arena, 2L * *count);
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    int kept = 0;
    for (int i = 0; i < *count; i++) {
        Wording wording = wordings[i];
        uint64_t exact = text_key(wording.text), folded;
        if (folded_key(wording.text, workspace, &folded, error) != TOPS_OK)
            return error_context(TOPS_ERROR_DATA, error, "a wording of task %d", wording.task + 1);
        int32_t same = table_find(*known, exact), alike = table_find(*known, folded);
        int32_t repeated = same < 0 && i >= task_count ? alike : same;
        if (repeated >= 0 && repeated != WORDING_AMBIGUOUS) {
            TRY(refuse_shared_text(wordings, repeated, wording, error));
            continue;
        }
        table_set(*known, exact, kept);
        table_set(*known, folded, alike < 0 ? kept : WORDING_AMBIGUOUS);
        wordings[kept++] = wording;
    }
    *count = kept;
    return TOPS_OK;
}

tops_status known_find(Table known, const char *text, FoldWorkspace *workspace, int32_t *wording,
                       tops_error *error) {
    *wording = table_find(known, text_key(text));
    if (*wording != WORDING_UNKNOWN)
        return TOPS_OK;
    uint64_t key;
    TRY(folded_key(text, workspace, &key, error));
    *wording = table_find(known, key);
    return TOPS_OK;
}

Ranking rank_by_spelling(const Wording *wordings, int count, const char *text) {
    Ranking ranking = {0};
    for (int32_t i = 0; i < count; i++)
        ranking_offer(&ranking,
                      (Ranked){wordings[i].task, i, (float)-text_distance(text, wordings[i].text)});
    return ranking;
}
