/**
 * SECTION:element-pm2dtestsrc
 *
 * A simulated camera above a belt of brackets and washers. Each frame carries the brackets' true
 * poses as GstReticleTruthMeta. With `pattern=model`, it outputs the picture to train on. With
 * `flawed`, some brackets have a chip, a burr, a spot or a plugged hole, which their truth states.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! \
 *     filesink location=part.png
 * gst-launch-1.0 -q pm2dtestsrc num-buffers=5 ! pm2dmatch model=part.png ! resultjson ! \
 *     fdsink
 * ]|
 */
#include <math.h>

#include "base/testsrc.h"
#include "elements.h"
#include "meta/poses.h"
#include "meta/resultmeta.h"
#include "sim/belt.h"

typedef enum {
    PATTERN_BELT,
    PATTERN_MODEL,
} Pattern;

typedef struct {
    GstReticleTestSrcSettings parent;
    Pattern pattern;
    ReticleBelt belt;
} Settings;

G_DECLARE_FINAL_TYPE(GstPm2dTestSrc, gst_pm2d_test_src, GST, PM2D_TEST_SRC, GstReticleTestSrc)

struct _GstPm2dTestSrc {
    GstReticleTestSrc parent;
};

GST_RETICLE_ELEMENT_DEFINE(pm2dtestsrc, GstPm2dTestSrc, gst_pm2d_test_src,
                           GST_TYPE_RETICLE_TEST_SRC)
#define GST_CAT_DEFAULT debug_category

static GstCaps *fixate(GstBaseSrc *base, GstCaps *caps)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(base);
    if (settings->pattern == PATTERN_MODEL)
        return gst_reticle_test_src_fixate(caps, "GRAY8", settings->belt.part_size,
                                           settings->belt.part_size, 30);
    return gst_reticle_test_src_fixate(caps, "GRAY8", 1280, 1024, 30);
}

static void append_truth(void *truth, const ReticleBeltPart *part)
{
    const ReticlePm2dMatch pose = {
        .x = part->x, .y = part->y, .angle = part->angle, .scale = 1, .score = 1};
    GstStructure *entry = gst_reticle_matches_append(truth, "part", &pose);
    gst_structure_set(entry, "visible", G_TYPE_DOUBLE, floor(part->visible * 1000) / 1000, NULL);
    if (part->flaw.kind == RETICLE_BELT_NO_FLAW)
        return;
    static const char *const kinds[] = {NULL, "chip", "burr", "spot", "plugged"};
    g_autoptr(GstStructure) flaw = gst_structure_new(
        "flaw", "kind", G_TYPE_STRING, kinds[part->flaw.kind], "x", G_TYPE_DOUBLE,
        round(part->flaw.x * 100.0) / 100, "y", G_TYPE_DOUBLE, round(part->flaw.y * 100.0) / 100,
        "size", G_TYPE_DOUBLE, round(part->flaw.size * 100.0) / 100, NULL);
    gst_structure_set(entry, "flaw", GST_TYPE_STRUCTURE, flaw, NULL);
}

static bool draw(GstReticleTestSrc *base, guint64 index, GstReticleFrame *frame,
                 ReticleError *error)
{
    const Settings *settings = base->settings;
    ReticleBelt belt = settings->belt;
    belt.seed = settings->parent.seed;
    if (settings->pattern == PATTERN_MODEL) {
        reticle_belt_draw_model(&belt, &frame->image);
        return true;
    }
    reticle_belt_draw(&belt, index, &frame->image, base->n_threads);

    GValue truth = G_VALUE_INIT;
    reticle_belt_parts(&belt, index, frame->image.width, frame->image.height, append_truth,
                       g_value_init(&truth, GST_TYPE_ARRAY));
    g_autoptr(GstStructure) fields = gst_structure_new_empty("pm2dtestsrc");
    gst_structure_take_value(fields, "truth", &truth);
    gst_reticle_meta_set(frame->buffer, GST_RETICLE_META_TRUTH, fields);
    gst_reticle_video_transform_prepare(frame->buffer, GST_ELEMENT(base));
    return true;
}

static void gst_pm2d_test_src_class_init(GstPm2dTestSrcClass *klass)
{
    static const GEnumValue patterns[] = {
        {PATTERN_BELT, "Parts on a moving belt", "belt"},
        {PATTERN_MODEL, "One upright part, to train on", "model"},
        {0},
    };
    const GstReticleProperty properties[] = {
        {g_param_spec_enum("pattern", "Pattern", "What to show",
                           gst_reticle_enum("GstPm2dTestPattern", patterns), PATTERN_BELT,
                           GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, pattern)},
        {g_param_spec_int("part-size", "Part size", "The side of the model picture, in pixels", 16,
                          4096, 200, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, belt.part_size)},
        {g_param_spec_double("fill", "Fill", "The fraction of the belt's places that hold a part",
                             0, 1, 0.4, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, belt.fill)},
        {g_param_spec_double("speed", "Speed", "The belt's speed, in pixels per frame", -10000,
                             10000, 8, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, belt.speed)},
        {g_param_spec_double("noise", "Noise", "The noise's standard deviation, in grey levels", 0,
                             255, 2, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, belt.noise)},
        {g_param_spec_double("flawed", "Flawed",
                             "The fraction of the parts that have a chip, a burr, a spot or a "
                             "plugged hole",
                             0, 1, 0, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, belt.flawed)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(Settings), .properties = properties});

    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Simulated camera",
                                          "Source/Video", "Parts on a belt, with their true poses",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(
        klass, GST_PAD_SRC,
        "video/x-raw, format = (string) GRAY8, " GST_RETICLE_SIZE GST_RETICLE_FRAMERATE);
    GST_BASE_SRC_CLASS(klass)->fixate = fixate;
    GST_RETICLE_TEST_SRC_CLASS(klass)->draw = draw;
}

static void gst_pm2d_test_src_init(GstPm2dTestSrc *self)
{
}
