#include "checks.h"

#include <math.h>

#define EXAMPLE "<[web,kind=width,from=<0,5>,to=<0,-5>,min=9.9,max=10.1]>"

typedef struct {
    char *name;
    char *model; /* NULL for every model */
    ReticleGaugeKind kind;
    double points[4];
    double min, max;
    bool is_relative;
} Gauge;

struct Pm2dChecks {
    double tolerances[PM2D_N_TOLERANCES];
    GArray *gauges; /* Gauge */
};

static void gauge_clear(gpointer gauge)
{
    g_free(((Gauge *)gauge)->name);
    g_free(((Gauge *)gauge)->model);
}

static void checks_clear(gpointer checks)
{
    g_array_unref(((Pm2dChecks *)checks)->gauges);
}

void pm2d_checks_unref(Pm2dChecks *checks)
{
    g_atomic_rc_box_release_full(checks, checks_clear);
}

/* A launch line gives each field the type that its text suggests, so fields are read as text.
 * Returns NULL for NULL. */
static char *text_of(const GValue *value)
{
    if (!value)
        return NULL;
    char *text =
        G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
    return text ? text : g_strdup("");
}

/* Leaves `*number` as it is if `value` is NULL. */
static bool read_number(const GValue *value, const char *field, double *number, ReticleError *error)
{
    g_autofree char *text = text_of(value);
    if (!text)
        return true;
    char *end;
    *number = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(*number))
        return RETICLE_FAIL(error, INVALID, "%s has \"%s\", which is no finite number", field,
                            text);
    return true;
}

static bool read_point(const GstStructure *fields, const char *field, double *point,
                       ReticleError *error)
{
    const GValue *value = gst_structure_get_value(fields, field);
    if (!value || !GST_VALUE_HOLDS_ARRAY(value) || gst_value_array_get_size(value) != 2)
        return RETICLE_FAIL(error, INVALID, "it needs a point of the model, as %s=<x,y>", field);
    return read_number(gst_value_array_get_value(value, 0), field, &point[0], error) &&
           read_number(gst_value_array_get_value(value, 1), field, &point[1], error);
}

/* Without `kind`, the structure's name is the kind. */
static bool read_kind(const GstStructure *fields, ReticleGaugeKind *kind, ReticleError *error)
{
    static const char *const names[] = {"distance", "width", "diameter", "angle"};
    g_autofree char *text = text_of(gst_structure_get_value(fields, "kind"));
    for (*kind = 0; *kind < G_N_ELEMENTS(names); (*kind)++)
        if (g_ascii_strcasecmp(text ? text : gst_structure_get_name(fields), names[*kind]) == 0)
            return true;
    return RETICLE_FAIL(error, INVALID, "kind must be distance, width, diameter or angle");
}

static bool check_field_names(const GstStructure *fields, bool is_diameter, ReticleError *error)
{
    const char *const known[] = {"name",
                                 "kind",
                                 "model",
                                 "min",
                                 "max",
                                 "nominal",
                                 "tolerance",
                                 is_diameter ? "at" : "from",
                                 is_diameter ? NULL : "to",
                                 NULL};
    for (guint i = 0; i < (guint)gst_structure_n_fields(fields); i++) {
        const char *field = gst_structure_nth_field_name(fields, i);
        if (g_strv_contains(known, field))
            continue;
        g_autofree char *list = g_strjoinv(", ", (char **)known);
        return RETICLE_FAIL(error, INVALID, "it cannot have \"%s\"; its fields are %s", field,
                            list);
    }
    return true;
}

static bool read_limits(const GstStructure *fields, Gauge *gauge, ReticleError *error)
{
    double nominal = NAN, tolerance = NAN;
    gauge->min = -INFINITY;
    gauge->max = INFINITY;
    if (!read_number(gst_structure_get_value(fields, "min"), "min", &gauge->min, error) ||
        !read_number(gst_structure_get_value(fields, "max"), "max", &gauge->max, error) ||
        !read_number(gst_structure_get_value(fields, "nominal"), "nominal", &nominal, error) ||
        !read_number(gst_structure_get_value(fields, "tolerance"), "tolerance", &tolerance, error))
        return false;
    if (gauge->min > gauge->max)
        return RETICLE_FAIL(error, INVALID, "min is above max");
    if (isnan(tolerance) && isnan(nominal))
        return true;
    if (!(tolerance >= 0) || isfinite(gauge->min) || isfinite(gauge->max))
        return RETICLE_FAIL(error, INVALID,
                            "give either min and max, or a tolerance of 0 or more with an optional "
                            "nominal");
    gauge->is_relative = isnan(nominal);
    gauge->min = (gauge->is_relative ? 0 : nominal) - tolerance;
    gauge->max = (gauge->is_relative ? 0 : nominal) + tolerance;
    return true;
}

