#include "matchsettings.h"

#include <math.h>

#define FLAGS GST_RETICLE_PARAM_PLAYING
#define MEMBER(name) GST_RETICLE_MEMBER(Pm2dSettings, name)
/* The longest list of numbers is `distortion`, with OpenCV's 14 coefficients. */
#define MAX_NUMBERS 16
/* In pixels. It keeps a rectangle's far edge within an int. */
#define MAX_COORDINATE 1e9

/* Properties that may be valid only together (see GstReticleProperty). A range can be too large for
 * one model and fit the next, so the ranges are in the models' group. */
enum {
    GROUP_MODELS = 1,
    GROUP_CALIBRATION,
};

/* GstReticleProperty. It is filled once, and also serves to look up the fields of an entry. */
static GArray *properties;

static void add(const GstReticleProperty *list, size_t n, int group)
{
    for (size_t i = 0; i < n; i++) {
        GstReticleProperty property = list[i];
        property.group = group;
        g_array_append_val(properties, property);
    }
}

static GParamSpec *text(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_string(name, nick, blurb, NULL, FLAGS);
}

/* The items get no spec of their own: GObject would drop a bad item with only a log line, where we
 * want an error. */
static GParamSpec *list(const char *name, const char *nick, const char *blurb)
{
    return gst_param_spec_array(name, nick, blurb, NULL, FLAGS);
}

static void add_model_properties(void)
{
    const GstReticleProperty model[] = {
        {text("model", "Model",
              "A picture of the part, a DXF or SVG drawing of it, or a model file"),
         MEMBER(model.source.path)},
        {list("extra-pictures", "Extra pictures",
              "More pictures of the part, as <b.png,c.png>; the model keeps the edges that they "
              "share with its first"),
         MEMBER(model.source.extra_pictures)},
        {g_param_spec_double(
             "circle", "Circle",
             "In place of a picture, a circle of this diameter in pixels (0 = none)", 0,
             RETICLE_PM2D_MAX_MODEL_SIDE, 0, FLAGS),
         MEMBER(model.source.circle)},
        {list("ring", "Ring",
              "In place of a picture, a ring with the diameters <outer,inner> in pixels"),
         MEMBER(model.source.ring)},
        {list("rectangle", "Rectangle",
              "In place of a picture, a rectangle of <width,height> in pixels"),
         MEMBER(model.source.rectangle)},
        {text("model-name", "Model name", "The name in its matches (default: the file's)"),
         MEMBER(model.source.name)},
        {text("mask", "Mask", "A picture that is black where the model's edges are to be ignored"),
         MEMBER(model.source.mask_path)},
        {list("model-rect", "Model rectangle",
              "The part of the picture to use, as <x,y,width,height>"),
         MEMBER(model.source.rect)},
        {list("origin", "Origin",
              "The point of the picture whose position a match reports, as <x,y> (default: the "
              "centre, or a drawing's own origin)"),
         MEMBER(model.source.origin)},
        {text("save-model", "Save model", "Write the model to this model file"),
         MEMBER(model.source.save_path)},
        {g_param_spec_double(
             "model-contrast", "Model contrast",
             "The model's weakest edge, in its picture's grey levels (0 = automatic)", 0,
             G_MAXUINT16, 0, FLAGS),
         MEMBER(model.training.min_contrast)},
        {g_param_spec_int("levels", "Levels", "Pyramid levels, full size included (0 = automatic)",
                          0, RETICLE_PM2D_MAX_MODEL_LEVELS, 0, FLAGS),
         MEMBER(model.training.levels)},
        {g_param_spec_int("features", "Features", "Edge points at the top level (0 = automatic)", 0,
                          RETICLE_PM2D_MAX_TOP_FEATURES, 0, FLAGS),
         MEMBER(model.training.features)},
        {g_param_spec_int("symmetry", "Symmetry",
                          "The order of the part's rotational symmetry (0 = automatic, -1 = round)",
                          RETICLE_PM2D_ROUND, RETICLE_PM2D_MAX_SYMMETRY, 0, FLAGS),
         MEMBER(model.training.symmetry)},
    };
    add(model, G_N_ELEMENTS(model), GROUP_MODELS);
}

