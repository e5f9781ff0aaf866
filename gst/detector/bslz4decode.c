/**
 * SECTION:element-bslz4decode
 *
 * Decodes bitshuffle + LZ4 frames. Uncompressed frames pass through, so a run may mix the two. A
 * damaged frame is an error that names the frame. With `skip-damaged` it is a warning, and the
 * frame counts as missing.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! bslz4decode ! framefold ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include "base/seriessrc.h"
#include "base/transform.h"
#include "bslz4/gpu.h"
#include "elements.h"
#include "memory/codec.h"
#include "meta/indexmeta.h"
#include "meta/series.h"

#define DECODED_CAPS GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS)

typedef struct {
    GstReticleTransformSettings parent;
    bool skip_damaged;
} Settings;

G_DECLARE_FINAL_TYPE(GstBslz4Decode, gst_bslz4_decode, GST, BSLZ4_DECODE, GstReticleTransform)

struct _GstBslz4Decode {
    GstReticleTransform parent;
    ReticleBslz4 *codec;
    ReticleGpuBslz4 *gpu_codec;
    bool skipped; /* process() has skipped the current frame */
};

GST_RETICLE_ELEMENT_DEFINE(bslz4decode, GstBslz4Decode, gst_bslz4_decode,
                           GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_bslz4_decode_parent_class)

static gboolean stop(GstBaseTransform *base)
{
    GstBslz4Decode *self = GST_BSLZ4_DECODE(base);
    g_clear_pointer(&self->codec, reticle_bslz4_free);
    g_clear_pointer(&self->gpu_codec, reticle_gpu_bslz4_free);
    return PARENT_CLASS->stop(base);
}

/* Frames that are uncompressed already pass through. */
static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    const GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    const bool passes_through = self->in.media == self->out.media;
    GST_INFO_OBJECT(self, "%s", passes_through ? "passing frames through" : "decoding frames");
    gst_base_transform_set_passthrough(base, passes_through);
    return TRUE;
}

static bool decode(GstBslz4Decode *self, const GstReticleFrame *in, void *pixels,
                   ReticleError *error)
{
    const GstMapInfo *chunk = &in->map;
    const GstReticleTransform *base = &self->parent;
    const size_t n_pixels = gst_reticle_layout_pixels(&base->in),
                 pixel_size = gst_reticle_layout_pixel_size(&base->in);
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": decoding %zu bytes to %zu", base->frame,
                   chunk->size, n_pixels * pixel_size);
    if (!base->gpu)
        return gst_reticle_codec_ensure(&self->codec, error) &&
               reticle_bslz4_decode(self->codec, chunk->data, chunk->size, pixels, n_pixels,
                                    pixel_size, base->n_threads, error);
    if (!self->gpu_codec)
        self->gpu_codec = reticle_gpu_bslz4_new(base->gpu, error);
    if (!self->gpu_codec)
        return false;
    const ReticleBslz4Index *index = gst_reticle_index_get(in->buffer, chunk, &base->in);
    if (index)
        return reticle_gpu_bslz4_decode_indexed(self->gpu_codec, index, pixels, error);
    return reticle_gpu_bslz4_decode(self->gpu_codec, chunk->data, chunk->size, pixels, n_pixels,
                                    pixel_size, error);
}

/* The source's `skip-damaged` counts too. It arrives in the metadata of the series. */
static bool skips_damaged(GstBslz4Decode *self)
{
    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    return ((const Settings *)self->parent.settings)->skip_damaged ||
           gst_reticle_series_flag(metadata, "skip-damaged");
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstBslz4Decode *self = GST_BSLZ4_DECODE(base);
    if (decode(self, in, out->map.data, error))
        return true;
    if (error->code != RETICLE_ERROR_DAMAGED || !skips_damaged(self))
        return false;
    gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(self), in->buffer,
                                    base->frame);
    GST_DEBUG_OBJECT(self, "skipping %s", error->message);
    gst_reticle_warn_of_skip(self, error);
    gst_pad_push_event(GST_BASE_TRANSFORM_SRC_PAD(self), gst_reticle_frames_missing_new(1));
    self->skipped = true;
    return true;
}

/* Drops the output buffer of a skipped frame. */
static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
    GstBslz4Decode *self = GST_BSLZ4_DECODE(base);
    self->skipped = false;
    const GstFlowReturn flow = PARENT_CLASS->transform(base, in, out);
    return self->skipped ? GST_BASE_TRANSFORM_FLOW_DROPPED : flow;
}

static void gst_bslz4_decode_class_init(GstBslz4DecodeClass *klass)
{
    static const char *const kept_fields[] = {"format",    "width",    "height",
                                              "framerate", "sentinel", NULL};
    const GstReticleProperty properties[] = {
        {gst_reticle_skip_damaged_spec(GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, skip_damaged)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(Settings), .properties = properties});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Bitshuffle + LZ4 decoder", "Codec/Decoder/Video",
        "Decodes detector frames of HDF5 filter 32008", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_BSLZ4_CAPS "; " DECODED_CAPS,
                                    DECODED_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, DECODED_CAPS, DECODED_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GST_BASE_TRANSFORM_CLASS(klass)->transform = transform;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_bslz4_check;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_bslz4_decode_init(GstBslz4Decode *self)
{
}
