#include "explainresult.h"

#include <math.h>

#include "base/errors.h"
#include "meta/poses.h"
#include "meta/resultmeta.h"

static const GstReticleResultType contour_meta = {"GstReticleContourMeta", .is_binary = true};

void pm2d_contour_register_meta(void)
{
    gst_reticle_result_type_register(&contour_meta);
}

const Pm2dContour *pm2d_contour_get(GstBuffer *buffer)
{
    const GstStructure *fields = gst_reticle_result_get(buffer, &contour_meta);
    const GValue *contour = fields ? gst_structure_get_value(fields, "contour") : NULL;
    return contour ? g_bytes_get_data(g_value_get_boxed(contour), NULL) : NULL;
}

static void attach_contour(const Pm2dExplained *explained, GstBuffer *buffer)
{
    const ReticlePm2dModel *model = explained->trained->model;
    const ReticlePm2dModelInfo info = reticle_pm2d_model_info(model);
    const ReticlePm2dEvidence *evidence = &explained->match.evidence;
    const double *h = reticle_pm2d_explanation_transform(explained->explanation);
    size_t n;
    const ReticlePm2dStroke *strokes = reticle_pm2d_model_outline(model, evidence->level, &n);

    const size_t size = sizeof(Pm2dContour) + n * sizeof(Pm2dSegment);
    Pm2dContour *contour = g_malloc0(size);
    memcpy(contour->corners, explained->match.corners, sizeof contour->corners);
    contour->n_segments = n;
    for (size_t i = 0; i < n; i++) {
        Pm2dSegment *segment = &contour->segments[i];
        segment->found = reticle_pm2d_stroke_found(evidence, i, n);
        for (int end = 0; end < 2; end++) {
            const double side = end ? 1 : -1;
            const double x = info.origin_x + strokes[i].x + side * strokes[i].dx,
                         y = info.origin_y + strokes[i].y + side * strokes[i].dy;
            const double w = h[6] * x + h[7] * y + h[8];
            segment->x[end] = (h[0] * x + h[1] * y + h[2]) / w;
            segment->y[end] = (h[3] * x + h[4] * y + h[5]) / w;
            pm2d_finder_to_frame(explained->finder, &segment->x[end], &segment->y[end]);
        }
    }
    g_autoptr(GBytes) bytes = g_bytes_new_take(contour, size);
    g_autoptr(GstStructure) fields =
        gst_structure_new("contour", "contour", G_TYPE_BYTES, bytes, NULL);
    gst_reticle_result_attach(buffer, &contour_meta, fields);
}

/* Sets `region`, which `values` gives in the searched pixels. */
static void set_region(GstStructure *advice, const Pm2dFinder *finder, double *values)
{
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double at[2] = {values[0] - 0.5 + (corner % 2 ? values[2] : 0),
                        values[1] - 0.5 + (corner / 2 ? values[3] : 0)};
        pm2d_finder_to_frame(finder, &at[0], &at[1]);
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = fmin(low[axis], at[axis]);
            high[axis] = fmax(high[axis], at[axis]);
        }
    }
    for (int axis = 0; axis < 2; axis++) {
        values[axis] = floor(low[axis] + 0.5);
        values[2 + axis] = ceil(high[axis] + 0.5) - values[axis];
    }
    GValue array = G_VALUE_INIT;
    gst_value_array_init(&array, 4);
    for (int i = 0; i < 4; i++) {
        GValue number = G_VALUE_INIT;
        g_value_set_int(g_value_init(&number, G_TYPE_INT), (int)values[i]);
        gst_value_array_append_and_take_value(&array, &number);
    }
    gst_structure_take_value(advice, "region", &array);
}

/* Returns the advice, in which each field has the name and the type of a property. */
static GstStructure *advice_of(GstElement *element, const Pm2dExplained *explained)
{
    GstStructure *advice = gst_structure_new_empty("advice");
    double values[4];
    const char *name;
    for (size_t i = 0; (name = reticle_pm2d_explanation_advice(explained->explanation, i, values));
         i++) {
        if (g_str_equal(name, "region")) {
            set_region(advice, explained->finder, values);
            continue;
        }
        /* min-contrast is a property of pm2dspread. */
        const GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
        GValue number = G_VALUE_INIT, value = G_VALUE_INIT;
        g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE), values[0]);
        g_value_init(&value, spec ? spec->value_type : G_TYPE_DOUBLE);
        if (G_VALUE_HOLDS_ENUM(&value))
            g_value_set_enum(&value, (int)values[0]);
        else
            g_value_transform(&number, &value);
        gst_structure_take_value(advice, name, &value);
    }
    return advice;
}

static void set_match(GstStructure *fields, const Pm2dSettings *settings,
                      const Pm2dExplained *explained)
{
    g_auto(GValue) matches = G_VALUE_INIT;
    gst_value_array_init(&matches, 1);
    const char *name = pm2d_model_set_entry(settings->model_set, explained->match.model)->name;
    GstStructure *entry = gst_reticle_matches_append(&matches, name, &explained->match);
    gst_reticle_match_set_details(entry, &explained->match, &explained->details);
    gst_structure_set(fields, "match", GST_TYPE_STRUCTURE, entry, NULL);
}

bool pm2d_report_explanation(GstElement *element, const Pm2dSearchedFrame *searched,
                             GstBuffer *buffer, GstStructure *result, ReticleError *error)
{
    const Pm2dSettings *settings = searched->settings;
    if (!settings->has_explain_point)
        return true;
    const double x = settings->explain_point[0], y = settings->explain_point[1];
    Pm2dExplained explained;
    if (!reticle_pm2d_explain_check(x, y, searched->width, searched->height, error) ||
        !pm2d_finder_explain(searched->finder, buffer, &settings->options, x, y, &explained, error))
        return false;

    const ReticlePm2dExplanation *explanation = explained.explanation;
    g_autoptr(GstStructure) advice = advice_of(element, &explained);
    g_autoptr(GstStructure) fields = gst_structure_new(
        "explanation", "x", G_TYPE_DOUBLE, x, "y", G_TYPE_DOUBLE, y, "lost-at", G_TYPE_STRING,
        reticle_pm2d_loss_name(reticle_pm2d_explanation_lost_at(explanation)), "reason",
        G_TYPE_STRING, reticle_pm2d_explanation_reason(explanation), "advice", GST_TYPE_STRUCTURE,
        advice, "other-matches", G_TYPE_UINT64,
        (guint64)reticle_pm2d_explanation_other_matches(explanation), NULL);
    if (reticle_pm2d_explanation_is_doubtful(explanation)) {
        gst_structure_set(fields, "doubtful", G_TYPE_BOOLEAN, TRUE, NULL);
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                          "the best pose at (%.0f, %.0f) is so weak that it may be no part at all; "
                          "look at the drawing before you follow the advice",
                          x, y);
        gst_reticle_post_warning(element, &warning);
    }
    if (explained.trained) {
        set_match(fields, settings, &explained);
        attach_contour(&explained, buffer);
    } else {
        gst_structure_set(fields, "match", GST_TYPE_STRUCTURE, NULL, NULL);
    }
    gst_structure_set(result, "explanation", GST_TYPE_STRUCTURE, fields, NULL);
    reticle_pm2d_explanation_free(explained.explanation);
    return true;
}