static void add_drawing_properties(void)
{
    const GstReticleProperty drawing[] = {
        {g_param_spec_double("pixel-size", "Pixel size",
                             "The millimetres of a drawing that one pixel shows, unless a "
                             "calibration has a plane (0 = unknown)",
                             0, 1e6, 0, FLAGS),
         MEMBER(model.drawing.pixel_size)},
        {text("layers", "Layers",
              "The layers of a drawing to use, with commas between them (default: all that are "
              "visible)"),
         MEMBER(model.drawing.layers)},
        {text("drawing-units", "Drawing units",
              "The unit of a drawing's numbers: mm, cm, m, um, inch, foot, mil, pt, px, or a "
              "length such as 0.5mm (default: from its file)"),
         MEMBER(model.drawing.units)},
        {g_param_spec_uint("drawing-part", "Drawing part",
                           "Of a drawing with several outlines, the one to use with its holes, "
                           "counted from 1 (0 = all)",
                           0, RETICLE_DRAWING_MAX_CONTOURS, 0, FLAGS),
         MEMBER(model.drawing.part)},
        {g_param_spec_boolean("mirror", "Mirror",
                              "Reverse a drawing's y, for a part that lies face down", FALSE,
                              FLAGS),
         MEMBER(model.drawing.mirror)},
    };
    add(drawing, G_N_ELEMENTS(drawing), GROUP_MODELS);
}

static void add_camera_properties(void)
{
    static const GEnumValue channels[] = {
        {RETICLE_CHANNEL_AUTO, "The mix of channels that training chose", "auto"},
        {RETICLE_CHANNEL_LUMA, "Brightness", "luma"},
        {RETICLE_CHANNEL_RED, "Red", "red"},
        {RETICLE_CHANNEL_GREEN, "Green", "green"},
        {RETICLE_CHANNEL_BLUE, "Blue", "blue"},
        {0},
    };
    const GstReticleProperty camera[] = {
        {g_param_spec_enum("channel", "Channel", "What is searched of colour frames",
                           gst_reticle_enum("GstPm2dChannel", channels), RETICLE_CHANNEL_AUTO,
                           FLAGS),
         MEMBER(model.channel)},
        {gst_param_spec_fraction("model-pixel-aspect-ratio", "Model pixel aspect ratio",
                                 "The width of the model picture's pixels over their height (0/1 = "
                                 "from its file)",
                                 0, 1, (int)RETICLE_MAX_PIXEL_ASPECT, 1, 0, 1, FLAGS),
         MEMBER(model.pixel_aspect)},
    };
    add(camera, G_N_ELEMENTS(camera), GROUP_MODELS);
}

static void add_range_properties(void)
{
    static const GEnumValue polarities[] = {
        {RETICLE_PM2D_POLARITY_SAME, "Bright and dark as in the model", "same"},
        {RETICLE_PM2D_POLARITY_EITHER, "The whole part may be reversed", "either"},
        {RETICLE_PM2D_POLARITY_ANY, "Each edge may be reversed", "any"},
        {0},
    };
    const ReticlePm2dRange defaults = RETICLE_PM2D_RANGE_DEFAULTS;
    const GstReticleProperty range[] = {
        {g_param_spec_double("angle-min", "Minimum angle",
                             "The lowest angle to search, in degrees counter-clockwise", -720, 720,
                             defaults.angle_min, FLAGS),
         MEMBER(model.range.angle_min)},
        {g_param_spec_double("angle-max", "Maximum angle",
                             "The highest angle to search, in degrees counter-clockwise", -720, 720,
                             defaults.angle_max, FLAGS),
         MEMBER(model.range.angle_max)},
        {g_param_spec_double("angle-step", "Angle step",
                             "Degrees between the angles that are tried (0 = automatic)", 0,
                             RETICLE_PM2D_MAX_ANGLE_STEP, defaults.angle_step, FLAGS),
         MEMBER(model.range.angle_step)},
        {g_param_spec_double(
             "scale-min", "Minimum scale", "The smallest size to search; 1 is the model's size",
             RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE, defaults.scale_min, FLAGS),
         MEMBER(model.range.scale_min)},
        {g_param_spec_double(
             "scale-max", "Maximum scale", "The largest size to search; 1 is the model's size",
             RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE, defaults.scale_max, FLAGS),
         MEMBER(model.range.scale_max)},
        {g_param_spec_double("scale-step", "Scale step",
                             "The relative step between the scales that are tried (0 = automatic)",
                             0, RETICLE_PM2D_MAX_SCALE_STEP, defaults.scale_step, FLAGS),
         MEMBER(model.range.scale_step)},
        {g_param_spec_enum("polarity", "Polarity", "Whether bright and dark may change places",
                           gst_reticle_enum("GstPm2dPolarity", polarities), (int)defaults.polarity,
                           FLAGS),
         MEMBER(model.range.polarity)},
        {g_param_spec_int("coarse-angle-factor", "Coarse angle factor",
                          "The top pyramid level scores only every n-th angle", 1,
                          RETICLE_PM2D_MAX_COARSE_FACTOR, defaults.coarse_angle_factor, FLAGS),
         MEMBER(model.range.coarse_angle_factor)},
    };
    add(range, G_N_ELEMENTS(range), GROUP_MODELS);
}

