/* The checksum of HDF5's Fletcher-32 filter, at the speed of memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "api.h"

/* The bytes are taken as big-endian 16-bit words, and an odd last byte is padded with a zero. The
 * result's low half is the sum of the words, and its high half the sum of the running sums. Both
 * are modulo 65535, and are written as 65535 in place of 0 unless every byte is zero. */
RETICLE_API uint32_t reticle_fletcher32(const void *bytes, size_t size);
