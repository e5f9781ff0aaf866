/* Chooses the instruction set at run time. A tier is the set of kernels for one instruction set.
 *
 * Each kernel family has a table of function pointers. Its init function fills the table with
 * plain C, and every tier in reticle_cpu_flags() then overrides the entries it implements. */
#pragma once

#include "error.h"

typedef enum {
    RETICLE_CPU_ORC = 1 << 0,
    RETICLE_CPU_NEON = 1 << 1,
    RETICLE_CPU_AVX2 = 1 << 2,   /* with BMI1, BMI2, FMA and POPCNT */
    RETICLE_CPU_AVX512 = 1 << 3, /* F, BW, DQ and VL */
    RETICLE_CPU_GFNI = 1 << 4,   /* AVX-512 with GFNI and VBMI */
} ReticleCpuFlags;

/* Returns the ReticleCpuFlags of the tiers in use: those that this build and this CPU support, up
 * to the cap. A process that forks after its first call of any kernel leaves its child without the
 * ORC tier, because liborc's compiler is not safe across fork(). */
RETICLE_API unsigned reticle_cpu_flags(void);

/* Returns the name of the highest tier in use. */
RETICLE_API const char *reticle_cpu_name(void);

/* Sets the highest tier that the whole process may use, as the RETICLE_CPU environment variable
 * does at start-up. `name` is "c", "orc", "neon", "avx2", "avx512-nogfni" or "avx512". */
RETICLE_API bool reticle_cpu_set_cap(const char *name, ReticleError *error);

/* Fails if RETICLE_CPU holds an unknown name. The kernels then run with no cap. */
RETICLE_API bool reticle_cpu_check_environment(ReticleError *error);
