/* What bslz4decode and bslz4encode share: a transform that owns a ReticleBslz4. */
#pragma once

#include "base/transform.h"
#include "bslz4/bslz4.h"

#define GST_TYPE_BSLZ4_CODEC (gst_bslz4_codec_get_type())
GType gst_bslz4_codec_get_type(void);

typedef struct {
    GstReticleTransform parent;
    ReticleBslz4 *codec; /* from start to stop */
} GstBslz4Codec;

typedef GstReticleTransformClass GstBslz4CodecClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstBslz4Codec, gst_object_unref)
