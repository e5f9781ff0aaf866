/* For C that one CPU thread runs, or a CUDA thread block together.
 *
 * All of a team take the same branches and keep the same scalars. Items are dealt out in turn, each
 * member's arrays hold its own share, and the totals below bring the members together. On the CPU
 * the team is one, and all this vanishes. */
#pragma once

#include <stdbool.h>

#include "core/util.h"

#ifdef RETICLE_ON_GPU
#include "core/team.cuh"
#else
#define TEAM_SIZE 1

static inline int team_rank(void)
{
    return 0;
}

static inline float team_total(float own)
{
    return own;
}

static inline int team_count(int own)
{
    return own;
}

/* Sets bit k of `bits`, which start as zeros, to the flag of item k. */
static inline void team_gather_bits(const bool *flags, int n_items, uint64_t *bits)
{
    for (int i = 0; i < n_items; i++)
        bits[i / 64] |= (uint64_t)flags[i] << i % 64;
}
#endif

/* How many of so many items are this member's. */
RETICLE_INLINE int team_share(int n_items)
{
    return (n_items - team_rank() + TEAM_SIZE - 1) / TEAM_SIZE;
}

/* The item at that place in a member's arrays. */
RETICLE_INLINE int team_item(int place)
{
    return place * TEAM_SIZE + team_rank();
}
