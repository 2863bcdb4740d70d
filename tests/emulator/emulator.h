// A GPU made of host code, on which the CUDA back end's planner and kernels can be tested anywhere.
// The CPU back end stands in for NVIDIA's libraries.
#pragma once

#include "ops/cuda/gpu.h"

void emulate_launch(const GraphNode *node);
