#include "codec.h"

#include "base/errors.h"
#include "memory/codec.h"

G_DEFINE_ABSTRACT_TYPE(GstBslz4Codec, gst_bslz4_codec, GST_TYPE_RETICLE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_bslz4_codec_parent_class)

static gboolean start(GstBaseTransform *base)
{
    GstBslz4Codec *self = (GstBslz4Codec *)base;
    ReticleError error;
    if (!PARENT_CLASS->start(base))
        return FALSE;
    if (gst_reticle_codec_ensure(&self->codec, &error))
        return TRUE;
    gst_reticle_post_error(self, &error);
    return FALSE;
}

static gboolean stop(GstBaseTransform *base)
{
    g_clear_pointer(&((GstBslz4Codec *)base)->codec, reticle_bslz4_free);
    return PARENT_CLASS->stop(base);
}

/* Frames that already have the output's form pass through. */
static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    const GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    gst_base_transform_set_passthrough(base, self->in.media == self->out.media);
    return TRUE;
}

static void gst_bslz4_codec_class_init(GstBslz4CodecClass *klass)
{
    static const char *const kept_fields[] = {"format",    "width",    "height",
                                              "framerate", "sentinel", NULL};
    GST_BASE_TRANSFORM_CLASS(klass)->start = start;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    klass->kept_fields = kept_fields;
}

static void gst_bslz4_codec_init(GstBslz4Codec *self)
{
}
