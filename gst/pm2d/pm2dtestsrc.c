/**
 * SECTION:element-pm2dtestsrc
 *
 * A simulated camera above a belt of brackets and washers. Each frame carries the brackets' true
 * poses as GstReticleTruthMeta. With `pattern=model` it gives the picture to train on.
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
#include "meta/resultmeta.h"
#include "sim/belt.h"

typedef enum {
    PATTERN_BELT,
    PATTERN_MODEL,
} Pattern;

typedef struct {
    Pattern pattern;
    ReticleBelt belt;
} Settings;

static const Settings defaults = {PATTERN_BELT,
                                  {.part_size = 200, .fill = 0.4, .speed = 8, .noise = 2}};

G_DECLARE_FINAL_TYPE(GstPm2dTestSrc, gst_pm2d_test_src, GST, PM2D_TEST_SRC, GstReticleTestSrc)

struct _GstPm2dTestSrc {
    GstReticleTestSrc parent;
    Settings settings; /* under the object lock */
};

G_DEFINE_TYPE(GstPm2dTestSrc, gst_pm2d_test_src, GST_TYPE_RETICLE_TEST_SRC)
GST_ELEMENT_REGISTER_DEFINE(pm2dtestsrc, "pm2dtestsrc", GST_RANK_NONE, gst_pm2d_test_src_get_type())

enum {
    PROP_PATTERN = 1,
    PROP_PART_SIZE,
    PROP_FILL,
    PROP_SPEED,
    PROP_NOISE,
};

static double *number_of(ReticleBelt *belt, guint id)
{
    return id == PROP_FILL ? &belt->fill : id == PROP_SPEED ? &belt->speed : &belt->noise;
}

static Settings settings_of(gpointer object)
{
    GST_OBJECT_LOCK(object);
    const Settings settings = GST_PM2D_TEST_SRC(object)->settings;
    GST_OBJECT_UNLOCK(object);
    return settings;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    Settings *settings = &GST_PM2D_TEST_SRC(object)->settings;
    GST_OBJECT_LOCK(object);
    if (id == PROP_PATTERN)
        settings->pattern = (Pattern)g_value_get_enum(value);
    else if (id == PROP_PART_SIZE)
        settings->belt.part_size = g_value_get_int(value);
    else
        *number_of(&settings->belt, id) = g_value_get_double(value);
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    Settings settings = settings_of(object);
    if (id == PROP_PATTERN)
        g_value_set_enum(value, (int)settings.pattern);
    else if (id == PROP_PART_SIZE)
        g_value_set_int(value, settings.belt.part_size);
    else
        g_value_set_double(value, *number_of(&settings.belt, id));
}

static GstCaps *fixate(GstBaseSrc *base, GstCaps *caps)
{
    const Settings settings = settings_of(base);
    if (settings.pattern == PATTERN_MODEL)
        return gst_reticle_test_src_fixate(caps, "GRAY8", settings.belt.part_size,
                                           settings.belt.part_size, 30);
    return gst_reticle_test_src_fixate(caps, "GRAY8", 1280, 1024, 30);
}

static void append_truth(void *truth, const ReticleBeltPart *part)
{
    const ReticlePm2dMatch pose = {
        .x = part->x, .y = part->y, .angle = part->angle, .scale = 1, .score = 1};
    gst_structure_set(gst_reticle_matches_append(truth, "part", &pose), "visible", G_TYPE_DOUBLE,
                      floor(part->visible * 1000) / 1000, NULL);
}

static bool draw(GstReticleTestSrc *base, GstReticleTestSrcSettings common, guint64 index,
                 GstReticleFrame *frame, ReticleError *error)
{
    Settings settings = settings_of(base);
    settings.belt.seed = common.seed;
    if (settings.pattern == PATTERN_MODEL) {
        reticle_belt_draw_model(&settings.belt, &frame->image);
        return true;
    }
    reticle_belt_draw(&settings.belt, index, &frame->image, (int)common.n_threads);

    GValue truth = G_VALUE_INIT;
    reticle_belt_parts(&settings.belt, index, frame->image.width, frame->image.height, append_truth,
                       g_value_init(&truth, GST_TYPE_ARRAY));
    g_autoptr(GstStructure) fields = gst_structure_new_empty("pm2dtestsrc");
    gst_structure_take_value(fields, "truth", &truth);
    gst_reticle_meta_set(frame->buffer, GST_RETICLE_META_TRUTH, fields);
    return true;
}

static void gst_pm2d_test_src_class_init(GstPm2dTestSrcClass *klass)
{
    static const GEnumValue patterns[] = {
        {PATTERN_BELT, "Parts on a moving belt", "belt"},
        {PATTERN_MODEL, "One upright part, to train on", "model"},
        {0},
    };
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_PATTERN,
        g_param_spec_enum("pattern", "Pattern", "What to show",
                          gst_reticle_enum("GstPm2dTestPattern", patterns), PATTERN_BELT,
                          GST_RETICLE_PARAM_READY));
    g_object_class_install_property(
        object_class, PROP_PART_SIZE,
        g_param_spec_int("part-size", "Part size", "The side of the model picture, in pixels", 16,
                         4096, defaults.belt.part_size, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_FILL,
        g_param_spec_double("fill", "Fill", "The share of the belt's places that hold a part", 0, 1,
                            defaults.belt.fill, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(object_class, PROP_SPEED,
                                    g_param_spec_double("speed", "Speed", "Pixels per frame",
                                                        -10000, 10000, defaults.belt.speed,
                                                        GST_RETICLE_PARAM_READY));
    g_object_class_install_property(
        object_class, PROP_NOISE,
        g_param_spec_double("noise", "Noise", "Standard deviation, in grey levels", 0, 255,
                            defaults.belt.noise, GST_RETICLE_PARAM_PLAYING));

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
    self->settings = defaults;
}
