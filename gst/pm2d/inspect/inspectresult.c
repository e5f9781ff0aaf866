#include "inspectresult.h"

#include <math.h>

/* Lengths keep this many digits, which is well below their accuracy in any world unit. */
#define SIGNIFICANT_DIGITS 7
#define STEPS_PER_PIXEL 100

static const char *const list_names[] = {"circles", "gauges", "flaws"};

static double rounded(double value)
{
    /* A drawing's own zeros come back from its pixels as rounding errors. */
    if (fabs(value) < 1e-9 || isnan(value))
        return isnan(value) ? value : 0;
    const double steps = pow(10, SIGNIFICANT_DIGITS - 1 - floor(log10(fabs(value))));
    return round(value * steps) / steps;
}

static void set_length(GstStructure *fields, const char *name, double value)
{
    gst_structure_set(fields, name, G_TYPE_DOUBLE, rounded(value), NULL);
}

static void set_pixels(GstStructure *fields, const char *name, const double *pixels, double aspect)
{
    GValue numbers = G_VALUE_INIT;
    gst_value_array_init(&numbers, 4);
    for (int i = 0; i < 4; i++) {
        const double own = i % 2 == 0 ? (pixels[i] + 0.5) / aspect - 0.5 : pixels[i];
        GValue number = G_VALUE_INIT;
        g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE),
                           round(own * STEPS_PER_PIXEL) / STEPS_PER_PIXEL + 0.0);
        gst_value_array_append_and_take_value(&numbers, &number);
    }
    gst_structure_take_value(fields, name, &numbers);
}

static GstStructure *describe(const ReticleFinding *finding, ReticleFindings list, double aspect)
{
    static const char *const names[] = {"circle", "gauge", "flaw"};
    static const char *const value_names[] = {"diameter", "value", "size"};
    GstStructure *fields = gst_structure_new_empty(names[list]);
    if (list != RETICLE_FINDINGS_CIRCLES)
        gst_structure_set(fields, list == RETICLE_FINDINGS_GAUGES ? "name" : "kind", G_TYPE_STRING,
                          reticle_finding_name(finding), NULL);
    if (list != RETICLE_FINDINGS_GAUGES) {
        double x, y;
        reticle_finding_position(finding, &x, &y);
        set_length(fields, "x", x);
        set_length(fields, "y", y);
    }
    if (list != RETICLE_FINDINGS_FLAWS)
        set_length(fields, "nominal", reticle_finding_nominal(finding));
    set_length(fields, value_names[list], reticle_finding_value(finding));
    if (list != RETICLE_FINDINGS_FLAWS)
        gst_structure_set(fields, "pass", G_TYPE_BOOLEAN, reticle_finding_passed(finding),
                          "inspected", G_TYPE_BOOLEAN, reticle_finding_inspected(finding), NULL);
    set_pixels(fields, list == RETICLE_FINDINGS_GAUGES ? "ends" : "box",
               reticle_finding_pixels(finding), aspect);
    return fields;
}

static GstStructure *start_fields(bool passed, double inspected, double deviation)
{
    /* The fraction is rounded down, so that only a whole part has 1. */
    return gst_structure_new("inspection", "pass", G_TYPE_BOOLEAN, passed, "inspected",
                             G_TYPE_DOUBLE, floor(inspected * 1e4) / 1e4, "deviation",
                             G_TYPE_DOUBLE, rounded(deviation), NULL);
}

GstStructure *pm2d_inspection_fields(const ReticleInspector *inspector, double pixel_aspect)
{
    GstStructure *fields =
        start_fields(reticle_inspector_passed(inspector), reticle_inspector_inspected(inspector),
                     reticle_inspector_deviation(inspector));
    for (ReticleFindings list = 0; list < G_N_ELEMENTS(list_names); list++) {
        GValue items = G_VALUE_INIT;
        g_value_init(&items, GST_TYPE_ARRAY);
        const ReticleFinding *finding;
        for (size_t i = 0; (finding = reticle_inspector_finding(inspector, list, i)); i++) {
            GValue item = G_VALUE_INIT;
            g_value_take_boxed(g_value_init(&item, GST_TYPE_STRUCTURE),
                               describe(finding, list, pixel_aspect));
            gst_value_array_append_and_take_value(&items, &item);
        }
        gst_structure_take_value(fields, list_names[list], &items);
    }
    return fields;
}

GstStructure *pm2d_no_inspection_fields(void)
{
    GstStructure *fields = start_fields(false, 0, NAN);
    for (size_t list = 0; list < G_N_ELEMENTS(list_names); list++) {
        GValue items = G_VALUE_INIT;
        gst_structure_take_value(fields, list_names[list], g_value_init(&items, GST_TYPE_ARRAY));
    }
    return fields;
}