static void add_criteria_properties(void)
{
    const ReticlePm2dCriteria defaults = RETICLE_PM2D_CRITERIA_DEFAULTS;
    const GstReticleProperty criteria[] = {
        {g_param_spec_double("min-score", "Minimum score",
                             "The fraction of the model's edges that must be found", 0, 1,
                             defaults.min_score, FLAGS),
         MEMBER(model.criteria.min_score)},
        {g_param_spec_double("min-visible", "Minimum visible",
                             "The fraction of the model's edges that must lie inside the frame", 0,
                             1, defaults.min_visible, FLAGS),
         MEMBER(model.criteria.min_visible)},
        {g_param_spec_double("verify-threshold", "Verification threshold",
                             "The lowest correlation between the model's and the frame's edge "
                             "contrasts (0 = no check)",
                             0, 1, defaults.verify_threshold, FLAGS),
         MEMBER(model.criteria.verify_threshold)},
        {g_param_spec_double("scale-penalty", "Scale penalty",
                             "Lowers a score by this times its distance from scale 1", 0, 100,
                             defaults.scale_penalty, FLAGS),
         MEMBER(model.criteria.scale_penalty)},
        {g_param_spec_double("nms-radius", "Suppression radius",
                             "Of matches within this many pixels of each other, only the best is "
                             "kept (0 = from the model's size)",
                             0, 1e6, defaults.nms_radius, FLAGS),
         MEMBER(model.criteria.nms_radius)},
        {g_param_spec_double(
             "max-overlap", "Maximum overlap",
             "The fraction of a match's edges that may also belong to better matches", 0, 1,
             defaults.max_overlap, FLAGS),
         MEMBER(model.criteria.max_overlap)},
        {g_param_spec_uint("max-matches", "Maximum matches",
                           "The most matches to report, best first (0 = all)", 0, G_MAXUINT, 0,
                           FLAGS),
         MEMBER(model.criteria.max_matches)},
        {list("region", "Search region",
              "Where the model's origin may lie, as <x,y,width,height> (default: anywhere)"),
         MEMBER(model.region)},
    };
    add(criteria, G_N_ELEMENTS(criteria), 0);
}

