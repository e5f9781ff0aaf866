/* The checksum of HDF5's Fletcher-32 filter. */
#include "core/fletcher32.h"

#include <string.h>

#include "check.h"

/* Adds with an end-around carry, which is the sum modulo 65535 that never returns to 0. */
static uint32_t add(uint32_t a, uint32_t b)
{
    return ((a + b) & 0xffff) + ((a + b) >> 16);
}

static uint32_t word_by_word(const uint8_t *bytes, size_t size)
{
    uint32_t first = 0, second = 0;
    for (size_t i = 0; i < size; i += 2) {
        first = add(first, bytes[i] * 256U + (i + 1 < size ? bytes[i + 1] : 0));
        second = add(second, first);
    }
    return second << 16 | first;
}

static void the_checksum_follows_its_definition(Check *check)
{
    for (int round = 0; round < 120; round++) {
        const size_t size = (size_t)(round < 70 ? round + 1 : check_int(check, 4000, 20000));
        uint8_t *bytes = check_alloc(check, size);
        CHECK(reticle_fletcher32(bytes, size) == word_by_word(bytes, size));
        /* All ones give the largest sums, and multiples of the modulus. */
        CHECK(reticle_fletcher32(memset(bytes, 0xff, size), size) == word_by_word(bytes, size));
        CHECK(reticle_fletcher32(memset(bytes, 0, size), size) == 0);
    }
}

static const CheckCase fletcher32_cases[] = {
    {"fletcher32: the checksum follows its definition", the_checksum_follows_its_definition, 0},
    {0},
};
CHECK_REGISTER(fletcher32_cases)
