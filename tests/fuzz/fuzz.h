/* Each program here gives libFuzzer one of our parsers. seeds.py writes their first inputs. */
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

/* A failure has to say why. */
static inline bool explained(bool succeeded, const ReticleError *error)
{
    require(succeeded || (error->code != RETICLE_ERROR_NONE && error->message[0]));
    return succeeded;
}
