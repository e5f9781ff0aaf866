/**
 * SECTION:element-detectortestsrc
 *
 * Simulates an X-ray detector: Poisson counts with a solvent ring and Bragg spots, the shadow of a
 * beam stop and its arm, module gaps and dead pixels. Unless the caps say otherwise, the frames are
 * those of an EIGER2 1M with 32-bit pixels. They are compressed if downstream accepts only
 * video/x-bslz4.
 *
 * `hit-rate` makes some frames blanks, with no spots, and `powder` adds the rings of ice or of a
 * calibrant. With a powder or a `distance`, the series has a whole geometry. With `truth`, each
 * frame says what was drawn on it, in a GstReticleSimulationMeta.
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
#include "meta/resultmeta.h"
#include "meta/series.h"
#include "sim/diffraction.h"

/* The defaults for caps that downstream leaves open: an EIGER2 1M. */
#define DEFAULT_WIDTH 1028
#define DEFAULT_HEIGHT 1062
#define DEFAULT_FRAMES_PER_SECOND 100
#define DEFAULT_SPOTS 40

typedef struct {
    GstReticleTestSrcSettings parent;
    double background, hit_rate;
    double distance, wavelength; /* in metres and angstrom */
    guint spots;
    ReticlePowder powder;
    bool beam_stop, truth;
} Settings;

G_DECLARE_FINAL_TYPE(GstDetectorTestSrc, gst_detector_test_src, GST, DETECTOR_TEST_SRC,
                     GstReticleTestSrc)

struct _GstDetectorTestSrc {
    GstReticleTestSrc parent;
    GstReticleLayout series_layout; /* of the series that was started last */
    ReticleBslz4 *codec;
    ReticleScratch pixels; /* the frame before compression */
};

GST_RETICLE_ELEMENT_DEFINE(detectortestsrc, GstDetectorTestSrc, gst_detector_test_src,
                           GST_TYPE_RETICLE_TEST_SRC)
#define GST_CAT_DEFAULT debug_category

static const GstReticleResultType truth_type = {.meta_name = "GstReticleSimulationMeta"};

static GstCaps *fixate(GstBaseSrc *base, GstCaps *caps)
{
    return gst_reticle_test_src_fixate(caps, "U32", DEFAULT_WIDTH, DEFAULT_HEIGHT,
                                       DEFAULT_FRAMES_PER_SECOND);
}

static gboolean stop(GstBaseSrc *base)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(base);
    g_clear_pointer(&self->codec, reticle_bslz4_free);
    reticle_scratch_clear(&self->pixels);
    self->series_layout = (GstReticleLayout){0};
    return GST_BASE_SRC_CLASS(gst_detector_test_src_parent_class)->stop(base);
}

/* Starts a series before the first frame, and again whenever the size or the format changes. */
static void start_series_if_new(GstDetectorTestSrc *self, const ReticleDiffraction *scene)
{
    const GstReticleLayout *layout = &self->parent.layout;
    if (gst_reticle_layout_same_shape(layout, &self->series_layout))
        return;
    double x, y;
    reticle_diffraction_beam(scene, layout->width, layout->height, &x, &y);
    GST_INFO_OBJECT(self, "starting a series of %dx%d %s frames, with the beam at (%.1f, %.1f)",
                    layout->width, layout->height, reticle_format_info(layout->format)->name, x, y);
    GstStructure *metadata =
        gst_structure_new(GST_RETICLE_SERIES_START, "source", G_TYPE_STRING, "detectortestsrc",
                          "beam-x", G_TYPE_DOUBLE, x, "beam-y", G_TYPE_DOUBLE, y, NULL);
    if (scene->distance > 0)
        gst_structure_set(metadata, "distance", G_TYPE_DOUBLE, scene->distance, "wavelength",
                          G_TYPE_DOUBLE, scene->wavelength, "pixel-size-x", G_TYPE_DOUBLE,
                          RETICLE_DIFFRACTION_PIXEL_SIZE, "pixel-size-y", G_TYPE_DOUBLE,
                          RETICLE_DIFFRACTION_PIXEL_SIZE, NULL);
    if (gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_series_start_new(metadata)))
        self->series_layout = *layout;
}

static ReticleDiffraction scene_of(const Settings *settings, const GstReticleLayout *layout)
{
    ReticleDiffraction scene = {.seed = settings->parent.seed,
                                .background = settings->background,
                                .beam_stop = settings->beam_stop,
                                .hit_rate = settings->hit_rate,
                                .n_spots = (int)settings->spots,
                                .powder = settings->powder,
                                .distance = settings->distance,
                                .wavelength = settings->wavelength};
    if (scene.distance == 0 && scene.powder != RETICLE_POWDER_NONE)
        scene.distance =
            reticle_powder_distance(scene.powder, scene.wavelength, layout->width, layout->height);
    return scene;
}

