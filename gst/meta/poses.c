#include "meta/poses.h"

#include <math.h>

#include "pm2d/results.h"

double gst_reticle_rounded_angle(double angle)
{
    return reticle_pm2d_round_angle(angle);
}

double gst_reticle_rounded_score(double score)
{
    return reticle_pm2d_round_score(score);
}

static void set_pose(GstStructure *entry, const ReticlePm2dMatch *exact)
{
    ReticlePm2dMatch match = *exact;
    reticle_pm2d_round_match(&match);
    gst_structure_set(entry, "x", G_TYPE_DOUBLE, match.x, "y", G_TYPE_DOUBLE, match.y, "angle",
                      G_TYPE_DOUBLE, match.angle, "scale", G_TYPE_DOUBLE, match.scale, "score",
                      G_TYPE_DOUBLE, match.score, NULL);
}

static void append_number(GValue *array, double value)
{
    GValue number = G_VALUE_INIT;
    g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE), value);
    gst_value_array_append_and_take_value(array, &number);
}

static void set_transform(GstStructure *entry, const double *transform)
{
    GValue numbers = G_VALUE_INIT;
    gst_value_array_init(&numbers, 9);
    for (int i = 0; i < 9; i++)
        append_number(&numbers, transform[i]);
    gst_structure_take_value(entry, "transform", &numbers);
}

bool gst_reticle_match_get_details(const GstStructure *entry, ReticlePm2dDetails *details)
{
    *details = (ReticlePm2dDetails){0};
    const GValue *transform = gst_structure_get_value(entry, "transform");
    if (!transform || !GST_VALUE_HOLDS_ARRAY(transform) || gst_value_array_get_size(transform) != 9)
        return false;
    for (guint i = 0; i < 9; i++)
        details->transform[i] = g_value_get_double(gst_value_array_get_value(transform, i));
    gst_structure_get_double(entry, "growth", &details->growth);
    gst_structure_get_double(entry, "margin", &details->margin);
    return true;
}

static void set_measures(GstStructure *entry, const ReticlePm2dMatch *exact)
{
    ReticlePm2dMatch match = *exact;
    reticle_pm2d_round_match(&match);
    gst_structure_set(entry, "visible", G_TYPE_DOUBLE, match.visible, "residual", G_TYPE_DOUBLE,
                      match.residual, "clutter", G_TYPE_DOUBLE, match.clutter, NULL);
    GValue corners = G_VALUE_INIT;
    gst_value_array_init(&corners, 4);
    for (int i = 0; i < 4; i++) {
        GValue corner = G_VALUE_INIT;
        gst_value_array_init(&corner, 2);
        for (int axis = 0; axis < 2; axis++)
            append_number(&corner, match.corners[i][axis]);
        gst_value_array_append_and_take_value(&corners, &corner);
    }
    gst_structure_take_value(entry, "corners", &corners);
}

static void set_details(GstStructure *entry, const ReticlePm2dDetails *exact)
{
    ReticlePm2dDetails details = *exact;
    reticle_pm2d_round_details(&details);
    set_transform(entry, details.transform);
    gst_structure_set(entry, "growth", G_TYPE_DOUBLE, details.growth, "margin", G_TYPE_DOUBLE,
                      details.margin, NULL);
}

void gst_reticle_match_set_details(GstStructure *entry, const ReticlePm2dMatch *match,
                                   const ReticlePm2dDetails *details)
{
    set_measures(entry, match);
    set_details(entry, details);
}

static GstStructure *append_entry(GValue *matches, GstStructure *entry)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), entry);
    gst_value_array_append_and_take_value(matches, &value);
    return entry;
}

GstStructure *gst_reticle_matches_append(GValue *matches, const char *model,
                                         const ReticlePm2dMatch *match)
{
    GstStructure *entry = gst_structure_new("match", "model", G_TYPE_STRING, model, NULL);
    set_pose(entry, match);
    return append_entry(matches, entry);
}

const char *gst_reticle_matches_get(const GValue *matches, guint index, ReticlePm2dMatch *match)
{
    const GstStructure *entry = gst_value_get_structure(gst_value_array_get_value(matches, index));
    *match = (ReticlePm2dMatch){0};
    gst_structure_get(entry, "x", G_TYPE_DOUBLE, &match->x, "y", G_TYPE_DOUBLE, &match->y, "angle",
                      G_TYPE_DOUBLE, &match->angle, "scale", G_TYPE_DOUBLE, &match->scale, "score",
                      G_TYPE_DOUBLE, &match->score, NULL);
    const GValue *corners = gst_structure_get_value(entry, "corners");
    if (corners)
        gst_structure_get(entry, "visible", G_TYPE_DOUBLE, &match->visible, "residual",
                          G_TYPE_DOUBLE, &match->residual, "clutter", G_TYPE_DOUBLE,
                          &match->clutter, NULL);
    for (guint i = 0; corners && i < 8; i++)
        match->corners[i / 2][i % 2] = g_value_get_double(
            gst_value_array_get_value(gst_value_array_get_value(corners, i / 2), i % 2));
    return gst_structure_get_string(entry, "model");
}

