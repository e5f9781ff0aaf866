/* Records the stages that a search reports to its trace callback. */
#pragma once

#include <string.h>

#include "check.h"
#include "pm2d/trace.h"

typedef struct {
    ReticlePm2dStage stages[64];
    size_t n;
    /* Unless NULL, the callback holds the search after this stage for `hold_time` nanoseconds. */
    const char *hold_after;
    uint64_t hold_time;
} StageLog;

/* A ReticlePm2dTrace whose context is a StageLog. */
static inline void log_stage(void *context, const ReticlePm2dStage *stage)
{
    StageLog *log = context;
    CHECK(log->n < N_ELEMENTS(log->stages));
    log->stages[log->n++] = *stage;
    if (!log->hold_after || strcmp(stage->name, log->hold_after) != 0)
        return;
    const uint64_t end = reticle_clock_now() + log->hold_time;
    while (!reticle_clock_passed(end))
        nanosleep(&(struct timespec){0, 1000000}, NULL);
}

/* Returns the sums of the counts and the work of all the stages that have this name. */
static inline ReticlePm2dStage stage_total(const StageLog *log, const char *name)
{
    ReticlePm2dStage total = {.name = name};
    for (const ReticlePm2dStage *stage = log->stages; stage < log->stages + log->n; stage++) {
        if (strcmp(stage->name, name) != 0)
            continue;
        total.level = stage->level;
        total.n_in += stage->n_in;
        total.n_out += stage->n_out;
        total.work += stage->work;
    }
    return total;
}
