#include "ops/cuda/kernels/kernels.cu" // NOLINT(bugprone-suspicious-include)
