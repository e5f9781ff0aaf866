#include "meta/videotransform.h"

#include <gst/video/gstvideofilter.h>
#include <gst/video/video.h>
#include <math.h>

#include "meta/toplevel.h"

/* GStreamer 1.28's GstVideoMetaTransformMatrix. It is declared here so that a build on an older
 * GStreamer also works when it runs on a newer one. */
#define MATRIX_TRANSFORM "gst-video-matrix"
typedef struct {
    const GstVideoInfo *in_info;
    GstVideoRectangle in_rectangle;
    const GstVideoInfo *out_info;
    GstVideoRectangle out_rectangle;
    gfloat matrix[3][3]; /* from the top left of one rectangle to that of the other */
} MatrixTransform;

#if GST_CHECK_VERSION(1, 28, 0)
G_STATIC_ASSERT(sizeof(MatrixTransform) == sizeof(GstVideoMetaTransformMatrix));
G_STATIC_ASSERT(offsetof(MatrixTransform, matrix) == offsetof(GstVideoMetaTransformMatrix, matrix));
#endif

/* Leads from a buffer to the pipeline that it travels in. */
typedef struct {
    GstMeta meta;
    GWeakRef element;
} ElementMeta;

static gboolean element_meta_init(GstMeta *meta, gpointer element, GstBuffer *buffer)
{
    g_weak_ref_init(&((ElementMeta *)meta)->element, element);
    return TRUE;
}

static void element_meta_free(GstMeta *meta, GstBuffer *buffer)
{
    g_weak_ref_clear(&((ElementMeta *)meta)->element);
}

static gboolean element_meta_transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                                       gpointer data)
{
    g_autoptr(GstElement) element = g_weak_ref_get(&((ElementMeta *)meta)->element);
    if (element)
        gst_reticle_video_transform_prepare(to, element);
    return TRUE;
}

static const GstMetaInfo *element_meta_info(void)
{
    static const GstMetaInfo *info;
    static const char *no_tags[] = {NULL};
    if (g_once_init_enter(&info))
        g_once_init_leave(
            &info,
            gst_meta_register(gst_meta_api_type_register("GstReticleElementMetaAPI", no_tags),
                              "GstReticleElementMeta", sizeof(ElementMeta), element_meta_init,
                              element_meta_free, element_meta_transform));
    return info;
}

void gst_reticle_video_transform_prepare(GstBuffer *buffer, GstElement *element)
{
    ElementMeta *meta = (ElementMeta *)gst_buffer_get_meta(buffer, element_meta_info()->api);
    if (meta)
        g_weak_ref_set(&meta->element, element);
    else
        gst_buffer_add_meta(buffer, element_meta_info(), element);
}

static gint compare_video_info(gconstpointer value, gconstpointer in_info)
{
    gpointer element = g_value_get_object(value);
    return !GST_IS_VIDEO_FILTER(element) || &GST_VIDEO_FILTER(element)->in_info != in_info;
}

/* The element that is scaling `buffer`, or NULL. A GstVideoFilter passes pointers to its own
 * GstVideoInfo members, which identifies it among the pipeline's elements. */
static GstElement *find_scaler(GstBuffer *buffer, const GstVideoInfo *in_info)
{
    ElementMeta *meta = (ElementMeta *)gst_buffer_get_meta(buffer, element_meta_info()->api);
    g_autoptr(GstElement) element = meta ? g_weak_ref_get(&meta->element) : NULL;
    if (!element)
        return NULL;
    g_autoptr(GstObject) top = gst_reticle_get_toplevel(element);
    if (!GST_IS_BIN(top))
        return NULL;
    g_autoptr(GstIterator) elements = gst_bin_iterate_recurse(GST_BIN(top));
    g_auto(GValue) found = G_VALUE_INIT;
    if (!gst_iterator_find_custom(elements, compare_video_info, &found, (gpointer)in_info))
        return NULL;
    return g_value_dup_object(&found);
}

static bool adds_borders(GstElement *scaler)
{
    gboolean enabled = FALSE;
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(scaler), "add-borders"))
        g_object_get(scaler, "add-borders", &enabled, NULL);
    return enabled;
}

/* videoscale starts the picture between its borders on a whole chroma sample. */
static GstVideoRectangle aligned_to_chroma(GstVideoRectangle box, const GstVideoInfo *out)
{
    box.x = GST_ROUND_DOWN_N(box.x, 1 << out->finfo->w_sub[1]);
    box.y = GST_ROUND_DOWN_N(box.y, 1 << out->finfo->h_sub[1]);
    return box;
}

/* The largest centred rectangle of the output that has the input's display aspect ratio. */
static GstVideoRectangle letterbox(const GstVideoInfo *in, const GstVideoInfo *out)
{
    const guint64 across = (guint64)in->width * (guint64)in->par_n * (guint64)out->par_d,
                  down = (guint64)in->height * (guint64)in->par_d * (guint64)out->par_n;
    GstVideoRectangle box = {0, 0, out->width, out->height};
    const guint64 height = gst_util_uint64_scale((guint64)out->width, down, across);
    if (height <= (guint64)out->height)
        box.h = (int)height;
    else
        box.w = (int)gst_util_uint64_scale((guint64)out->height, across, down);
    box.x = (out->width - box.w) / 2;
    box.y = (out->height - box.h) / 2;
    return aligned_to_chroma(box, out);
}

