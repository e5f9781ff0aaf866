/* Runs a setup's matcher on a buffer, on the element's back end, with the buffer's pyramid if it
 * has one. The frame and the pyramid may each be in any kind of memory. */
#pragma once

#include "base/transform.h"
#include "matchsetup.h"
#include "pm2d/gpu.h"

/* All zeros is a new one. */
typedef struct {
    bool planes_requested;
    ReticleGpuPm2dMatcher *on_gpu;
    ReticleGpuBlock pyramid; /* the copy of one from elsewhere */
} Pm2dFinder;

bool pm2d_finder_run(Pm2dFinder *finder, GstReticleTransform *element, const Pm2dSetup *setup,
                     GstBuffer *buffer, ReticlePm2dResult *result, ReticleError *error);

/* Before it is run with another matcher, and before the element stops. */
void pm2d_finder_clear(Pm2dFinder *finder, GstReticleTransform *element);
