/**
 * SECTION:element-detectortestsrc
 *
 * A simulated X-ray detector: Poisson counts with a solvent ring and Bragg spots, a beam stop on
 * its arm, module gaps and dead pixels. It is an EIGER2 1M with 32-bit pixels unless caps say
 * otherwise, and compresses its frames if downstream takes nothing else.
 *
 * |[
 * gst-launch-1.0 detectortestsrc is-live=true ! framefold frames=10 ! scalarview ! \
 *     videoconvert ! autovideosink
 * ]|
 */
#include "base/testsrc.h"
#include "bslz4/bslz4.h"
#include "elements.h"
#include "memory/codec.h"
#include "meta/series.h"
#include "sim/diffraction.h"

G_DECLARE_FINAL_TYPE(GstDetectorTestSrc, gst_detector_test_src, GST, DETECTOR_TEST_SRC,
                     GstReticleTestSrc)

struct _GstDetectorTestSrc {
    GstReticleTestSrc parent;
    ReticleDiffraction settings; /* under the object lock */
    GstReticleLayout announced;  /* the layout of the current series */
    ReticleBslz4 *codec;
    ReticleScratch pixels; /* before compression */
};

G_DEFINE_TYPE(GstDetectorTestSrc, gst_detector_test_src, GST_TYPE_RETICLE_TEST_SRC)
GST_ELEMENT_REGISTER_DEFINE(detectortestsrc, "detectortestsrc", GST_RANK_NONE,
                            gst_detector_test_src_get_type())

static const ReticleDiffraction defaults = {.background = 1, .beam_stop = true};

enum {
    PROP_BACKGROUND = 1,
    PROP_BEAM_STOP,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_BACKGROUND)
        self->settings.background = g_value_get_double(value);
    else
        self->settings.beam_stop = g_value_get_boolean(value);
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_BACKGROUND)
        g_value_set_double(value, self->settings.background);
    else
        g_value_set_boolean(value, self->settings.beam_stop);
    GST_OBJECT_UNLOCK(self);
}

static GstCaps *fixate(GstBaseSrc *base, GstCaps *caps)
{
    return gst_reticle_test_src_fixate(caps, "U32", 1028, 1062, 100);
}

static gboolean stop(GstBaseSrc *base)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(base);
    g_clear_pointer(&self->codec, reticle_bslz4_free);
    reticle_scratch_clear(&self->pixels);
    self->announced = (GstReticleLayout){0};
    return GST_BASE_SRC_CLASS(gst_detector_test_src_parent_class)->stop(base);
}

/* Another size or format is another series. */
static void announce(GstDetectorTestSrc *self, const ReticleDiffraction *settings)
{
    const GstReticleLayout *layout = &self->parent.layout;
    if (gst_reticle_layout_same_shape(layout, &self->announced))
        return;
    double x, y;
    reticle_diffraction_beam(settings, layout->width, layout->height, &x, &y);
    GstStructure *facts =
        gst_structure_new(GST_RETICLE_SERIES_START, "source", G_TYPE_STRING, "detectortestsrc",
                          "beam-x", G_TYPE_DOUBLE, x, "beam-y", G_TYPE_DOUBLE, y, NULL);
    if (gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_series_start_new(facts)))
        self->announced = *layout;
}

static bool draw(GstReticleTestSrc *base, guint64 index, GstReticleFrame *frame,
                 ReticleError *error)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(base);
    const GstReticleLayout *layout = &base->layout;
    GST_OBJECT_LOCK(self);
    ReticleDiffraction settings = self->settings;
    GST_OBJECT_UNLOCK(self);
    settings.seed = ((const GstReticleTestSrcSettings *)base->settings)->seed;
    announce(self, &settings);
    if (layout->media == GST_RETICLE_MEDIA_SCALAR) {
        reticle_diffraction_draw(&settings, index, &frame->image, base->n_threads);
        return true;
    }

    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    if (!gst_reticle_codec_ensure(&self->codec, error) ||
        !reticle_scratch_reserve(&self->pixels, n_pixels, pixel_size, error))
        return false;
    const ReticleImage image =
        reticle_image_packed(self->pixels.data, layout->width, layout->height, layout->format);
    reticle_diffraction_draw(&settings, index, &image, (int)base->n_threads);
    const size_t size = reticle_bslz4_encode(self->codec, image.data, n_pixels, pixel_size, 0,
                                             frame->map.data, (int)base->n_threads, error);
    gst_buffer_set_size(frame->buffer, (gssize)size);
    return size > 0;
}

static void gst_detector_test_src_class_init(GstDetectorTestSrcClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_BACKGROUND,
        g_param_spec_double("background", "Background", "About the mean count per pixel and frame",
                            0, 1e9, defaults.background, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_BEAM_STOP,
        g_param_spec_boolean("beam-stop", "Beam stop", "Cast a beam stop's shadow",
                             defaults.beam_stop, GST_RETICLE_PARAM_PLAYING));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Simulated detector", "Source/Video",
        "Diffraction frames with a beam stop's shadow", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS)
                                     GST_RETICLE_FRAMERATE
                                 "; " GST_RETICLE_BSLZ4_CAPS GST_RETICLE_FRAMERATE);
    GST_BASE_SRC_CLASS(klass)->fixate = fixate;
    GST_BASE_SRC_CLASS(klass)->stop = stop;
    GST_RETICLE_TEST_SRC_CLASS(klass)->draw = draw;
}

static void gst_detector_test_src_init(GstDetectorTestSrc *self)
{
    self->settings = defaults;
}