static void add_fit_properties(void)
{
    static const GEnumValue fits[] = {
        {RETICLE_PM2D_FIT_AUTO,
         "Add edge growth, stretch and perspective if the edges call for them", "auto"},
        {RETICLE_PM2D_FIT_RIGID, "Only move, rotate and scale the model", "rigid"},
        {RETICLE_PM2D_FIT_AFFINE, "Always fit stretch and shear too", "affine"},
        {RETICLE_PM2D_FIT_PERSPECTIVE, "Always fit a homography", "perspective"},
        {0},
    };
    const ReticlePm2dFitSettings defaults = RETICLE_PM2D_FIT_DEFAULTS;
    const GstReticleProperty tolerance[] = {
        {g_param_spec_double("tolerance", "Tolerance",
                             "How far a part's edges may lie from the model's, in pixels (0 = "
                             "automatic)",
                             0, 1e6, defaults.tolerance, FLAGS),
         MEMBER(model.fit.tolerance)},
    };
    const GstReticleProperty fit[] = {
        {g_param_spec_enum("fit", "Fit", "How the model may be deformed to follow a part",
                           gst_reticle_enum("GstPm2dFit", fits), (int)defaults.fit, FLAGS),
         MEMBER(model.fit.fit)},
        {g_param_spec_double("max-clutter", "Maximum clutter",
                             "The largest fraction of the edges under a match that the model may "
                             "lack (1 = no limit)",
                             0, 1, defaults.max_clutter, FLAGS),
         MEMBER(model.fit.max_clutter)},
        {g_param_spec_double("max-residual", "Maximum residual",
                             "The largest RMS distance of a match's edges from the model's, in "
                             "pixels (0 = no limit)",
                             0, 1e6, defaults.max_residual, FLAGS),
         MEMBER(model.fit.max_residual)},
    };
    add(tolerance, G_N_ELEMENTS(tolerance), GROUP_MODELS);
    add(fit, G_N_ELEMENTS(fit), 0);
}

/* An entry of `models` cannot have the properties of this function or the next. */
static void add_element_properties(void)
{
    const ReticlePm2dOptions defaults = RETICLE_PM2D_OPTIONS_DEFAULTS;
    const GstReticleProperty models[] = {
        {list("models", "Models",
              "Files of several parts, or their own settings, as "
              "<a.png,[b,model=b.png,min-score=0.7]>"),
         MEMBER(models)},
        {g_param_spec_boolean("allow-no-model", "Allow no model",
                              "Run with no model, until one is set or taught", FALSE, FLAGS),
         MEMBER(allow_no_model)},
    };
    const GstReticleProperty search[] = {
        {g_param_spec_uint64("timeout", "Timeout",
                             "Time limit per frame, in nanoseconds; matches already found are "
                             "still refined (0 = none)",
                             0, G_MAXUINT64, 0, FLAGS),
         MEMBER(options.timeout)},
        gst_reticle_analyzer_max_lateness_property(200 * GST_MSECOND),
        {g_param_spec_double("work-limit", "Work limit",
                             "Work limit per frame and model, where 1 is a typical search of a "
                             "cluttered frame (0 = none)",
                             0, 1e9, defaults.work_limit, FLAGS),
         MEMBER(options.work_limit)},
        {g_param_spec_boolean(
             "batch-top", "Batch the top level",
             "At the top level, give each thread whole angles and scales instead of bands of rows",
             defaults.batch_top, FLAGS),
         MEMBER(options.batch_top)},
    };
    const GstReticleProperty calibration[] = {
        {text("calibration", "Calibration",
              "A calibration file, through whose lens and plane the search goes"),
         MEMBER(calibration_path)},
        {g_param_spec_double(
             "part-height", "Part height",
             "How far the part's edges lie above the calibrated plane, in world units", -1e9, 1e9,
             0, FLAGS),
         MEMBER(part_height)},
        {list("homography", "Homography",
              "From undistorted pixels to the world, as 9 numbers row by row"),
         MEMBER(homography)},
        {list("camera-matrix", "Camera matrix",
              "The intrinsics for distortion, as <fx,0,cx,0,fy,cy,0,0,1>"),
         MEMBER(camera_matrix)},
        {list("distortion", "Lens distortion", "OpenCV's coefficients, as <k1,k2,p1,p2,k3>"),
         MEMBER(distortion)},
    };
    add(models, G_N_ELEMENTS(models), GROUP_MODELS);
    add(search, G_N_ELEMENTS(search), 0);
    add(calibration, G_N_ELEMENTS(calibration), GROUP_CALIBRATION);
}