static bool read_gauge(const GstStructure *fields, Gauge *gauge, ReticleError *error)
{
    g_autofree char *name = text_of(gst_structure_get_value(fields, "name"));
    gauge->name = g_utf8_make_valid(name ? name : gst_structure_get_name(fields), -1);
    gauge->model = text_of(gst_structure_get_value(fields, "model"));
    if (!read_kind(fields, &gauge->kind, error))
        return false;
    const bool is_diameter = gauge->kind == RETICLE_GAUGE_DIAMETER;
    return check_field_names(fields, is_diameter, error) &&
           read_point(fields, is_diameter ? "at" : "from", gauge->points, error) &&
           (is_diameter || read_point(fields, "to", gauge->points + 2, error)) &&
           read_limits(fields, gauge, error);
}

static bool is_repeated(const Gauge *gauges, guint index)
{
    const Gauge *last = &gauges[index];
    for (guint i = 0; i < index; i++)
        if (g_str_equal(gauges[i].name, last->name) &&
            (!gauges[i].model || !last->model || g_str_equal(gauges[i].model, last->model)))
            return true;
    return false;
}

static bool read_gauges(const GValue *entries, GArray *gauges, ReticleError *error)
{
    g_array_set_size(gauges, entries ? gst_value_array_get_size(entries) : 0);
    for (guint i = 0; i < gauges->len; i++) {
        const GValue *entry = gst_value_array_get_value(entries, i);
        Gauge *gauge = &g_array_index(gauges, Gauge, i);
        if (!GST_VALUE_HOLDS_STRUCTURE(entry) || !gst_value_get_structure(entry))
            return RETICLE_FAIL(error, INVALID, "entry %u of gauges is no gauge; write " EXAMPLE,
                                i + 1);
        if (!read_gauge(gst_value_get_structure(entry), gauge, error))
            return RETICLE_FAIL_IN(error, "gauge \"%s\"", gauge->name);
        if (is_repeated((const Gauge *)gauges->data, i))
            return RETICLE_FAIL(error, INVALID, "two gauges have the name \"%s\"", gauge->name);
    }
    return true;
}

Pm2dChecks *pm2d_checks_new(const double tolerances[PM2D_N_TOLERANCES], const GValue *gauges,
                            ReticleError *error)
{
    g_autoptr(Pm2dChecks) checks = g_atomic_rc_box_new0(Pm2dChecks);
    memcpy(checks->tolerances, tolerances, sizeof checks->tolerances);
    checks->gauges = g_array_new(FALSE, TRUE, sizeof(Gauge));
    g_array_set_clear_func(checks->gauges, gauge_clear);
    return read_gauges(gauges, checks->gauges, error) ? g_steal_pointer(&checks) : NULL;
}

bool pm2d_checks_apply(const Pm2dChecks *checks, ReticleInspector *inspector, const char *model,
                       bool is_only_model, ReticleError *error)
{
    for (ReticleInspectSetting setting = 0; setting < PM2D_N_TOLERANCES; setting++)
        if (!reticle_inspector_set(inspector, setting, checks->tolerances[setting], error))
            return false;
    reticle_inspector_clear_gauges(inspector);
    for (guint i = 0; i < checks->gauges->len; i++) {
        const Gauge *gauge = &g_array_index(checks->gauges, Gauge, i);
        const bool holds = !gauge->model || g_str_equal(gauge->model, model);
        if (!holds && is_only_model)
            return RETICLE_FAIL(error, INVALID,
                                "gauge \"%s\" is for the model \"%s\", which is not searched for",
                                gauge->name, gauge->model);
        if (holds &&
            !reticle_inspector_add_gauge(inspector, gauge->name, gauge->kind, gauge->points,
                                         gauge->min, gauge->max, gauge->is_relative, error))
            return false;
    }
    return true;
}
