/* The events round a detector series.
 *
 * The start is sticky, and its fields are the facts that the source knows: `source` (a string),
 * `frames` (uint64, as planned), and `beam-x` and `beam-y` (double, pixels). The end is serialised,
 * and has `missing` (uint64): the frames that were planned and never came. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

#define GST_RETICLE_SERIES_START "GstReticleSeriesStart"
#define GST_RETICLE_SERIES_END "GstReticleSeriesEnd"

/* Takes a structure named GST_RETICLE_SERIES_START. */
RETICLE_API GstEvent *gst_reticle_series_start_new(GstStructure *facts);
RETICLE_API GstEvent *gst_reticle_series_end_new(guint64 missing);

/* Returns false for any other event. `missing` may be NULL. */
RETICLE_API bool gst_reticle_series_end_parse(GstEvent *event, guint64 *missing);

/* A copy of the facts of the series that is passing the pad, or NULL. */
RETICLE_API GstStructure *gst_reticle_series_facts(GstPad *pad);

/* Puts the series' source and the frame's number in front of an error. The number is the source's
 * own if the buffer carries it, and `count` if not. */
RETICLE_API void gst_reticle_series_name_frame(ReticleError *error, GstPad *pad, GstBuffer *buffer,
                                               guint64 count);
