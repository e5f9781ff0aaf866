/* Turns a search's result into the metas and the message of pm2dmatch. */
#pragma once

#include "matchsetup.h"

typedef struct {
    const Pm2dSetup *setup;
    ReticlePm2dResult found;
    const ReticlePm2dSighting *sightings; /* by match; NULL unless tracking */
    guint64 n_tracked;
} Pm2dOutcome;

/* Adds `matches`, and what else applies, to the fields of a result. */
void pm2d_outcome_describe(const Pm2dOutcome *outcome, GstStructure *fields);

/* Attaches the overlay's outlines, and the boxes for other people's elements. */
void pm2d_outcome_attach(const Pm2dOutcome *outcome, GstBuffer *buffer, int width, int height);
