/* A valid range in the form that the fold's kernels use, on the CPU and on the GPU. */
#pragma once

#include "core/validrange.h"

typedef struct {
    ReticleValidRange range;
    /* The rest is for integer formats. The range is from `lowest` to `highest`, and the flags say
     * whether the format has a value below or above it, other than the sentinel. */
    int64_t lowest, highest;
    bool has_lower, has_upper;
} FoldLimits;
