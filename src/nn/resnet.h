// Pretrained weights for the ResNet-18 encoders of a network.
#pragma once

#include "base/safetensors.h"
#include "nn/graph.h"

#define DEFAULT_VISION_MODEL "timm/resnet18.a1_in1k"

// From a file as timm saves it, into each camera's part of the host's flat buffer.
tops_status resnet_load(const Graph *graph, const TensorFile *file, float *values,
                        tops_error *error);
