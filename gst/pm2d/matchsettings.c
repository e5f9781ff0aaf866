#include "matchsettings.h"

#include <math.h>

#include "base/properties.h"

#define FLAGS GST_RETICLE_PARAM_PLAYING
#define MAX_NUMBERS 16
#define MAX_COORDINATE 1e9

typedef enum {
    OWN,     /* of `model` or of one entry: an entry does not inherit it */
    DEFAULT, /* of every model whose entry does not override it */
    COMMON,  /* of the element */
    N_SCOPES,
} Scope;

/* Filled once, in class_init. */
static GPtrArray *specs[N_SCOPES];

static void add(Scope scope, GParamSpec *spec)
{
    if (!specs[scope])
        specs[scope] = g_ptr_array_new();
    g_ptr_array_add(specs[scope], spec);
}

static GParamSpec *text(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_string(name, nick, blurb, NULL, FLAGS);
}

/* The items have no spec, since GObject would drop a bad one with no more than a log line. */
static GParamSpec *list(const char *name, const char *nick, const char *blurb)
{
    return gst_param_spec_array(name, nick, blurb, NULL, FLAGS);
}

static void add_model_specs(void)
{
    add(OWN, text("model", "Model", "A picture of the part, or a model file"));
    add(OWN, text("model-name", "Model name", "The name in its matches (default: the file's)"));
    add(OWN,
        text("mask", "Mask", "A picture that is black where the model's edges are to be ignored"));
    add(OWN, list("model-rect", "Model rectangle",
                  "The part of the picture to use, as <x,y,width,height>"));
    add(OWN, list("origin", "Origin",
                  "The point of the picture that matches give, as <x,y> (default: the centre)"));
    add(OWN, text("save-model", "Save model", "Write the model to this model file"));
    add(DEFAULT, g_param_spec_double(
                     "model-contrast", "Model contrast",
                     "The model's weakest edge, in its picture's grey levels (0 = automatic)", 0,
                     G_MAXUINT16, 0, FLAGS));
    add(DEFAULT,
        g_param_spec_int("levels", "Levels", "Pyramid levels, full size included (0 = automatic)",
                         0, RETICLE_PM2D_MAX_MODEL_LEVELS, 0, FLAGS));
    add(DEFAULT,
        g_param_spec_int("features", "Features", "Edge points at the top level (0 = automatic)", 0,
                         RETICLE_PM2D_MAX_TOP_FEATURES, 0, FLAGS));
    add(DEFAULT,
        g_param_spec_int(
            "symmetry", "Symmetry",
            "How often the part repeats itself in a turn (0 = automatic, -1 = it is round)",
            RETICLE_PM2D_ROUND, RETICLE_PM2D_MAX_SYMMETRY, 0, FLAGS));
}

static void add_range_specs(void)
{
    static const GEnumValue polarities[] = {
        {RETICLE_PM2D_POLARITY_SAME, "Bright and dark as in the model", "same"},
        {RETICLE_PM2D_POLARITY_EITHER, "The whole part may be reversed", "either"},
        {RETICLE_PM2D_POLARITY_ANY, "Each edge may be reversed", "any"},
        {0},
    };
    const ReticlePm2dRange usual = RETICLE_PM2D_RANGE_DEFAULTS;
    add(DEFAULT, g_param_spec_double("angle-min", "Minimum angle", "Degrees, counter-clockwise",
                                     -720, 720, usual.angle_min, FLAGS));
    add(DEFAULT, g_param_spec_double("angle-max", "Maximum angle", "Degrees, counter-clockwise",
                                     -720, 720, usual.angle_max, FLAGS));
    add(DEFAULT, g_param_spec_double("angle-step", "Angle step",
                                     "Degrees between the angles that are tried (0 = automatic)", 0,
                                     RETICLE_PM2D_MAX_ANGLE_STEP, usual.angle_step, FLAGS));
    add(DEFAULT, g_param_spec_double("scale-min", "Minimum scale", "1 is the model's size",
                                     RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE,
                                     usual.scale_min, FLAGS));
    add(DEFAULT, g_param_spec_double("scale-max", "Maximum scale", "1 is the model's size",
                                     RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE,
                                     usual.scale_max, FLAGS));
    add(DEFAULT,
        g_param_spec_double("scale-step", "Scale step",
                            "The growth from one scale that is tried to the next (0 = automatic)",
                            0, RETICLE_PM2D_MAX_SCALE_STEP, usual.scale_step, FLAGS));
    add(DEFAULT, g_param_spec_enum(
                     "polarity", "Polarity", "Whether bright and dark may change places",
                     gst_reticle_enum("GstPm2dPolarity", polarities), (int)usual.polarity, FLAGS));
    add(DEFAULT,
        g_param_spec_int("coarse-angle-factor", "Coarse angle factor",
                         "The top level scores every so many angles", 1,
                         RETICLE_PM2D_MAX_COARSE_FACTOR, usual.coarse_angle_factor, FLAGS));
}

