// What the members of a team do to stay as one. Every member makes each of these calls. Without a
// team they do the same for the one process, so a run is written once.
#pragma once

#include "train/checkpoint.h"
#include "train/lesson.h"

// Waits for all, after work that used no team. If any member failed in it, so does every other.
tops_status together_meet(const Team *team, tops_status status, tops_error *error);

// As lesson_prepare. One member on each machine goes first, and fills the caches for the rest.
tops_status together_prepare(Arena *arena, const LessonOptions *options, Lesson *lesson,
                             tops_error *error);

// Fails unless every member's settings are the leader's.
tops_status together_check_settings(const Team *team, json_t *settings, tops_error *error);

// Each gives every member the leader's bits: of the flow, or of all that a checkpoint holds.
tops_status together_share_flow(Trainer *trainer, tops_error *error);
tops_status together_share_state(Trainer *trainer, Position *position, tops_error *error);

// What members would see differently. A decision that rests only on the team's view is everyone's.
typedef struct {
    double seconds; // the leader's
    double loss;    // the sum
    bool stop;      // whether anyone was asked to
} View;

View together_view(const Team *team, View own);
