#include "pm2d/matchsettings.h"

#include "common/enum.h"

enum {
    PROP_MODEL = 1,
    PROP_MODELS,
    PROP_POLARITY,
    PROP_COARSE_ANGLE_FACTOR,
    PROP_MAX_MATCHES,
    PROP_TIMEOUT,
    PROP_BATCH_TOP,
    PROP_POST_MESSAGES,
    PROP_FIRST_NUMBER, /* and one more for each of `numbers` */
};

#define FIELD(member) offsetof(Pm2dMatchSettings, member)

/* The properties of type double. Their defaults are the kernel's. */
static const struct {
    const char *name, *nick, *blurb;
    double min, max;
    size_t offset;
    unsigned stale;
} numbers[] = {
    {"angle-min", "Minimum angle", "Degrees, counter-clockwise", -720, 720, FIELD(range.angle_min),
     PM2D_STALE_MATCHER},
    {"angle-max", "Maximum angle", "Degrees, counter-clockwise", -720, 720, FIELD(range.angle_max),
     PM2D_STALE_MATCHER},
    {"scale-min", "Minimum scale", "1 is the model's size", RETICLE_PM2D_MIN_SCALE,
     RETICLE_PM2D_MAX_SCALE, FIELD(range.scale_min), PM2D_STALE_MATCHER},
    {"scale-max", "Maximum scale", "1 is the model's size", RETICLE_PM2D_MIN_SCALE,
     RETICLE_PM2D_MAX_SCALE, FIELD(range.scale_max), PM2D_STALE_MATCHER},
    {"min-score", "Minimum score", "The share of the model's edges that must be found", 0, 1,
     FIELD(options.min_score), 0},
    {"min-visible", "Minimum visible",
     "The share of the model's edges that must lie inside the frame", 0, 1,
     FIELD(options.min_visible), 0},
    {"verify-threshold", "Verification threshold",
     "The least correlation of the grey steps across the edges (0 = no check)", 0, 1,
     FIELD(options.verify_threshold), 0},
    {"scale-penalty", "Scale penalty", "Lowers a score by this times its distance from scale 1", 0,
     100, FIELD(options.scale_penalty), 0},
    {"nms-radius", "Suppression radius",
     "Of matches this many pixels apart only the best is kept (0 = from the model's size)", 0, 1e6,
     FIELD(options.nms_radius), 0},
};

static double *number_of(const Pm2dMatchSettings *settings, guint id)
{
    return (double *)((const char *)settings + numbers[id - PROP_FIRST_NUMBER].offset);
}

void pm2d_match_settings_init(Pm2dMatchSettings *settings)
{
    *settings = (Pm2dMatchSettings){.range = RETICLE_PM2D_RANGE_DEFAULTS,
                                    .options = RETICLE_PM2D_OPTIONS_DEFAULTS,
                                    .post_messages = TRUE};
    g_value_init(&settings->models, GST_TYPE_ARRAY);
}

void pm2d_match_settings_clear(Pm2dMatchSettings *settings)
{
    g_free(settings->model);
    g_value_unset(&settings->models);
}

