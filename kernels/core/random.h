/* Seeded random numbers for the simulators and the tests: SplitMix64. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} ReticleRandom;

static inline uint64_t reticle_random_bits(ReticleRandom *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Derives an independent stream for each `index`, so that rows and frames can be drawn in any
 * order. */
static inline ReticleRandom reticle_random_fork(ReticleRandom parent, uint64_t index)
{
    ReticleRandom child = {reticle_random_bits(&parent) ^ index * 0xd1b54a32d192ed03};
    return (ReticleRandom){reticle_random_bits(&child)};
}

/* Returns a uniform number in [low, high). */
static inline double reticle_random_uniform(ReticleRandom *random, double low, double high)
{
    return low + (high - low) * (double)(int64_t)(reticle_random_bits(random) >> 11) * 0x1p-53;
}

/* Returns a number with mean 0 and standard deviation 1. It is the sum of four uniform numbers,
 * which is close enough to normal for simulated noise. The factor is sqrt(3). */
static inline float reticle_random_normal(ReticleRandom *random)
{
    const uint64_t bits = reticle_random_bits(random);
    const int sum =
        (int)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return (float)(sum - 2 * 0xffff) * (1.7320508F / 0x10000);
}