static void add_criteria_specs(void)
{
    const ReticlePm2dCriteria usual = RETICLE_PM2D_CRITERIA_DEFAULTS;
    add(DEFAULT, g_param_spec_double("min-score", "Minimum score",
                                     "The share of the model's edges that must be found", 0, 1,
                                     usual.min_score, FLAGS));
    add(DEFAULT,
        g_param_spec_double("min-visible", "Minimum visible",
                            "The share of the model's edges that must lie inside the frame", 0, 1,
                            usual.min_visible, FLAGS));
    add(DEFAULT, g_param_spec_double(
                     "verify-threshold", "Verification threshold",
                     "The least correlation of the grey steps across the edges (0 = no check)", 0,
                     1, usual.verify_threshold, FLAGS));
    add(DEFAULT, g_param_spec_double("scale-penalty", "Scale penalty",
                                     "Lowers a score by this times its distance from scale 1", 0,
                                     100, usual.scale_penalty, FLAGS));
    add(DEFAULT,
        g_param_spec_double(
            "nms-radius", "Suppression radius",
            "Of matches this many pixels apart only the best is kept (0 = from the model's size)",
            0, 1e6, usual.nms_radius, FLAGS));
    add(DEFAULT,
        g_param_spec_double("max-overlap", "Maximum overlap",
                            "The share of a match's edges that better matches may have too", 0, 1,
                            usual.max_overlap, FLAGS));
    add(DEFAULT, g_param_spec_uint("max-matches", "Maximum matches",
                                   "Keep only the best so many (0 = all)", 0, G_MAXUINT, 0, FLAGS));
    add(DEFAULT,
        list("region", "Search region",
             "Where the model's origin may lie, as <x,y,width,height> (default: anywhere)"));
}