void pm2d_match_settings_install(GObjectClass *object_class)
{
    static const GEnumValue polarities[] = {
        {RETICLE_PM2D_POLARITY_SAME, "Bright and dark as in the model", "same"},
        {RETICLE_PM2D_POLARITY_EITHER, "The whole part may be reversed", "either"},
        {RETICLE_PM2D_POLARITY_ANY, "Each edge may be reversed", "any"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    Pm2dMatchSettings defaults;
    pm2d_match_settings_init(&defaults);
    GParamSpec *specs[PROP_FIRST_NUMBER + G_N_ELEMENTS(numbers)] = {
        [PROP_MODEL] = g_param_spec_string("model", "Model", "A picture of the part", NULL, flags),
        [PROP_MODELS] = gst_param_spec_array(
            "models", "Models", "Pictures of several parts, as <a.png,b.png>",
            g_param_spec_string("path", "Path", "A picture of a part", NULL, flags), flags),
        [PROP_POLARITY] = g_param_spec_enum(
            "polarity", "Polarity", "Whether bright and dark may change places",
            gst_reticle_enum("GstPm2dPolarity", polarities), (int)defaults.range.polarity, flags),
        [PROP_COARSE_ANGLE_FACTOR] = g_param_spec_int("coarse-angle-factor", "Coarse angle factor",
                                                      "The top level scores every so many angles",
                                                      1, RETICLE_PM2D_MAX_COARSE_FACTOR,
                                                      defaults.range.coarse_angle_factor, flags),
        [PROP_MAX_MATCHES] =
            g_param_spec_uint("max-matches", "Maximum matches",
                              "Keep only the best so many (0 = all)", 0, G_MAXUINT, 0, flags),
        [PROP_TIMEOUT] = g_param_spec_uint64(
            "timeout", "Timeout",
            "Nanoseconds after which a frame's search gives what it has (0 = never)", 0,
            G_MAXUINT64, 0, flags),
        [PROP_BATCH_TOP] =
            g_param_spec_boolean("batch-top", "Batch the top level",
                                 "Threads share out the variants, instead of each variant's map",
                                 defaults.options.batch_top, flags),
        [PROP_POST_MESSAGES] = g_param_spec_boolean("post-messages", "Post messages",
                                                    "Post each frame's matches on the bus",
                                                    defaults.post_messages, flags),
    };
    for (guint i = 0; i < G_N_ELEMENTS(numbers); i++)
        specs[PROP_FIRST_NUMBER + i] = g_param_spec_double(
            numbers[i].name, numbers[i].nick, numbers[i].blurb, numbers[i].min, numbers[i].max,
            *number_of(&defaults, PROP_FIRST_NUMBER + i), flags);
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);
    pm2d_match_settings_clear(&defaults);
}

unsigned pm2d_match_settings_set(Pm2dMatchSettings *settings, guint id, const GValue *value)
{
    switch (id) {
    case PROP_MODEL:
        g_free(settings->model);
        settings->model = g_value_dup_string(value);
        return PM2D_STALE_MODELS | PM2D_STALE_MATCHER;
    case PROP_MODELS:
        g_value_copy(value, &settings->models);
        return PM2D_STALE_MODELS | PM2D_STALE_MATCHER;
    case PROP_POLARITY:
        settings->range.polarity = (ReticlePm2dPolarity)g_value_get_enum(value);
        return PM2D_STALE_MATCHER;
    case PROP_COARSE_ANGLE_FACTOR:
        settings->range.coarse_angle_factor = g_value_get_int(value);
        return PM2D_STALE_MATCHER;
    case PROP_MAX_MATCHES:
        settings->options.max_matches = g_value_get_uint(value);
        return 0;
    case PROP_TIMEOUT:
        settings->options.timeout = g_value_get_uint64(value);
        return 0;
    case PROP_BATCH_TOP:
        settings->options.batch_top = g_value_get_boolean(value);
        return 0;
    case PROP_POST_MESSAGES:
        settings->post_messages = g_value_get_boolean(value);
        return 0;
    default:
        *number_of(settings, id) = g_value_get_double(value);
        return numbers[id - PROP_FIRST_NUMBER].stale;
    }
}

void pm2d_match_settings_get(const Pm2dMatchSettings *settings, guint id, GValue *value)
{
    switch (id) {
    case PROP_MODEL:
        g_value_set_string(value, settings->model);
        break;
    case PROP_MODELS:
        g_value_copy(&settings->models, value);
        break;
    case PROP_POLARITY:
        g_value_set_enum(value, (int)settings->range.polarity);
        break;
    case PROP_COARSE_ANGLE_FACTOR:
        g_value_set_int(value, settings->range.coarse_angle_factor);
        break;
    case PROP_MAX_MATCHES:
        g_value_set_uint(value, (guint)settings->options.max_matches);
        break;
    case PROP_TIMEOUT:
        g_value_set_uint64(value, settings->options.timeout);
        break;
    case PROP_BATCH_TOP:
        g_value_set_boolean(value, settings->options.batch_top);
        break;
    case PROP_POST_MESSAGES:
        g_value_set_boolean(value, settings->post_messages);
        break;
    default:
        g_value_set_double(value, *number_of(settings, id));
    }
}

GStrv pm2d_match_settings_paths(const Pm2dMatchSettings *settings)
{
    GPtrArray *paths = g_ptr_array_new();
    if (settings->model)
        g_ptr_array_add(paths, g_strdup(settings->model));
    for (guint i = 0; i < gst_value_array_get_size(&settings->models); i++) {
        const char *path = g_value_get_string(gst_value_array_get_value(&settings->models, i));
        g_ptr_array_add(paths, g_strdup(path ? path : ""));
    }
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}
