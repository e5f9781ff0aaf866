/* What the sources of a detector series share. */
#pragma once

#include <gst/base/gstpushsrc.h>

#include "meta/series.h"

/* Creates the `skip-damaged` property, which sources, decoders and framefold all have. */
RETICLE_API GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags);

/* Posts `error`, which names a frame, as a warning that the frame was skipped. */
RETICLE_API void gst_reticle_warn_of_skip(gpointer element, ReticleError *error);

/* Sets the source's caps from `layout`, unless `*current` equals it already. */
RETICLE_API bool gst_reticle_source_announce(GstBaseSrc *source, GstReticleLayout *current,
                                             const GstReticleLayout *layout, ReticleError *error);