/* The score of an entry, or -1 past the end of the array. */
static double score_at(const GValue *matches, guint index)
{
    ReticlePm2dMatch match = {.score = -1};
    if (matches && index < gst_value_array_get_size(matches))
        gst_reticle_matches_get(matches, index, &match);
    return match.score;
}

void gst_reticle_matches_merge(GValue *merged, const GValue *first, const GValue *second)
{
    g_value_init(merged, GST_TYPE_ARRAY);
    guint in_first = 0, in_second = 0;
    while (score_at(first, in_first) >= 0 || score_at(second, in_second) >= 0) {
        if (score_at(second, in_second) > score_at(first, in_first))
            gst_value_array_append_value(merged, gst_value_array_get_value(second, in_second++));
        else
            gst_value_array_append_value(merged, gst_value_array_get_value(first, in_first++));
    }
}

static void transform_point(const GstReticleAffine *map, double *x, double *y)
{
    const double old_x = *x, old_y = *y;
    *x = map->xx * old_x + map->xy * old_y + map->x0;
    *y = map->yx * old_x + map->yy * old_y + map->y0;
}

/* Moves the two points of the frame that each item of an inspection's list has in `field`. */
static void transform_findings(const GstStructure *entry, const char *list, const char *field,
                               const GstReticleAffine *map)
{
    const GValue *inspection = gst_structure_get_value(entry, "inspection");
    if (!inspection || !GST_VALUE_HOLDS_STRUCTURE(inspection))
        return;
    const GValue *items = gst_structure_get_value(gst_value_get_structure(inspection), list);
    for (guint i = 0; items && i < gst_value_array_get_size(items); i++) {
        GstStructure *item = g_value_get_boxed(gst_value_array_get_value(items, i));
        const GValue *before = gst_structure_get_value(item, field);
        GValue after = G_VALUE_INIT;
        gst_value_array_init(&after, 4);
        for (guint k = 0; before && k + 1 < gst_value_array_get_size(before); k += 2) {
            double x = g_value_get_double(gst_value_array_get_value(before, k)),
                   y = g_value_get_double(gst_value_array_get_value(before, k + 1));
            transform_point(map, &x, &y);
            append_number(&after, x);
            append_number(&after, y);
        }
        gst_structure_take_value(item, field, &after);
    }
}

/* The position, the corners and the transform are exact. If the map stretches one axis more than
 * the other, the angle is that of the model's x axis, and the scale is the one that keeps the area.
 */
static void transform_entry(GstStructure *entry, ReticlePm2dMatch match,
                            const GstReticleAffine *map)
{
    /* Angles are counter-clockwise on a screen whose y axis points down. */
    const double axis_x = cos(match.angle * (G_PI / 180)),
                 axis_y = -sin(match.angle * (G_PI / 180));
    const double determinant = map->xx * map->yy - map->xy * map->yx;
    transform_point(map, &match.x, &match.y);
    match.angle =
        atan2(-(map->yx * axis_x + map->yy * axis_y), map->xx * axis_x + map->xy * axis_y) *
        (180 / G_PI);
    match.scale *= sqrt(fabs(determinant));
    match.residual *= sqrt(fabs(determinant));
    for (int corner = 0; corner < 4; corner++)
        transform_point(map, &match.corners[corner][0], &match.corners[corner][1]);
    set_pose(entry, &match);
    if (gst_structure_has_field(entry, "corners"))
        set_measures(entry, &match);
    ReticlePm2dDetails details;
    if (gst_reticle_match_get_details(entry, &details)) {
        double *rows = details.transform;
        for (int k = 0; k < 3; k++) {
            const double x = rows[k], y = rows[3 + k], w = rows[6 + k];
            rows[k] = map->xx * x + map->xy * y + map->x0 * w;
            rows[3 + k] = map->yx * x + map->yy * y + map->y0 * w;
        }
        details.growth *= sqrt(fabs(determinant));
        set_details(entry, &details);
    }
    transform_findings(entry, "circles", "box", map);
    transform_findings(entry, "gauges", "ends", map);
    transform_findings(entry, "flaws", "box", map);

    /* No angle describes a mirror image, so the entry says that it is one. */
    if (determinant < 0 && gst_structure_has_field(entry, "mirrored"))
        gst_structure_remove_field(entry, "mirrored");
    else if (determinant < 0)
        gst_structure_set(entry, "mirrored", G_TYPE_BOOLEAN, TRUE, NULL);
}

void gst_reticle_matches_transform(GstStructure *result, const char *field,
                                   const GstReticleAffine *map)
{
    const GValue *before = gst_structure_get_value(result, field);
    if (!before || gst_reticle_affine_is_identity(map))
        return;
    GValue after = G_VALUE_INIT;
    g_value_init(&after, GST_TYPE_ARRAY);
    for (guint i = 0; i < gst_value_array_get_size(before); i++) {
        ReticlePm2dMatch match;
        gst_reticle_matches_get(before, i, &match);
        GstStructure *entry =
            gst_structure_copy(gst_value_get_structure(gst_value_array_get_value(before, i)));
        transform_entry(entry, match, map);
        append_entry(&after, entry);
    }
    gst_structure_take_value(result, field, &after);
}
