/* What the fuzzers share. Each program in this folder gives libFuzzer's inputs to one of the
 * project's parsers, and seeds.py generates the inputs that it starts from. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* Requires that a call which failed has set an error with a message. Returns `succeeded`. */
static inline bool explained(bool succeeded, const ReticleError *error)
{
    require(succeeded || (error->code != RETICLE_ERROR_NONE && error->message[0]));
    return succeeded;
}
