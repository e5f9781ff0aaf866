/* Caps negotiation for a computing element, between system memory and GPU memory.
 *
 * An element that prefers device buffers lists those caps first. Frames are uploaded, or left on
 * the device, only for a neighbour that does so. */
#pragma once

#include "meta/layout.h"

/* What an element can do, as far as negotiation is concerned. */
typedef struct {
    const char *const
        *kept_fields; /* the caps fields that are equal on both pads; NULL if all are */
    bool has_gpu;     /* it has one, or may get one when it starts */
    bool on_demand;   /* it takes the GPU only for frames that are on it, or must go to it */
    bool uploads;     /* it uploads frames that arrive in system memory */
} GstReticleCapabilities;

/* The caps that the pad `other` can have if the element's opposite pad has `caps`. */
GstCaps *gst_reticle_caps_transform(GstPad *other, GstCaps *caps,
                                    GstReticleCapabilities capabilities);

/* Intersects `offers` with the first structure of `preferred` that any offer fits. */
GstCaps *gst_reticle_caps_in_order(GstCaps *preferred, GstCaps *offers);

/* Chooses fixed output caps for `input` among `offers`, which it takes. */
GstCaps *gst_reticle_caps_choose(GstPad *srcpad, GstCaps *input, GstCaps *offers,
                                 GstReticleCapabilities capabilities);
