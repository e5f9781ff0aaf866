/* The choice of tiers for kernels in which the highest one is not always the fastest. */
#pragma once

#include "core/cpu.h"

/* Returns the ReticleCpuFlags for a kernel that spends most of its time in scalar code, given those
 * that are `available` and those that the cap has `allowed`.
 *
 * The processors that have AVX-512 but no GFNI lower their clock while they run 512-bit
 * instructions, which costs such a kernel more than it gains. There it keeps to AVX2, unless the
 * cap names the tier without GFNI. */
static inline unsigned cpu_tiers_for_scalar_code(unsigned available, unsigned allowed)
{
    const bool lacks_gfni = allowed & ~available & RETICLE_CPU_GFNI;
    return available & allowed & (lacks_gfni ? ~(unsigned)RETICLE_CPU_AVX512 : ~0U);
}

/* The same for this processor and the current cap. */
unsigned cpu_flags_for_scalar_code(void);
