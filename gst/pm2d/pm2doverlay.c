/**
 * SECTION:element-pm2doverlay
 *
 * Draws each match's outline, with the edges that were not found in pink, and its axes (x red, y
 * blue), name and score. With `orientations`, it also shows what the search's top level sees. The
 * output is in colour whatever the input, and 16-bit grey is shown over the range that it really
 * uses.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc is-live=true ! pm2dspread ! pm2dmatch model=part.png ! \
 *     pm2doverlay ! videoconvert ! autovideosink
 * ]|
 */
#include "base/transform.h"
#include "core/convert.h"
#include "drawing.h"
#include "elements.h"
#include "meta/outlinemeta.h"
#include "meta/pyramidmeta.h"
#include "view/view.h"

G_DECLARE_FINAL_TYPE(GstPm2dOverlay, gst_pm2d_overlay, GST, PM2D_OVERLAY, GstReticleTransform)

struct _GstPm2dOverlay {
    GstReticleTransform parent;
    Pm2dDrawing drawing;          /* under the object lock */
    GstVideoConverter *converter; /* for colour input */
    ReticleScratch narrowed;      /* for 16-bit input, and the luma of RGB */
    ReticleScratch planes;        /* that no pyramid brought */
};

G_DEFINE_TYPE(GstPm2dOverlay, gst_pm2d_overlay, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(pm2doverlay, "pm2doverlay", GST_RANK_NONE, gst_pm2d_overlay_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_overlay_parent_class)

enum {
    PROP_OUTLINES = 1,
    PROP_AXES,
    PROP_LABELS,
    PROP_ORIENTATIONS,
};

static gboolean *switch_of(GObject *object, guint id)
{
    Pm2dDrawing *drawing = &GST_PM2D_OVERLAY(object)->drawing;
    return id == PROP_OUTLINES ? &drawing->outlines
           : id == PROP_AXES   ? &drawing->axes
           : id == PROP_LABELS ? &drawing->labels
                               : &drawing->orientations;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    *switch_of(object, id) = g_value_get_boolean(value);
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    g_value_set_boolean(value, *switch_of(object, id));
    GST_OBJECT_UNLOCK(object);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    g_clear_pointer(&self->converter, gst_video_converter_free);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    if (GST_VIDEO_INFO_IS_GRAY(&self->parent.in.video))
        return TRUE;
    self->converter =
        gst_video_converter_new(&self->parent.in.video, &self->parent.out.video, NULL);
    return self->converter != NULL;
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    g_clear_pointer(&self->converter, gst_video_converter_free);
    reticle_scratch_clear(&self->narrowed);
    reticle_scratch_clear(&self->planes);
    return PARENT_CLASS->stop(base);
}

static bool copy_grey(GstPm2dOverlay *self, ReticleImage grey, const ReticleImage *picture,
                      ReticleError *error)
{
    if (grey.format == RETICLE_FORMAT_U16) {
        const ReticleImage wide = grey;
        grey = reticle_image_packed(reticle_scratch_reserve(&self->narrowed, (size_t)wide.width,
                                                            (size_t)wide.height, error),
                                    wide.width, wide.height, RETICLE_FORMAT_U8);
        if (!grey.data)
            return false;
        reticle_convert_to_8bit(&wide, &grey, self->parent.n_threads);
    }
    reticle_convert_grey_to_colour(&grey, picture);
    return true;
}

/* The coarsest spread bitmap that a matcher read, or that the pyramid has. */
static void choose_plane(GstBuffer *buffer, const GstReticlePyramidMeta *pyramid,
                         ReticlePm2dKind *kind, int *level)
{
    gpointer state = NULL;
    const GstReticleOutlineMeta *matcher = gst_reticle_outlines_next(buffer, &state);
    const ReticlePm2dPlanes planes = matcher   ? matcher->planes
                                     : pyramid ? pyramid->info.stored
                                               : (ReticlePm2dPlanes){0};
    *kind = planes.levels[RETICLE_PM2D_UNSIGNED] > planes.levels[RETICLE_PM2D_SIGNED]
                ? RETICLE_PM2D_UNSIGNED
                : RETICLE_PM2D_SIGNED;
    *level = RETICLE_PM2D_USUAL_TOP;
    for (int other = 0; other < RETICLE_PM2D_LEVELS; other++)
        if (planes.levels[*kind] >> other & 1)
            *level = other;
}

static bool luma_of(GstPm2dOverlay *self, const GstReticleFrame *in, const ReticleImage *picture,
                    ReticleImage *luma, ReticleError *error)
{
    *luma = in->image;
    if (!GST_VIDEO_INFO_IS_RGB(&self->parent.in.video))
        return true;
    *luma = reticle_image_packed(reticle_scratch_reserve(&self->narrowed, (size_t)picture->width,
                                                         (size_t)picture->height, error),
                                 picture->width, picture->height, RETICLE_FORMAT_U8);
    if (luma->data)
        reticle_convert_colour_to_grey(picture, luma);
    return luma->data != NULL;
}

static bool draw_orientations(GstPm2dOverlay *self, const GstReticleFrame *in,
                              const ReticleImage *picture, ReticleError *error)
{
    const GstReticlePyramidMeta *meta =
        gst_reticle_pyramid_get(in->buffer, picture->width, picture->height);
    ReticlePm2dKind kind;
    int level;
    choose_plane(in->buffer, meta, &kind, &level);
    ReticlePm2dPlanes wanted = {0};
    wanted.levels[kind] = (uint16_t)(1U << level);

    ReticleImage luma;
    if (!luma_of(self, in, picture, &luma, error))
        return false;
    g_auto(GstReticlePyramidView) view = {0};
    if (!gst_reticle_pyramid_map(&view, in->buffer, &luma) &&
        !reticle_pm2d_pyramid_init(&view.pyramid, &luma, RETICLE_PM2D_SPREAD_DEFAULTS, error))
        return false;
    void *block = reticle_scratch_reserve(
        &self->planes, reticle_pm2d_pyramid_size(&view.pyramid, wanted), 1, error);
    if (!block)
        return false;
    reticle_pm2d_pyramid_build(&view.pyramid, &luma, wanted, block, self->parent.n_threads);
    reticle_view_orientations(&view.pyramid.planes[kind][level], level, picture);
    return true;
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    GST_OBJECT_LOCK(self);
    const Pm2dDrawing drawing = self->drawing;
    GST_OBJECT_UNLOCK(self);
    if (self->converter)
        gst_video_converter_frame(self->converter, &in->video, &out->video);
    else if (!copy_grey(self, in->image, &out->image, error))
        return false;
    return (!drawing.orientations || draw_orientations(self, in, &out->image, error)) &&
           pm2d_draw_matches(&drawing, in->buffer, &out->image, error);
}

static void gst_pm2d_overlay_class_init(GstPm2dOverlayClass *klass)
{
    static const char *const kept_fields[] = {
        "width",          "height",      "framerate", "pixel-aspect-ratio",
        "interlace-mode", "field-order", NULL};
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(object_class, PROP_OUTLINES,
                                    g_param_spec_boolean("outlines", "Outlines",
                                                         "Draw the model's contour", TRUE,
                                                         GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(object_class, PROP_AXES,
                                    g_param_spec_boolean("axes", "Axes",
                                                         "Draw the model's axes from its origin",
                                                         TRUE, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(object_class, PROP_LABELS,
                                    g_param_spec_boolean("labels", "Labels",
                                                         "Write the model's name and the score",
                                                         TRUE, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_ORIENTATIONS,
        g_param_spec_boolean("orientations", "Orientations",
                             "Tint the frame with the top level's spread orientations", FALSE,
                             GST_RETICLE_PARAM_PLAYING));

    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Match overlay",
                                          "Filter/Editor/Video", "Draws the matches of pm2dmatch",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(
        klass, GST_PAD_SINK,
        GST_RETICLE_VIDEO_CAPS(GST_RETICLE_LUMA_FORMATS ", BGRx, RGBx, BGRA, RGBA"),
        GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 "video/x-raw, format = (string) BGRx, " GST_RETICLE_SIZE);

    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_pm2d_overlay_init(GstPm2dOverlay *self)
{
    self->drawing = (Pm2dDrawing){TRUE, TRUE, TRUE, FALSE};
}
