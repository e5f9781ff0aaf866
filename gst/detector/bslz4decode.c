/**
 * SECTION:element-bslz4decode
 *
 * Decodes bitshuffle + LZ4 frames. Frames that are decoded already pass through, so a run may mix
 * compressions. A damaged chunk is an error that names the frame, or with `skip-damaged` a missing
 * frame.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! bslz4decode ! framefold ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include "base/seriessrc.h"
#include "bslz4/gpu.h"
#include "codec.h"
#include "elements.h"
#include "meta/series.h"

#define DECODED_CAPS GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS)

G_DECLARE_FINAL_TYPE(GstBslz4Decode, gst_bslz4_decode, GST, BSLZ4_DECODE, GstBslz4Codec)

struct _GstBslz4Decode {
    GstBslz4Codec parent;
    ReticleGpuBslz4 *on_gpu;
    gint skip_damaged; /* atomic */
    bool skipped;      /* the buffer in hand */
};

G_DEFINE_TYPE(GstBslz4Decode, gst_bslz4_decode, GST_TYPE_BSLZ4_CODEC)
GST_ELEMENT_REGISTER_DEFINE(bslz4decode, "bslz4decode", GST_RANK_NONE, gst_bslz4_decode_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_bslz4_decode_parent_class)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    g_atomic_int_set(&GST_BSLZ4_DECODE(object)->skip_damaged, g_value_get_boolean(value));
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    g_value_set_boolean(value, g_atomic_int_get(&GST_BSLZ4_DECODE(object)->skip_damaged));
}

static gboolean stop(GstBaseTransform *base)
{
    g_clear_pointer(&GST_BSLZ4_DECODE(base)->on_gpu, reticle_gpu_bslz4_free);
    return PARENT_CLASS->stop(base);
}

static bool decode(GstBslz4Decode *self, const GstMapInfo *chunk, void *pixels, ReticleError *error)
{
    const GstReticleTransform *base = GST_RETICLE_TRANSFORM(self);
    const size_t n = gst_reticle_layout_pixels(&base->in),
                 size = gst_reticle_layout_pixel_size(&base->in);
    if (!base->gpu)
        return reticle_bslz4_decode(self->parent.codec, chunk->data, chunk->size, pixels, n, size,
                                    base->n_threads, error);
    if (!self->on_gpu)
        self->on_gpu = reticle_gpu_bslz4_new(base->gpu, error);
    return self->on_gpu &&
           reticle_gpu_bslz4_decode(self->on_gpu, chunk->data, chunk->size, pixels, n, size, error);
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstBslz4Decode *self = GST_BSLZ4_DECODE(base);
    if (decode(self, &in->map, out->map.data, error))
        return true;
    GstPad *sinkpad = GST_BASE_TRANSFORM_SINK_PAD(self);
    g_autoptr(GstStructure) facts = gst_reticle_series_metadata(sinkpad);
    self->skipped =
        error->code == RETICLE_ERROR_DAMAGED &&
        (g_atomic_int_get(&self->skip_damaged) || gst_reticle_series_flag(facts, "skip-damaged"));
    if (self->skipped) {
        gst_reticle_series_prefix_error(error, sinkpad, in->buffer, base->frame);
        gst_reticle_warn_of_skip(self, error);
        gst_pad_push_event(GST_BASE_TRANSFORM_SRC_PAD(self), gst_reticle_frames_missing_new(1));
    }
    return self->skipped;
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
    GST_BSLZ4_DECODE(base)->skipped = false;
    const GstFlowReturn flow = PARENT_CLASS->transform(base, in, out);
    return GST_BSLZ4_DECODE(base)->skipped ? GST_BASE_TRANSFORM_FLOW_DROPPED : flow;
}

static void gst_bslz4_decode_class_init(GstBslz4DecodeClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(object_class, 1,
                                    gst_reticle_skip_damaged_spec(GST_RETICLE_PARAM_PLAYING));
    GST_BASE_TRANSFORM_CLASS(klass)->transform = transform;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Bitshuffle + LZ4 decoder", "Codec/Decoder/Video",
        "Decodes detector frames of HDF5 filter 32008", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_BSLZ4_CAPS "; " DECODED_CAPS,
                                    DECODED_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, DECODED_CAPS, DECODED_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_bslz4_check;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_bslz4_decode_init(GstBslz4Decode *self)
{
}