/* Lists the spots whose centres are on the frame, and the powder's spacings. */
static void attach_truth(GstBuffer *buffer, const ReticleDiffraction *scene, guint64 index,
                         const GstReticleLayout *layout)
{
    g_autofree ReticleBraggSpot *spots = g_new(ReticleBraggSpot, RETICLE_DIFFRACTION_MAX_SPOTS);
    const int n_spots =
        reticle_diffraction_spots(scene, index, layout->width, layout->height, spots);
    g_auto(GValue) spot_list = G_VALUE_INIT;
    g_auto(GValue) ring_list = G_VALUE_INIT;
    gst_value_array_init(&spot_list, (guint)n_spots);
    gst_value_array_init(&ring_list, RETICLE_DIFFRACTION_MAX_RINGS);
    for (const ReticleBraggSpot *spot = spots; spot < spots + n_spots; spot++) {
        if (spot->x < -0.5F || spot->x >= (float)layout->width - 0.5F || spot->y < -0.5F ||
            spot->y >= (float)layout->height - 0.5F)
            continue;
        GValue item = G_VALUE_INIT;
        g_value_take_boxed(g_value_init(&item, GST_TYPE_STRUCTURE),
                           gst_structure_new("spot", "x", G_TYPE_FLOAT, spot->x, "y", G_TYPE_FLOAT,
                                             spot->y, "photons", G_TYPE_FLOAT, spot->photons,
                                             NULL));
        gst_value_array_append_and_take_value(&spot_list, &item);
    }
    for (const ReticlePowderRing *ring = reticle_powder_rings(scene->powder); ring->spacing > 0;
         ring++) {
        GValue item = G_VALUE_INIT;
        g_value_set_double(g_value_init(&item, G_TYPE_DOUBLE), ring->spacing);
        gst_value_array_append_and_take_value(&ring_list, &item);
    }
    g_autoptr(GstStructure) truth =
        gst_structure_new("truth", "hit", G_TYPE_BOOLEAN, n_spots > 0, NULL);
    gst_structure_set_value(truth, "spots", &spot_list);
    gst_structure_set_value(truth, "rings", &ring_list);
    g_autoptr(GstStructure) fields =
        gst_structure_new("detectortestsrc", "truth", GST_TYPE_STRUCTURE, truth, NULL);
    gst_reticle_result_attach(buffer, &truth_type, fields);
}

static bool draw(GstReticleTestSrc *base, guint64 index, GstReticleFrame *frame,
                 ReticleError *error)
{
    GstDetectorTestSrc *self = GST_DETECTOR_TEST_SRC(base);
    const GstReticleLayout *layout = &base->layout;
    const Settings *settings = base->settings;
    const ReticleDiffraction scene = scene_of(settings, layout);
    start_series_if_new(self, &scene);
    if (settings->truth)
        attach_truth(frame->buffer, &scene, index, layout);
    if (layout->media == GST_RETICLE_MEDIA_SCALAR) {
        reticle_diffraction_draw(&scene, index, &frame->image, base->n_threads);
        return true;
    }

    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    if (!gst_reticle_codec_ensure(&self->codec, error) ||
        !reticle_scratch_reserve(&self->pixels, n_pixels, pixel_size, error))
        return false;
    const ReticleImage image =
        reticle_image_packed(self->pixels.data, layout->width, layout->height, layout->format);
    reticle_diffraction_draw(&scene, index, &image, base->n_threads);
    const size_t size = reticle_bslz4_encode(self->codec, image.data, n_pixels, pixel_size, 0,
                                             frame->map.data, base->n_threads, error);
    GST_LOG_OBJECT(self, "compressed frame %" G_GUINT64_FORMAT " to %zu bytes", index, size);
    gst_buffer_set_size(frame->buffer, (gssize)size);
    return size > 0;
}

static void gst_detector_test_src_class_init(GstDetectorTestSrcClass *klass)
{
    static const GEnumValue powders[] = {
        {RETICLE_POWDER_NONE, "No rings", "none"},
        {RETICLE_POWDER_ICE, "Hexagonal ice", "ice"},
        {RETICLE_POWDER_LAB6, "Lanthanum hexaboride", "lab6"},
        {RETICLE_POWDER_SILVER_BEHENATE, "Silver behenate", "silver-behenate"},
        {0},
    };
    gst_reticle_result_type_register(&truth_type);
    const GstReticleProperty properties[] = {
        {g_param_spec_double("background", "Background",
                             "Approximate mean count per pixel and frame", 0, 1e9, 1,
                             GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, background)},
        {g_param_spec_boolean("beam-stop", "Beam stop", "Draw the shadow of a beam stop", TRUE,
                              GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, beam_stop)},
        {g_param_spec_double("hit-rate", "Hit rate",
                             "The chance that a frame has Bragg spots; the others are blanks", 0, 1,
                             1, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, hit_rate)},
        {g_param_spec_uint("spots", "Spots", "The Bragg spots of a hit", 0,
                           RETICLE_DIFFRACTION_MAX_SPOTS, DEFAULT_SPOTS, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, spots)},
        {g_param_spec_enum("powder", "Powder", "The substance whose rings every frame shows",
                           gst_reticle_enum("GstReticlePowder", powders), RETICLE_POWDER_NONE,
                           GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, powder)},
        {g_param_spec_double("distance", "Distance",
                             "The distance from sample to detector, in metres (0 = one that suits "
                             "the powder, or else none)",
                             0, 50, 0, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, distance)},
        {g_param_spec_double("wavelength", "Wavelength",
                             "The wavelength in angstrom, for a series that has a distance", 0.1,
                             10, 1, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, wavelength)},
        {g_param_spec_boolean("truth", "Truth", "Attach each frame's true spots and rings", FALSE,
                              GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, truth)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(Settings), .properties = properties});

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
}
