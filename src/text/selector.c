#include "text/judge.h"
#include "text/known.h"
#include "text/language.h"
#include "text/recogniser.h"

enum { REMEMBERED = 256 }; // instructions; the one used longest ago makes room

typedef struct {
    uint64_t key, last_use; // a last use of 0 marks an empty place
    Verdict verdict;
} Memory;

struct Selector {
    const Language *language;
    Device device;
    uint64_t clock;
    Memory memories[REMEMBERED];
    float *embeddings; // (REMEMBERED, embedding size)
    FoldWorkspace workspace;
};

tops_status selector_create(Arena *arena, const Language *language, Device device,
                            Selector **selector, tops_error *error) {
    *selector = NEW(arena, Selector, 1);
    float *embeddings = NEW(arena, float, REMEMBERED * language->embedding_size);
    TRY(arena_check(arena, error));
    (*selector)->language = language;
    (*selector)->device = device_on_host(device);
    (*selector)->embeddings = embeddings;
    return TOPS_OK;
}

static const float *embedding_at(const Language *language, const float *rows, int64_t row) {
    return language->model ? rows + row * language->embedding_size : NULL;
}

static Choice choose_wording(const Language *language, int32_t wording, float confidence) {
    return (Choice){language->wordings[wording].task, confidence, wording,
                    embedding_at(language, language->embeddings, wording)};
}

static Verdict judge_spelling(const Language *language, const char *instruction, Outcome outcome) {
    return (Verdict){outcome, 0,
                     rank_by_spelling(language->wordings, language->wording_count, instruction)};
}

// Finds the instruction's place in memory, after judging it if it has none.
static tops_status recall(Selector *selector, const char *instruction, int *place,
                          tops_error *error) {
    const Language *language = selector->language;
    Memory *memories = selector->memories;
    uint64_t key = text_key(instruction);
    int stalest = 0;
    for (*place = 0; *place < REMEMBERED; ++*place) {
        if (memories[*place].last_use && memories[*place].key == key) {
            memories[*place].last_use = ++selector->clock;
            return TOPS_OK;
        }
        if (memories[*place].last_use < memories[stalest].last_use)
            stalest = *place;
    }
    *place = stalest;
    Memory *memory = &memories[stalest];
    *memory = (Memory){.key = key};
    if (language->model)
        TRY(judge_instruction(language, selector->device, instruction, &memory->verdict,
                              selector->embeddings + stalest * language->embedding_size, error));
    else
        memory->verdict = judge_spelling(language, instruction, MATCHES_NONE);
    memory->last_use = ++selector->clock;
    return TOPS_OK;
}

static tops_status list_tasks(const Language *language, const Verdict *verdict, tops_error *error) {
    for (int i = 0; i < verdict->nearest.count; i++)
        error_append(error, "%s'%s'", i ? ", " : "",
                     language->wordings[verdict->nearest.best[i].task].text);
    return TOPS_ERROR_INSTRUCTION;
}

static tops_status refuse(const Language *language, const char *instruction, const Verdict *verdict,
                          tops_error *error) {
    if (language->wording_count == 1 && !*language->wordings[0].text)
        return FAIL(error, TOPS_ERROR_INSTRUCTION,
                    "this policy has one task, trained without text: leave the instruction out");
    const char *matches = verdict->outcome == MATCHES_SEVERAL ? "several tasks alike"
                          : language->model                   ? "no task"
                                                              : "no task's known wordings";
    int length = 200;
    for (int i = 0; i < length; i++) // cut it between characters
        if (!instruction[i] || (i > length - 5 && (instruction[i] & 0xc0) != 0x80))
            length = i;
    error_set(error, "the instruction '%.*s' matches %s; the nearest: ", length, instruction,
              matches);
    return list_tasks(language, verdict, error);
}

static tops_status ask_for_instruction(const Language *language, tops_error *error) {
    Verdict examples = judge_spelling(language, "", MATCHES_NONE);
    error_set(error, "this policy has %d tasks, so it needs an instruction, such as ",
              language->task_count);
    return list_tasks(language, &examples, error);
}

tops_status selector_choose(Selector *selector, const char *instruction, bool take_nearest,
                            Choice *choice, tops_error *error) {
    const Language *language = selector->language;
    *choice = choose_wording(language, 0, 0);
    if (!instruction || !*instruction) {
        if (language->task_count > 1)
            return ask_for_instruction(language, error);
        choice->confidence = 1;
        return TOPS_OK;
    }
    int32_t wording;
    TRY(known_find(language->recogniser->known, instruction, &selector->workspace, &wording,
                   error));
    Verdict verdict;
    if (wording == WORDING_AMBIGUOUS) {
        verdict = judge_spelling(language, instruction, MATCHES_SEVERAL);
        *choice = choose_wording(language, verdict.nearest.best[0].wording, 0);
    } else if (wording == WORDING_UNKNOWN) {
        int place;
        TRY(recall(selector, instruction, &place, error));
        verdict = selector->memories[place].verdict;
        *choice = choose_wording(language, verdict.nearest.best[0].wording, verdict.confidence);
        choice->embedding = embedding_at(language, selector->embeddings, place);
    } else {
        *choice = choose_wording(language, wording, 1);
        return TOPS_OK;
    }
    return verdict.outcome == MATCHES_ONE || take_nearest
               ? TOPS_OK
               : refuse(language, instruction, &verdict, error);
}
