// How far an instruction is from a known wording: the sum of what each difference costs.
#pragma once

#include "text/gist.h"
#include "text/glossary.h"

// An instruction this far from every wording is refused. One contradiction is enough.
#define MOST_MISMATCH 3.7f

// Writes the instruction's mismatch with each of the wordings.
void mismatches(Embedder *embedder, const Gist *instruction, const Gist *wordings, int count,
                float *costs);

// Embeds what comparing with this wording may need.
void mismatch_prepare(Embedder *embedder, const Gist *wording);
