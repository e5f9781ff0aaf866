/* Decompresses gzip and zlib data with libdeflate, and bzip2 data with libbz2. */
#pragma once

#include "core/memory.h"
#include "frameio/header.h"

/* Decompresses all of `packed` into `scratch`, to which `*unpacked` then points. Fails if that
 * would take more than `max_size` bytes. */
bool decompress(Packing packing, ByteSpan packed, size_t max_size, ReticleScratch *scratch,
                ByteSpan *unpacked, ReticleError *error);
