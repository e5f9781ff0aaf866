/* The caps of a computing element, in system memory and on the device.
 *
 * Whoever would rather have a device buffer lists that first. Frames stay on the device, or go up,
 * only for such a neighbour. */
#pragma once

#include "meta/layout.h"

typedef struct {
    const char *const *kept_fields; /* NULL if all are */
    bool has_gpu;                   /* or may get one */
    bool uploads;                   /* it takes frames in system memory to its GPU */
} GstReticleTerms;

/* What the other pad can have, if the one in `direction` has `caps`. */
GstCaps *gst_reticle_caps_transform(GstPad *other, GstCaps *caps, GstReticleTerms terms);

/* Those of `offers` that fit the first of `wishes` that any fits. */
GstCaps *gst_reticle_caps_in_order(GstCaps *wishes, GstCaps *offers);

/* Takes `offers`, and fixes the output for an input. */
GstCaps *gst_reticle_caps_choose(GstPad *srcpad, GstCaps *input, GstCaps *offers,
                                 GstReticleTerms terms);
