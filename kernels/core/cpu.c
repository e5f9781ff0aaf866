/* Detects the instruction sets of the CPU, and applies the cap that RETICLE_CPU sets. */
#include "core/cpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

#include "config.h"
#include "core/tiers.h"
#include "core/util.h"

/* The tiers in ascending order. A cap allows its own tier and those before it. */
static const struct {
    const char *name;
    unsigned flag;
} tiers[] = {
    {"c", 0},
    {"orc", RETICLE_CPU_ORC},
    {"neon", RETICLE_CPU_NEON},
    {"avx2", RETICLE_CPU_AVX2},
    {"avx512-nogfni", RETICLE_CPU_AVX512},
    {"avx512", RETICLE_CPU_GFNI},
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned available;
static atomic_uint allowed = ~0U;
static ReticleError environment_error;

static unsigned detect(void)
{
    unsigned flags = RETICLE_CPU_ORC; /* without liborc, this tier runs orcc's generated C */
#if HAVE_X86
    /* __builtin_cpu_supports() also checks that the operating system saves the vector registers. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
        !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("popcnt"))
        return flags;
    flags |= RETICLE_CPU_AVX2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return flags;
    flags |= RETICLE_CPU_AVX512;
    if (__builtin_cpu_supports("gfni") && __builtin_cpu_supports("avx512vbmi"))
        flags |= RETICLE_CPU_GFNI;
#elif HAVE_NEON
    flags |= RETICLE_CPU_NEON; /* every AArch64 processor has it */
#endif
    return flags;
}

static bool apply_cap(const char *name, ReticleError *error)
{
    if (!name)
        return RETICLE_FAIL(error, INVALID, "the tier's name is NULL");
    unsigned mask = 0;
    for (size_t i = 0; i < N_ELEMENTS(tiers); i++) {
        mask |= tiers[i].flag;
        if (strcasecmp(name, tiers[i].name) == 0) {
            allowed = mask;
            return true;
        }
    }
    return RETICLE_FAIL(error, INVALID,
                        "\"%s\" is none of c, orc, neon, avx2, avx512-nogfni and avx512", name);
}

static void initialise(void)
{
    available = detect();
    const char *name = getenv("RETICLE_CPU");
    if (name && *name && !apply_cap(name, &environment_error))
        reticle_error_prefix(&environment_error, "RETICLE_CPU");
}

#ifndef DISABLE_ORC
/* liborc compiles each program at its first use, under a global lock, into memory that a parent
 * and its forked child share. The child could find that lock held for good, or the two could
 * overwrite each other's code. So the child runs the C reference in place of ORC. */
static void disable_orc_in_child(void)
{
    available &= ~(unsigned)RETICLE_CPU_ORC;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, disable_orc_in_child);
}
#endif

unsigned reticle_cpu_flags(void)
{
    pthread_once(&once, initialise);
    return available & allowed;
}

unsigned cpu_flags_for_scalar_code(void)
{
    pthread_once(&once, initialise);
    return cpu_tiers_for_scalar_code(available, allowed);
}

const char *reticle_cpu_name(void)
{
    const unsigned flags = reticle_cpu_flags();
    size_t tier = N_ELEMENTS(tiers) - 1;
    while (tier > 0 && !(flags & tiers[tier].flag))
        tier--;
    return tiers[tier].name;
}

bool reticle_cpu_set_cap(const char *name, ReticleError *error)
{
    pthread_once(&once, initialise);
    return apply_cap(name, error);
}

bool reticle_cpu_check_environment(ReticleError *error)
{
    pthread_once(&once, initialise);
    if (environment_error.code == RETICLE_ERROR_NONE)
        return true;
    if (error)
        *error = environment_error;
    return false;
}
