/* The events round a detector series. docs/formats.md lists their fields. */
#pragma once

#include <gst/base/gstbasesrc.h>

#include "meta/layout.h"

#define GST_RETICLE_SERIES_START "GstReticleSeriesStart"
#define GST_RETICLE_SERIES_END "GstReticleSeriesEnd"
#define GST_RETICLE_FRAMES_MISSING "GstReticleFramesMissing"
/* The results of this stream leave from another process, so it is empty by design. */
#define GST_RETICLE_ELSEWHERE "GstReticleElsewhere"

/* A number among a series' facts, and its names in files and streams. */
typedef struct {
    const char *field;
    const char *nexus; /* from /entry/instrument */
    const char *units;
    const char *stream_names[2]; /* in SIMPLON's V1 and V2 */
} GstReticleQuantity;

/* All doubles. The list ends with an empty one. */
RETICLE_API const GstReticleQuantity *gst_reticle_quantities(void);

/* Takes a structure named GST_RETICLE_SERIES_START, and drops the numbers that nobody set: a beam
 * centre of (0, 0), and lengths of 0. */
RETICLE_API GstEvent *gst_reticle_series_start_new(GstStructure *facts);

/* `missing` counts the frames that were planned, never came, and had no event of their own. */
RETICLE_API GstEvent *gst_reticle_series_end_new(guint64 missing);

/* Frames are missing here. A negative number takes back those that came late after all. */
RETICLE_API GstEvent *gst_reticle_frames_missing_new(gint64 missing);

/* Both return false for any other event. `missing` may be NULL. */
RETICLE_API bool gst_reticle_series_end_parse(GstEvent *event, guint64 *missing);
RETICLE_API bool gst_reticle_frames_missing_parse(GstEvent *event, gint64 *missing);

/* A copy of the facts of the series that is passing the pad, or NULL. */
RETICLE_API GstStructure *gst_reticle_series_facts(GstPad *pad);

/* A boolean among facts, which may be NULL. */
RETICLE_API bool gst_reticle_series_says(const GstStructure *facts, const char *field);

/* The facts' `pixel-mask` if it has a uint32 for each pixel of the layout, or NULL. */
RETICLE_API GstBuffer *gst_reticle_series_mask(const GstStructure *facts,
                                               const GstReticleLayout *layout);

/* The source's own number if the buffer, which may be NULL, carries it, and `count` if not. */
RETICLE_API guint64 gst_reticle_series_frame_number(GstBuffer *buffer, guint64 count);

/* Puts the series' source and that number in front of an error. */
RETICLE_API void gst_reticle_series_name_frame(ReticleError *error, GstPad *pad, GstBuffer *buffer,
                                               guint64 count);

/* Gives a buffer the number that its source knows the frame by. */
RETICLE_API void gst_reticle_series_number_frame(GstBuffer *buffer, guint64 number);

/* The property by which an element skips damaged frames. */
RETICLE_API GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags);

/* Warns that the frame which the error names is left out. */
RETICLE_API void gst_reticle_warn_of_skip(gpointer element, ReticleError *error);

/* For a source whose caps follow its frames: sets them unless they are `*current` already. */
RETICLE_API bool gst_reticle_source_announce(GstBaseSrc *source, GstReticleLayout *current,
                                             const GstReticleLayout *layout, ReticleError *error);