static void add_output_properties(void)
{
    const GstReticleProperty output[] = {
        {g_param_spec_boolean("track", "Track",
                              "Give each part an id that lasts from frame to frame", FALSE, FLAGS),
         MEMBER(track)},
        {g_param_spec_double(
             "track-distance", "Tracking distance",
             "Pixels that a part may lie from where it is expected (0 = from its size and speed)",
             0, 1e6, RETICLE_PM2D_TRACKING_DEFAULTS.distance, FLAGS),
         MEMBER(tracking.distance)},
        {g_param_spec_uint("track-memory", "Tracking memory",
                           "Frames for which a part that is not found keeps its id", 0, 100000,
                           (guint)RETICLE_PM2D_TRACKING_DEFAULTS.memory, FLAGS),
         MEMBER(tracking.memory)},
        {g_param_spec_double("max-jog", "Maximum jog",
                             "Pixels beyond the view within which a part that has left keeps its "
                             "id (0 = ten lengths of the view)",
                             0, 1e9, 0, FLAGS),
         MEMBER(counting.max_jog)},
        {list("count-line", "Counting line",
              "Track the parts, and count those that cross this line, as <x1,y1,x2,y2>"),
         MEMBER(counting.given_line)},
        {list("belt-travel", "Belt travel",
              "How far the belt has moved in all, as <x,y> in pixels (default: measured from the "
              "parts)"),
         MEMBER(counting.given_travel)},
        {g_param_spec_uint("full-search-interval", "Full search interval",
                           "Track the parts, and search the whole of one frame in this many. The "
                           "others are searched where parts are expected or enter",
                           1, 100000, 1, FLAGS),
         MEMBER(counting.full_search_interval)},
        {list("explain", "Explain",
              "Tell why the part at this point is missed and which settings find it, as <x,y>"),
         MEMBER(explain)},
        gst_reticle_analyzer_post_messages_property("Post each frame's matches on the bus"),
        {g_param_spec_boolean("attach-boxes", "Attach boxes",
                              "Attach a GstVideoRegionOfInterestMeta for each match", TRUE, FLAGS),
         MEMBER(attach_boxes)},
        {.spec = g_param_spec_boxed("chosen", "Chosen",
                                    "The values in use for the settings that can be automatic",
                                    GST_TYPE_STRUCTURE, GST_RETICLE_PARAM_STATUS)},
    };
    add(output, G_N_ELEMENTS(output), 0);
}

const GstReticleProperty *pm2d_settings_create_properties(void)
{
    properties = g_array_new(TRUE, FALSE, sizeof(GstReticleProperty));
    add_model_properties();
    add_drawing_properties();
    add_camera_properties();
    add_range_properties();
    add_criteria_properties();
    add_fit_properties();
    add_element_properties();
    add_output_properties();
    return (const GstReticleProperty *)properties->data;
}

/* `region` and `max-matches` describe a scene and not a part, so no model file keeps them. */
const char *const pm2d_storable_names[] = {
    "angle-min",        "angle-max",     "angle-step",          "scale-min",   "scale-max",
    "scale-step",       "polarity",      "coarse-angle-factor", "min-score",   "min-visible",
    "verify-threshold", "scale-penalty", "nms-radius",          "max-overlap", "fit",
    "tolerance",        "max-clutter",   "max-residual",        "channel",     NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(pm2d_storable_names) <= 32);

guint32 pm2d_storable_bit(const char *name)
{
    for (int i = 0; pm2d_storable_names[i]; i++)
        if (g_str_equal(pm2d_storable_names[i], name))
            return 1U << i;
    return 0;
}

const GstReticleProperty *pm2d_settings_find_model_property(const char *name)
{
    const size_t start = offsetof(Pm2dSettings, model), end = start + sizeof(Pm2dModelSettings);
    for (guint i = 0; i < properties->len; i++) {
        const GstReticleProperty *property = &g_array_index(properties, GstReticleProperty, i);
        if (property->member.offset >= start && property->member.offset < end &&
            g_str_equal(property->spec->name, name))
            return property;
    }
    return NULL;
}

static char *text_of(const GValue *value)
{
    char *written =
        G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
    return written ? written : g_strdup("");
}

static void value_free(gpointer value)
{
    g_value_unset(value);
    g_free(value);
}

/* Sets one field of an entry in `settings`, and keeps the converted value in `values`. A launch
 * line gives each field the type that its text suggests, so a value of another type is converted by
 * way of its text. */