static void add_common_specs(void)
{
    const ReticlePm2dOptions usual = RETICLE_PM2D_OPTIONS_DEFAULTS;
    add(COMMON, list("models", "Models",
                     "Files of several parts, or their own settings, as "
                     "<a.png,[b,model=b.png,min-score=0.7]>"));
    add(COMMON,
        g_param_spec_boolean("allow-no-model", "Allow no model",
                             "Run with no model, until one is set or taught", FALSE, FLAGS));
    add(COMMON, g_param_spec_uint64(
                    "timeout", "Timeout",
                    "Nanoseconds after which a frame's search gives what it has (0 = never)", 0,
                    G_MAXUINT64, 0, FLAGS));
    add(COMMON, g_param_spec_int64("max-lateness", "Maximum lateness",
                                   "Nanoseconds by which a live source's frame may be late before "
                                   "it is dropped (-1 = any)",
                                   -1, G_MAXINT64, 200 * GST_MSECOND, FLAGS));
    add(COMMON,
        g_param_spec_double(
            "work-limit", "Work limit",
            "The most work for one frame, in ordinary searches of a cluttered one (0 = any)", 0,
            1e9, usual.work_limit, FLAGS));
    add(COMMON,
        g_param_spec_boolean("batch-top", "Batch the top level",
                             "Threads share out the variants, instead of each variant's map",
                             usual.batch_top, FLAGS));
    add(COMMON, list("homography", "Homography",
                     "From undistorted pixels to the world, as 9 numbers row by row"));
    add(COMMON,
        list("camera-matrix", "Camera matrix", "For distortion, as <fx,0,cx,0,fy,cy,0,0,1>"));
    add(COMMON,
        list("distortion", "Lens distortion", "OpenCV's coefficients, as <k1,k2,p1,p2,k3>"));
    add(COMMON,
        g_param_spec_boolean("track", "Track",
                             "Give each part an id that lasts from frame to frame", FALSE, FLAGS));
    add(COMMON,
        g_param_spec_double(
            "track-distance", "Tracking distance",
            "Pixels that a part may lie from where it is expected (0 = from its size and speed)", 0,
            1e6, RETICLE_PM2D_TRACKING_DEFAULTS.distance, FLAGS));
    add(COMMON, g_param_spec_uint("track-memory", "Tracking memory",
                                  "Frames for which a part that is not found keeps its id", 0,
                                  100000, (guint)RETICLE_PM2D_TRACKING_DEFAULTS.memory, FLAGS));
    add(COMMON, g_param_spec_boolean("post-messages", "Post messages",
                                     "Post each frame's matches on the bus", TRUE, FLAGS));
    add(COMMON,
        g_param_spec_boolean("attach-boxes", "Attach boxes",
                             "Attach a GstVideoRegionOfInterestMeta for each match", TRUE, FLAGS));
}

guint pm2d_settings_install(GObjectClass *object_class)
{
    add_model_specs();
    add_range_specs();
    add_criteria_specs();
    add_common_specs();
    guint id = 1;
    for (int scope = 0; scope < N_SCOPES; scope++)
        for (guint i = 0; i < specs[scope]->len; i++)
            g_object_class_install_property(object_class, id++, specs[scope]->pdata[i]);
    return id;
}

static void reset(GstStructure *settings, Scope scope)
{
    for (guint i = 0; i < specs[scope]->len; i++) {
        GParamSpec *spec = specs[scope]->pdata[i];
        gst_structure_set_value(settings, spec->name, g_param_spec_get_default_value(spec));
    }
}

GstStructure *pm2d_settings_new(void)
{
    GstStructure *settings = gst_structure_new_empty("settings");
    for (int scope = 0; scope < N_SCOPES; scope++)
        reset(settings, (Scope)scope);
    return settings;
}

GstStructure *pm2d_settings_shared(const GstStructure *settings)
{
    GstStructure *shared = gst_structure_copy(settings);
    reset(shared, OWN);
    reset(shared, COMMON);
    return shared;
}

static GParamSpec *model_spec(const char *name)
{
    for (int scope = OWN; scope <= DEFAULT; scope++)
        for (guint i = 0; i < specs[scope]->len; i++)
            if (g_str_equal(G_PARAM_SPEC(specs[scope]->pdata[i])->name, name))
                return specs[scope]->pdata[i];
    return NULL;
}

static char *text_of(const GValue *value)
{
    char *written =
        G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
    return written ? written : g_strdup("");
}

/* A launch line gives each field the type that its text suggests, so go by the text. */
static bool override(GstStructure *settings, const char *name, const GValue *given,
                     ReticleError *error)
{
    GParamSpec *spec = model_spec(name);
    if (!spec)
        return RETICLE_FAIL(error, INVALID,
                            "\"%s\" is no property that a model can have for itself", name);
    g_autofree char *written = text_of(given);
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_init(&value, spec->value_type);
    if (G_VALUE_TYPE(given) == spec->value_type)
        g_value_copy(given, &value);
    else if (G_VALUE_HOLDS_STRING(&value))
        g_value_set_string(&value, written);
    else if (!gst_value_deserialize(&value, written))
        return RETICLE_FAIL(error, INVALID, "%s cannot be \"%s\"", name, written);
    if (g_param_value_validate(spec, &value))
        return RETICLE_FAIL(error, INVALID,
                            "%s=%s is outside its range; see gst-inspect-1.0 pm2dmatch", name,
                            written);
    gst_structure_set_value(settings, name, &value);
    return true;
}

