/* The choice of a kernel's tier. */
#pragma once

#include "config.h"
#include "core/cpu.h"

/* Gives the highest of NAME_avx512, NAME_avx2 and NAME_neon that the ReticleCpuFlags allow, or else
 * `otherwise`. It names only the tiers that this architecture's build has. */
#if HAVE_X86
#define CPU_HIGHEST_TIER(flags, name, otherwise)  \
    (RETICLE_CPU_AVX512 & (flags) ? name##_avx512 \
     : RETICLE_CPU_AVX2 & (flags) ? name##_avx2   \
                                  : (otherwise))
#elif HAVE_NEON
#define CPU_HIGHEST_TIER(flags, name, otherwise) \
    (RETICLE_CPU_NEON & (flags) ? name##_neon : (otherwise))
#else
#define CPU_HIGHEST_TIER(flags, name, otherwise) (otherwise)
#endif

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