static bool override(Pm2dSettings *settings, const char *name, const GValue *given,
                     GPtrArray *values, ReticleError *error)
{
    const GstReticleProperty *property = pm2d_settings_find_model_property(name);
    if (!property)
        return RETICLE_FAIL(error, INVALID,
                            "\"%s\" is no property that a model can have for itself", name);
    g_autofree char *written = text_of(given);
    GValue *value = g_value_init(g_new0(GValue, 1), property->spec->value_type);
    g_ptr_array_add(values, value);
    if (G_VALUE_TYPE(given) == property->spec->value_type)
        g_value_copy(given, value);
    else if (G_VALUE_HOLDS_STRING(value))
        g_value_set_string(value, written);
    else if (!gst_value_deserialize(value, written))
        return RETICLE_FAIL(error, INVALID, "%s cannot be \"%s\"", name, written);
    if (g_param_value_validate(property->spec, value))
        return RETICLE_FAIL(error, INVALID,
                            "%s=%s is outside its range; see gst-inspect-1.0 pm2dmatch", name,
                            written);
    gst_reticle_member_set(settings, property->member, value);
    return true;
}

bool pm2d_model_settings_set(Pm2dModelSettings *model, const char *name, const char *text,
                             ReticleError *error)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(value_free);
    g_auto(GValue) given = G_VALUE_INIT;
    g_value_set_static_string(g_value_init(&given, G_TYPE_STRING), text);
    Pm2dSettings own = {.model = *model};
    if (!override(&own, name, &given, values, error))
        return false;
    *model = own.model;
    return true;
}

static guint n_items(const GValue *array)
{
    return array ? gst_value_array_get_size(array) : 0;
}

const char *pm2d_source_label(const Pm2dModelSource *source)
{
    if (source->path)
        return source->path;
    if (source->circle > 0)
        return "circle";
    if (n_items(source->ring) > 0)
        return "ring";
    return n_items(source->rectangle) > 0 ? "rectangle" : NULL;
}

GStrv pm2d_source_extra_pictures(const Pm2dModelSource *source)
{
    GStrv paths = g_new0(char *, n_items(source->extra_pictures) + 1);
    for (guint i = 0; i < n_items(source->extra_pictures); i++)
        paths[i] = text_of(gst_value_array_get_value(source->extra_pictures, i));
    return paths;
}

/* An entry is a file name, or a structure whose name is the model's name. */
static bool read_entry(Pm2dSettings *settings, const GValue *entry, GPtrArray *values,
                       ReticleError *error)
{
    const GstStructure *fields =
        GST_VALUE_HOLDS_STRUCTURE(entry) ? gst_value_get_structure(entry) : NULL;
    if (fields) {
        settings->model.source.name = gst_structure_get_name(fields);
        for (guint i = 0; i < (guint)gst_structure_n_fields(fields); i++) {
            const char *name = gst_structure_nth_field_name(fields, i);
            if (!override(settings, name, gst_structure_get_value(fields, name), values, error))
                return false;
            settings->model.given |= pm2d_storable_bit(name);
        }
    } else if (!override(settings, "model", entry, values, error)) {
        return false;
    }
    if (!pm2d_source_label(&settings->model.source))
        return RETICLE_FAIL(error, INVALID, "it names no file; add model=FILE");
    return true;
}

