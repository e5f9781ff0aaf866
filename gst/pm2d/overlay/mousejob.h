/* Teaches, forgets or explains on a held frame, in a thread of its own.
 *
 * The work is done by a copy of the matcher. An explanation takes tens of searches, and the real
 * matcher would drop frames for that long, and so miss parts. */
#pragma once

#include "../heldframe.h"
#include "core/image.h"

typedef enum {
    PM2D_JOB_TEACH,
    PM2D_JOB_FORGET,
    PM2D_JOB_EXPLAIN,
} Pm2dJobKind;

typedef struct {
    Pm2dJobKind kind;
    const char *name;      /* of the model */
    const char *save_path; /* where a taught model is written, or NULL */
    ReticleRect rect;      /* to teach, in the matcher's pixels */
    double x, y;           /* to explain, likewise */
} Pm2dJobRequest;

typedef struct {
    Pm2dJobKind kind;
    bool has_model;     /* the matcher has taken the taught model, even if saving it failed */
    GstBuffer *results; /* in the overlay's pixels; NULL if there was no search */
    ReticleError error; /* its code is RETICLE_ERROR_NONE after a success */
} Pm2dJobOutcome;

typedef struct Pm2dJob Pm2dJob;

/* Starts a job, whose messages `overlay` posts. */
Pm2dJob *pm2d_job_start(GstElement *overlay, const Pm2dHeldFrame *held, Pm2dJobRequest request);

/* Returns the outcome, which the job owns, or NULL while it runs. */
const Pm2dJobOutcome *pm2d_job_outcome(const Pm2dJob *job);

/* Waits for the job's end, and frees it. */
void pm2d_job_free(Pm2dJob *job);
