// Going on from an earlier policy: what a new run must share with it, and which tasks it knew.
#pragma once

#include "train/trainer.h"

tops_status parent_open(Arena *arena, const char *path, Parent **parent, tops_error *error);

// Chooses the lesson's recipe and completes its description, refusing what the weights cannot do.
tops_status parent_guide(Arena *arena, const Parent *parent, const RecipeOptions *options,
                         Lesson *lesson, tops_error *error);

// Once the demonstrations are loaded. Unless `forget` is set, each of its tasks must be among them.
tops_status parent_match(Arena *arena, Parent *parent, const Lesson *lesson, bool forget,
                         tops_error *error);

// Appends the wordings that it knew of the tasks that go on, unless the list has their text.
tops_status parent_add_wordings(const Parent *parent, int task_count, Wording *wordings, int *count,
                                tops_error *error);

// Its weights understand only the text model that they learned with, wherever that now lies.
tops_status parent_check_embeddings(const Parent *parent, const Language *language,
                                    tops_error *error);

// They also understand only its coding of actions, so the options for one may only repeat it.
tops_status parent_check_coding(const Parent *parent, const Description *description,
                                const Coding *asked, tops_error *error);
