/* Images of numbers in any format, for the cases of the filters. */
#pragma once

#include "check.h"
#include "core/cpu.h"

/* Returns a random number from -most to most. */
double some_number(Check *check, double most);
ReticleSentinel some_sentinel(Check *check, ReticleFormat format);
/* Returns a random image. Integers take their whole range, and a few pixels are the sentinel or
 * NaN. */
ReticleImage some_image(Check *check, int width, int height, ReticleFormat format,
                        ReticleSentinel sentinel);

double at(const ReticleImage *image, int x, int y);
ReticleImage fetched(Check *check, ReticleImage there);
/* Checks that two images are equal. Any NaN equals any other. */
void check_same(const ReticleImage *a, const ReticleImage *b);

/* Runs the statement on the best tier up to `tier`. */
#define ON_TIER(tier, statement)                 \
    do {                                         \
        const char *before = reticle_cpu_name(); \
        reticle_cpu_set_cap(tier, NULL);         \
        statement;                               \
        reticle_cpu_set_cap(before, NULL);       \
    } while (0)

/* Only the vector tiers use fused multiply-adds, as the GPU does. */
static inline bool cpu_rounds_as_gpu(void)
{
    bool fuses;
    ON_TIER("avx512", fuses = reticle_cpu_flags() & (RETICLE_CPU_AVX2 | RETICLE_CPU_NEON));
    return fuses;
}
