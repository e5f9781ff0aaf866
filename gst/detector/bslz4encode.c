/**
 * SECTION:element-bslz4encode
 *
 * Compresses frames as bitshuffle + LZ4, in the blocks of 8 KiB that detectors write. Frames that
 * are compressed already pass through.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=10 ! bslz4encode ! hdf5sink location=frames.h5
 * ]|
 */
#include "codec.h"
#include "elements.h"

G_DECLARE_FINAL_TYPE(GstBslz4Encode, gst_bslz4_encode, GST, BSLZ4_ENCODE, GstBslz4Codec)

struct _GstBslz4Encode {
    GstBslz4Codec parent;
};

G_DEFINE_TYPE(GstBslz4Encode, gst_bslz4_encode, GST_TYPE_BSLZ4_CODEC)
GST_ELEMENT_REGISTER_DEFINE(bslz4encode, "bslz4encode", GST_RANK_NONE, gst_bslz4_encode_get_type())

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    const size_t size = reticle_bslz4_encode(
        GST_BSLZ4_ENCODE(base)->parent.codec, in->map.data, gst_reticle_layout_pixels(&base->in),
        gst_reticle_layout_pixel_size(&base->in), 0, out->map.data, base->n_threads, error);
    gst_buffer_set_size(out->buffer, (gssize)size);
    return size > 0;
}

static void gst_bslz4_encode_class_init(GstBslz4EncodeClass *klass)
{
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Bitshuffle + LZ4 encoder", "Codec/Encoder/Video",
        "Compresses detector frames as HDF5 filter 32008 does", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(
        klass, GST_PAD_SINK,
        GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS) "; " GST_RETICLE_BSLZ4_CAPS,
        GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS));
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_BSLZ4_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_bslz4_encode_init(GstBslz4Encode *self)
{
}