static bool read_entry(GstStructure *settings, const GValue *entry, ReticleError *error)
{
    const GstStructure *fields =
        GST_VALUE_HOLDS_STRUCTURE(entry) ? gst_value_get_structure(entry) : NULL;
    if (!fields)
        return override(settings, "model", entry, error);
    gst_structure_set(settings, "model-name", G_TYPE_STRING, gst_structure_get_name(fields), NULL);
    for (guint i = 0; i < (guint)gst_structure_n_fields(fields); i++) {
        const char *name = gst_structure_nth_field_name(fields, i);
        if (!override(settings, name, gst_structure_get_value(fields, name), error))
            return false;
    }
    return gst_structure_get_string(settings, "model") ||
           RETICLE_FAIL(error, INVALID, "it names no file; add model=FILE");
}

static bool check_nothing_own(const GstStructure *settings, ReticleError *error)
{
    for (guint i = 0; i < specs[OWN]->len; i++) {
        const char *name = G_PARAM_SPEC(specs[OWN]->pdata[i])->name;
        const GValue *value = gst_structure_get_value(settings, name);
        if (G_VALUE_HOLDS_STRING(value) ? g_value_get_string(value) != NULL
                                        : gst_value_array_get_size(value) > 0)
            return RETICLE_FAIL(
                error, INVALID,
                "%s goes with model=FILE, which is not set; in models, write it inside the entry",
                name);
    }
    return true;
}

