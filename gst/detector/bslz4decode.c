/**
 * SECTION:element-bslz4decode
 *
 * Decodes bitshuffle + LZ4 frames. Frames that are decoded already pass through, so a run may mix
 * compressions. A damaged chunk is an error that names the frame.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! bslz4decode ! framefold ! hdf5sink
 * location=projection.h5
 * ]|
 */
#include "detector/codec.h"
#include "detector/elements.h"

G_DECLARE_FINAL_TYPE(GstBslz4Decode, gst_bslz4_decode, GST, BSLZ4_DECODE, GstBslz4Codec)

struct _GstBslz4Decode {
    GstBslz4Codec parent;
};

G_DEFINE_TYPE(GstBslz4Decode, gst_bslz4_decode, GST_TYPE_BSLZ4_CODEC)
GST_ELEMENT_REGISTER_DEFINE(bslz4decode, "bslz4decode", GST_RANK_NONE, gst_bslz4_decode_get_type())

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    return reticle_bslz4_decode(GST_BSLZ4_DECODE(base)->parent.codec, in->map.data, in->map.size,
                                out->map.data, gst_reticle_layout_pixels(&base->in),
                                gst_reticle_layout_pixel_size(&base->in), base->n_threads, error);
}

static void gst_bslz4_decode_class_init(GstBslz4DecodeClass *klass)
{
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Bitshuffle + LZ4 decoder", "Codec/Decoder/Video",
        "Decodes detector frames of HDF5 filter 32008", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK,
                                 GST_RETICLE_BSLZ4_CAPS
                                 "; " GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_bslz4_decode_init(GstBslz4Decode *self)
{
}