/* Without `model`, a property such as `mask` would be ignored, so it is an error. */
static bool check_no_source(const Pm2dModelSource *source, ReticleError *error)
{
    const struct {
        const char *name;
        bool is_set;
    } members[] = {
        {"model-name", source->name != NULL},
        {"mask", source->mask_path != NULL},
        {"model-rect", n_items(source->rect) > 0},
        {"origin", n_items(source->origin) > 0},
        {"save-model", source->save_path != NULL},
        {"extra-pictures", n_items(source->extra_pictures) > 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        if (members[i].is_set)
            return RETICLE_FAIL(error, INVALID,
                                "%s goes with model=FILE, which is not set, or with a shape whose "
                                "size is above 0; in models, write it inside the entry",
                                members[i].name);
    return true;
}

Pm2dModelSettings pm2d_settings_model_defaults(const Pm2dSettings *settings)
{
    Pm2dModelSettings model = settings->model;
    model.source = (Pm2dModelSource){0};
    return model;
}

bool pm2d_settings_list_models(const Pm2dSettings *settings, Pm2dModelList *list,
                               ReticleError *error)
{
    list->models = g_array_new(FALSE, FALSE, sizeof(Pm2dModelSettings));
    list->values = g_ptr_array_new_with_free_func(value_free);
    if (pm2d_source_label(&settings->model.source))
        g_array_append_vals(list->models, &settings->model, 1);
    else if (!check_no_source(&settings->model.source, error))
        return false;
    for (guint i = 0; i < n_items(settings->models); i++) {
        Pm2dSettings own = {.model = pm2d_settings_model_defaults(settings)};
        if (!read_entry(&own, gst_value_array_get_value(settings->models, i), list->values, error))
            return RETICLE_FAIL_IN(error, "entry %u of models", i + 1);
        g_array_append_val(list->models, own.model);
    }
    return true;
}

void pm2d_model_list_clear(Pm2dModelList *list)
{
    g_clear_pointer(&list->models, g_array_unref);
    g_clear_pointer(&list->values, g_ptr_array_unref);
}

typedef struct {
    double values[MAX_NUMBERS];
    size_t n;
} Numbers;

static bool read_numbers(const GValue *items, const char *name, Numbers *numbers,
                         ReticleError *error)
{
    *numbers = (Numbers){.n = n_items(items)};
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

static bool read_rect(const GValue *items, const char *name, ReticleRect *rect, ReticleError *error)
{
    Numbers numbers;
    if (!read_numbers(items, name, &numbers, error))
        return false;
    const double *v = numbers.values;
    bool valid = numbers.n == 0 || (numbers.n == 4 && v[2] > 0 && v[3] > 0);
    for (size_t i = 0; i < numbers.n; i++)
        valid &= v[i] == floor(v[i]) && fabs(v[i]) <= MAX_COORDINATE;
    if (!valid)
        return RETICLE_FAIL(error, INVALID,
                            "%s is empty or malformed; write <x,y,width,height> in whole pixels, "
                            "with a width and a height above 0",
                            name);
    *rect = (ReticleRect){(int)v[0], (int)v[1], (int)v[2], (int)v[3]};
    return true;
}

double pm2d_model_settings_pixel_aspect(const Pm2dModelSettings *model)
{
    if (!model->pixel_aspect)
        return 0;
    return (double)gst_value_get_fraction_numerator(model->pixel_aspect) /
           gst_value_get_fraction_denominator(model->pixel_aspect);
}

/* Reads two sizes, which may also be written as 40x20. */
static bool read_sizes(const GValue *items, const char *name, const char *form, double sizes[2],
                       ReticleError *error)
{
    g_autoptr(GString) written = g_string_new(NULL);
    for (guint i = 0; i < n_items(items); i++) {
        g_autofree char *item = text_of(gst_value_array_get_value(items, i));
        g_string_append_printf(written, "%s%s", i > 0 ? "," : "", item);
    }
    g_auto(GStrv) parts = g_strsplit_set(written->str, ",xX", 0);
    bool valid = g_strv_length(parts) == 2;
    for (int i = 0; valid && i < 2; i++) {
        char *end;
        sizes[i] = g_ascii_strtod(parts[i], &end);
        valid = end != parts[i] && !*end;
    }
    if (!valid)
        return RETICLE_FAIL(error, INVALID, "%s is \"%s\"; write %s in pixels", name, written->str,
                            form);
    return true;
}

static bool read_shape(Pm2dModelSettings *model, ReticleError *error)
{
    const Pm2dModelSource *source = &model->source;
    const bool is_circle = source->circle > 0, is_ring = n_items(source->ring) > 0,
               is_rectangle = n_items(source->rectangle) > 0;
    if ((source->path != NULL) + is_circle + is_ring + is_rectangle > 1)
        return RETICLE_FAIL(error, INVALID,
                            "set only one of model, circle, ring and rectangle; for several parts, "
                            "give each an entry in models");
    if (is_circle) {
        model->shape = RETICLE_PM2D_SHAPE_CIRCLE;
        model->shape_sizes[0] = source->circle;
    } else if (is_ring) {
        model->shape = RETICLE_PM2D_SHAPE_RING;
        return read_sizes(source->ring, "ring", "the two diameters as <outer,inner>",
                          model->shape_sizes, error);
    } else if (is_rectangle) {
        model->shape = RETICLE_PM2D_SHAPE_RECTANGLE;
        return read_sizes(source->rectangle, "rectangle", "<width,height>", model->shape_sizes,
                          error);
    }
    return true;
}

bool pm2d_model_settings_check(Pm2dModelSettings *model, ReticleError *error)
{
    Numbers origin;
    if (!read_numbers(model->source.origin, "origin", &origin, error))
        return false;
    if (origin.n != 0 && origin.n != 2)
        return RETICLE_FAIL(error, INVALID, "origin has %zu numbers; write <x,y>", origin.n);
    model->training.has_origin = origin.n > 0;
    model->training.origin_x = origin.values[0];
    model->training.origin_y = origin.values[1];
    return read_rect(model->source.rect, "model-rect", &model->rect, error) &&
           read_rect(model->region, "region", &model->criteria.region, error) &&
           read_shape(model, error);
}

static bool check_counting(Pm2dCounting *counting, ReticleError *error)
{
    Numbers line, travel;
    if (!read_numbers(counting->given_line, "count-line", &line, error) ||
        !read_numbers(counting->given_travel, "belt-travel", &travel, error))
        return false;
    if (line.n != 0 && line.n != 4)
        return RETICLE_FAIL(error, INVALID,
                            "count-line has %zu numbers; write <x1,y1,x2,y2> in pixels", line.n);
    if ((travel.n != 0 && travel.n != 2) ||
        fmax(fabs(travel.values[0]), fabs(travel.values[1])) > RETICLE_PM2D_MAX_TRAVEL)
        return RETICLE_FAIL(error, INVALID,
                            "belt-travel is malformed; write <x,y> in pixels, within %g of 0",
                            RETICLE_PM2D_MAX_TRAVEL);
    counting->has_line = line.n > 0;
    counting->has_travel = travel.n > 0;
    memcpy(counting->line, line.values, sizeof counting->line);
    memcpy(counting->travel, travel.values, sizeof counting->travel);
    return !counting->has_line || reticle_pm2d_count_line_check(counting->line, error);
}

static bool check_explain(Pm2dSettings *settings, ReticleError *error)
{
    Numbers point;
    if (!read_numbers(settings->explain, "explain", &point, error))
        return false;
    if (point.n != 0 && point.n != 2)
        return RETICLE_FAIL(error, INVALID,
                            "explain takes 2 numbers, not %zu; write <x,y>, a pixel on the part",
                            point.n);
    settings->has_explain_point = point.n > 0;
    memcpy(settings->explain_point, point.values, sizeof settings->explain_point);
    return true;
}

bool pm2d_settings_check(Pm2dSettings *settings, ReticleError *error)
{
    Numbers homography, camera, distortion;
    if (!read_numbers(settings->homography, "homography", &homography, error) ||
        !read_numbers(settings->camera_matrix, "camera-matrix", &camera, error) ||
        !read_numbers(settings->distortion, "distortion", &distortion, error))
        return false;
    if (!check_counting(&settings->counting, error) || !check_explain(settings, error) ||
        !read_rect(settings->model.region, "region", &settings->region, error))
        return false;
    settings->track |= settings->counting.has_line || settings->counting.full_search_interval > 1;
    for (const char *const *name = pm2d_storable_names; *name; name++)
        if (gst_reticle_settings_is_set(settings, *name))
            settings->model.given |= pm2d_storable_bit(*name);
    /* `max-matches` limits each model, and also all of them together. */
    settings->options.max_matches = settings->model.criteria.max_matches;
    if (settings->calibration_path && homography.n + camera.n + distortion.n > 0)
        return RETICLE_FAIL(error, INVALID,
                            "calibration takes the place of homography, camera-matrix and "
                            "distortion; set the one or the others");
    if (!settings->calibration_path && settings->part_height != 0)
        return RETICLE_FAIL(error, INVALID,
                            "part-height goes with calibration=FILE, which is not set");
    settings->has_world = homography.n > 0 || distortion.n > 0;
    return reticle_pm2d_world_init(&settings->world,
                                   (ReticleNumbers){homography.values, homography.n},
                                   (ReticleNumbers){camera.values, camera.n},
                                   (ReticleNumbers){distortion.values, distortion.n}, error);
}