GstVideoRectangle gst_reticle_scaled_picture(GstElement *scaler, const GstVideoInfo *in,
                                             const GstVideoInfo *out)
{
    return adds_borders(scaler) ? letterbox(in, out)
                                : (GstVideoRectangle){0, 0, out->width, out->height};
}

/* Sets the offsets of `map` so that it takes the centre of one rectangle to that of the other. */
static void align_centres(GstReticleAffine *map, GstVideoRectangle in, GstVideoRectangle out)
{
    const double x = in.x + (in.w - 1) / 2.0, y = in.y + (in.h - 1) / 2.0;
    map->x0 = out.x + (out.w - 1) / 2.0 - (map->xx * x + map->xy * y);
    map->y0 = out.y + (out.h - 1) / 2.0 - (map->yx * x + map->yy * y);
}

static bool parse_scaling(GstReticleAffine *map, const GstVideoMetaTransform *scaling,
                          GstBuffer *from)
{
    const GstVideoInfo *in = scaling->in_info, *out = scaling->out_info;
    GstVideoRectangle target = {0, 0, out->width, out->height};
    const GstVideoRectangle box = letterbox(in, out);
    /* The display aspect ratio changes, so the picture is either stretched or given borders. */
    if (box.w != target.w || box.h != target.h) {
        g_autoptr(GstElement) scaler = find_scaler(from, in);
        if (!scaler)
            return false;
        target = gst_reticle_scaled_picture(scaler, in, out);
    }
    *map =
        (GstReticleAffine){.xx = (double)target.w / in->width, .yy = (double)target.h / in->height};
    align_centres(map, (GstVideoRectangle){0, 0, in->width, in->height}, target);
    return target.w > 0 && target.h > 0;
}

/* Whether a matrix entry stretches `from` pixels to `to` pixels, in either direction. */
static bool stretches(double entry, int from, int to)
{
    return fabs(fabs(entry) * from - to) < 0.5;
}

/* The rectangle that the picture really fills. videoscale reports it without the alignment. */
static GstVideoRectangle output_rectangle(const MatrixTransform *transform, GstBuffer *from)
{
    const GstVideoRectangle reported = transform->out_rectangle;
    if (reported.x == 0 && reported.y == 0)
        return reported;
    g_autoptr(GstElement) scaler = find_scaler(from, transform->in_info);
    return scaler && adds_borders(scaler) ? aligned_to_chroma(reported, transform->out_info)
                                          : reported;
}

static bool parse_matrix(GstReticleAffine *map, const MatrixTransform *transform, GstBuffer *from)
{
    const gfloat(*m)[3] = transform->matrix;
    const GstVideoRectangle in = transform->in_rectangle, out = output_rectangle(transform, from);
    if (m[2][0] != 0 || m[2][1] != 0 || m[2][2] != 1 || in.w <= 0 || in.h <= 0)
        return false; /* a pose cannot follow a perspective */

    /* Scalers count from the corner of the first pixel, and videoflip from its centre. Both fill
     * the output rectangle with the input one, so the map is built from the rectangles. */
    if (m[0][1] == 0 && m[1][0] == 0 && stretches(m[0][0], in.w, out.w) &&
        stretches(m[1][1], in.h, out.h)) {
        *map = (GstReticleAffine){.xx = copysign((double)out.w / in.w, m[0][0]),
                                  .yy = copysign((double)out.h / in.h, m[1][1])};
        align_centres(map, in, out);
    } else if (m[0][0] == 0 && m[1][1] == 0 && stretches(m[0][1], in.h, out.w) &&
               stretches(m[1][0], in.w, out.h)) {
        *map = (GstReticleAffine){.xy = copysign((double)out.w / in.h, m[0][1]),
                                  .yx = copysign((double)out.h / in.w, m[1][0])};
        align_centres(map, in, out);
    } else {
        /* Any other matrix counts from the rectangles' corners, as GStreamer documents. */
        const double x = 0.5 - in.x, y = 0.5 - in.y;
        *map =
            (GstReticleAffine){m[0][0], m[0][1], m[0][0] * x + m[0][1] * y + m[0][2] + out.x - 0.5,
                               m[1][0], m[1][1], m[1][0] * x + m[1][1] * y + m[1][2] + out.y - 0.5};
    }
    return true;
}

bool gst_reticle_video_transform_parse(GstReticleAffine *map, GQuark type, gconstpointer data,
                                       GstBuffer *from)
{
    if (GST_META_TRANSFORM_IS_COPY(type)) {
        *map = (GstReticleAffine){.xx = 1, .yy = 1};
        return true;
    }
    if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
        return parse_scaling(map, data, from);
    if (type == g_quark_from_static_string(MATRIX_TRANSFORM))
        return parse_matrix(map, data, from);
    return false;
}