GPtrArray *pm2d_settings_per_model(const GstStructure *settings, ReticleError *error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)gst_structure_free);
    if (gst_structure_get_string(settings, "model"))
        g_ptr_array_add(all, gst_structure_copy(settings));
    else if (!check_nothing_own(settings, error))
        return NULL;
    const GValue *entries = gst_structure_get_value(settings, "models");
    for (guint i = 0; i < gst_value_array_get_size(entries); i++) {
        GstStructure *own = pm2d_settings_shared(settings);
        g_ptr_array_add(all, own);
        if (!read_entry(own, gst_value_array_get_value(entries, i), error)) {
            reticle_error_prefix(error, "entry %u of models", i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&all);
}

typedef struct {
    double values[MAX_NUMBERS];
    size_t n;
} Numbers;

static bool read_numbers(const GstStructure *settings, const char *name, Numbers *numbers,
                         ReticleError *error)
{
    const GValue *items = gst_structure_get_value(settings, name);
    *numbers = (Numbers){.n = gst_value_array_get_size(items)};
    if (numbers->n > MAX_NUMBERS)
        return RETICLE_FAIL(error, INVALID, "%s has %zu numbers, which is too many", name,
                            numbers->n);
    for (guint i = 0; i < numbers->n; i++) {
        g_autofree char *written = text_of(gst_value_array_get_value(items, i));
        char *end;
        numbers->values[i] = g_ascii_strtod(written, &end);
        if (end == written || *end || !isfinite(numbers->values[i]))
            return RETICLE_FAIL(error, INVALID, "%s has \"%s\", which is no finite number", name,
                                written);
    }
    return true;
}

static bool read_rect(const GstStructure *settings, const char *name, ReticleRect *rect,
                      ReticleError *error)
{
    Numbers numbers;
    if (!read_numbers(settings, name, &numbers, error))
        return false;
    const double *v = numbers.values;
    bool sound = numbers.n == 0 || (numbers.n == 4 && v[2] > 0 && v[3] > 0);
    for (size_t i = 0; i < numbers.n; i++)
        sound &= v[i] == floor(v[i]) && fabs(v[i]) <= MAX_COORDINATE;
    if (!sound)
        return RETICLE_FAIL(error, INVALID,
                            "%s is empty or malformed; write <x,y,width,height> in whole pixels, "
                            "with a width and a height above 0",
                            name);
    *rect = (ReticleRect){(int)v[0], (int)v[1], (int)v[2], (int)v[3]};
    return true;
}

static double real(const GstStructure *settings, const char *name)
{
    return g_value_get_double(gst_structure_get_value(settings, name));
}

static int whole(const GstStructure *settings, const char *name)
{
    return g_value_get_int(gst_structure_get_value(settings, name));
}

static guint count(const GstStructure *settings, const char *name)
{
    return g_value_get_uint(gst_structure_get_value(settings, name));
}

static gboolean flag(const GstStructure *settings, const char *name)
{
    return g_value_get_boolean(gst_structure_get_value(settings, name));
}

bool pm2d_settings_read_model(const GstStructure *settings, Pm2dModelSettings *model,
                              ReticlePm2dRange *range, ReticlePm2dCriteria *criteria,
                              ReticleError *error)
{
    Numbers origin;
    if (!read_numbers(settings, "origin", &origin, error))
        return false;
    if (origin.n != 0 && origin.n != 2)
        return RETICLE_FAIL(error, INVALID, "origin has %zu numbers; write <x,y>", origin.n);
    *model = (Pm2dModelSettings){
        .path = gst_structure_get_string(settings, "model"),
        .name = gst_structure_get_string(settings, "model-name"),
        .mask_path = gst_structure_get_string(settings, "mask"),
        .save_path = gst_structure_get_string(settings, "save-model"),
        .training = {real(settings, "model-contrast"), whole(settings, "levels"),
                     whole(settings, "features"), whole(settings, "symmetry"), origin.n > 0,
                     origin.values[0], origin.values[1]},
    };
    *range = (ReticlePm2dRange){
        .angle_min = real(settings, "angle-min"),
        .angle_max = real(settings, "angle-max"),
        .scale_min = real(settings, "scale-min"),
        .scale_max = real(settings, "scale-max"),
        .polarity =
            (ReticlePm2dPolarity)g_value_get_enum(gst_structure_get_value(settings, "polarity")),
        .coarse_angle_factor = whole(settings, "coarse-angle-factor"),
        .angle_step = real(settings, "angle-step"),
        .scale_step = real(settings, "scale-step"),
    };
    *criteria = (ReticlePm2dCriteria){
        .min_score = real(settings, "min-score"),
        .min_visible = real(settings, "min-visible"),
        .verify_threshold = real(settings, "verify-threshold"),
        .scale_penalty = real(settings, "scale-penalty"),
        .nms_radius = real(settings, "nms-radius"),
        .max_overlap = real(settings, "max-overlap"),
        .max_matches = count(settings, "max-matches"),
    };
    return read_rect(settings, "model-rect", &model->rect, error) &&
           read_rect(settings, "region", &criteria->region, error) &&
           reticle_pm2d_range_check(range, error);
}

bool pm2d_settings_read_common(const GstStructure *settings, Pm2dCommonSettings *common,
                               ReticleError *error)
{
    Numbers homography, camera, distortion;
    if (!read_numbers(settings, "homography", &homography, error) ||
        !read_numbers(settings, "camera-matrix", &camera, error) ||
        !read_numbers(settings, "distortion", &distortion, error))
        return false;
    *common = (Pm2dCommonSettings){
        .options = {.max_matches = count(settings, "max-matches"),
                    .timeout = g_value_get_uint64(gst_structure_get_value(settings, "timeout")),
                    .work_limit = real(settings, "work-limit"),
                    .batch_top = flag(settings, "batch-top")},
        .has_world = homography.n > 0 || distortion.n > 0,
        .track = flag(settings, "track"),
        .tracking = {real(settings, "track-distance"), count(settings, "track-memory")},
        .max_lateness =
            (GstClockTime)g_value_get_int64(gst_structure_get_value(settings, "max-lateness")),
        .post_messages = flag(settings, "post-messages"),
        .attach_boxes = flag(settings, "attach-boxes"),
        .allow_no_model = flag(settings, "allow-no-model"),
    };
    return reticle_pm2d_world_init(&common->world,
                                   (ReticleNumbers){homography.values, homography.n},
                                   (ReticleNumbers){camera.values, camera.n},
                                   (ReticleNumbers){distortion.values, distortion.n}, error);
}
