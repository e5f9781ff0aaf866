/**
 * SECTION:element-bslz4encode
 *
 * Compresses frames with bitshuffle + LZ4, in blocks of 8 KiB as detectors do. Frames that are
 * already compressed pass through.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=10 ! bslz4encode ! hdf5sink location=frames.h5
 * ]|
 */
#include "base/transform.h"
#include "elements.h"
#include "memory/codec.h"

G_DECLARE_FINAL_TYPE(GstBslz4Encode, gst_bslz4_encode, GST, BSLZ4_ENCODE, GstReticleTransform)

struct _GstBslz4Encode {
    GstReticleTransform parent;
    ReticleBslz4 *codec;
};

GST_RETICLE_ELEMENT_DEFINE(bslz4encode, GstBslz4Encode, gst_bslz4_encode,
                           GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_bslz4_encode_parent_class)

static gboolean stop(GstBaseTransform *base)
{
    g_clear_pointer(&GST_BSLZ4_ENCODE(base)->codec, reticle_bslz4_free);
    return PARENT_CLASS->stop(base);
}

/* Frames that are compressed already pass through. */
static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    const GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    const bool passes_through = self->in.media == self->out.media;
    GST_INFO_OBJECT(self, "%s", passes_through ? "passing frames through" : "encoding frames");
    gst_base_transform_set_passthrough(base, passes_through);
    return TRUE;
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstBslz4Encode *self = GST_BSLZ4_ENCODE(base);
    const size_t n_pixels = gst_reticle_layout_pixels(&base->in),
                 pixel_size = gst_reticle_layout_pixel_size(&base->in);
    if (!gst_reticle_codec_ensure(&self->codec, error))
        return false;
    const size_t size = reticle_bslz4_encode(self->codec, in->map.data, n_pixels, pixel_size, 0,
                                             out->map.data, base->n_threads, error);
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": encoded %zu bytes to %zu", base->frame,
                   n_pixels * pixel_size, size);
    gst_buffer_set_size(out->buffer, (gssize)size);
    return size > 0;
}

static void gst_bslz4_encode_class_init(GstBslz4EncodeClass *klass)
{
    static const char *const kept_fields[] = {"format",    "width",    "height",
                                              "framerate", "sentinel", NULL};
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Bitshuffle + LZ4 encoder", "Codec/Encoder/Video",
        "Compresses detector frames as HDF5 filter 32008 does", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(
        klass, GST_PAD_SINK,
        GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS) "; " GST_RETICLE_BSLZ4_CAPS,
        GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS));
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_BSLZ4_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_bslz4_encode_init(GstBslz4Encode *self)
{
}
