/* Random images in any format, and comparisons of them, for the cases of the filters. */
#pragma once

#include "check.h"
#include "core/cpu.h"

/* Returns a random number from -limit to limit. */
double some_number(Check *check, double limit);
ReticleSentinel some_sentinel(Check *check, ReticleFormat format);
/* Returns a random image. Integer pixels cover the whole range. A few pixels are the sentinel or
 * NaN. */
ReticleImage some_image(Check *check, int width, int height, ReticleFormat format,
                        ReticleSentinel sentinel);

double pixel_at(const ReticleImage *image, int x, int y);
ReticleImage download_image(Check *check, ReticleImage device);
/* Checks that two images have the same values. Any two NaNs count as the same. */
void check_same(const ReticleImage *a, const ReticleImage *b);

/* Runs a statement with the tiers capped at `tier`. */
#define ON_TIER(tier, statement)                 \
    do {                                         \
        const char *before = reticle_cpu_name(); \
        reticle_cpu_set_cap(tier, NULL);         \
        statement;                               \
        reticle_cpu_set_cap(before, NULL);       \
    } while (0)

/* Only the vector tiers fuse multiply-adds as the GPU does. */
static inline bool cpu_rounds_as_gpu(void)
{
    bool fuses;
    ON_TIER("avx512", fuses = reticle_cpu_flags() & (RETICLE_CPU_AVX2 | RETICLE_CPU_NEON));
    return fuses;
}
