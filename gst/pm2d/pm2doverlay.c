/**
 * SECTION:element-pm2doverlay
 *
 * Draws each match's outline, its axes (x red, y blue), its name and its score. Edges that were not
 * found are pink. With `orientations`, it also shows the spread orientations that the search's top
 * level reads. The output is always in colour, and 16-bit grey is stretched over the range of
 * values in the frame.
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
#include "meta/matchmeta.h"
#include "meta/pyramidmeta.h"
#include "meta/resultmeta.h"
#include "view/view.h"

typedef struct {
    GstReticleTransformSettings parent;
    Pm2dDrawing drawing;
    bool orientations;
} Settings;

G_DECLARE_FINAL_TYPE(GstPm2dOverlay, gst_pm2d_overlay, GST, PM2D_OVERLAY, GstReticleTransform)

struct _GstPm2dOverlay {
    GstReticleTransform parent;
    GstVideoConverter *converter; /* for colour input */
    ReticleScratch grey;          /* the 8-bit copy of 16-bit input, or the luma of RGB */
    ReticleScratch planes;        /* pyramid planes that the buffer did not bring */
};

GST_RETICLE_ELEMENT_DEFINE(pm2doverlay, GstPm2dOverlay, gst_pm2d_overlay,
                           GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_overlay_parent_class)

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
    reticle_scratch_clear(&self->grey);
    reticle_scratch_clear(&self->planes);
    return PARENT_CLASS->stop(base);
}

static bool copy_grey(GstPm2dOverlay *self, ReticleImage grey, const ReticleImage *picture,
                      ReticleError *error)
{
    if (grey.format == RETICLE_FORMAT_U16) {
        const ReticleImage wide = grey;
        grey = reticle_image_packed(
            reticle_scratch_reserve(&self->grey, (size_t)wide.width, (size_t)wide.height, error),
            wide.width, wide.height, RETICLE_FORMAT_U8);
        if (!grey.data)
            return false;
        reticle_convert_to_8bit(&wide, &grey, self->parent.n_threads);
    }
    reticle_convert_grey_to_colour(&grey, picture);
    return true;
}

/* Chooses the coarsest spread plane that a matcher read, or else that the pyramid has. */
static void choose_plane(GstBuffer *buffer, const GstReticlePyramidMeta *pyramid,
                         ReticlePm2dKind *kind, int *level)
{
    const GstReticleOutlineMeta *matcher = gst_reticle_outlines_get(buffer);
    ReticlePm2dPlanes planes = {0};
    if (matcher)
        planes = matcher->planes;
    else if (pyramid)
        planes = pyramid->info.stored;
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
    *luma = reticle_image_packed(reticle_scratch_reserve(&self->grey, (size_t)picture->width,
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
    const Settings *settings = base->settings;
    if (self->converter)
        gst_video_converter_frame(self->converter, &in->video, &out->video);
    else if (!copy_grey(self, in->image, &out->image, error))
        return false;
    if (settings->orientations && !draw_orientations(self, in, &out->image, error))
        return false;
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": drawing %u matches", base->frame,
                   gst_reticle_match_count(in->buffer));
    return pm2d_draw_matches(&settings->drawing, in->buffer, &out->image, error);
}

static void gst_pm2d_overlay_class_init(GstPm2dOverlayClass *klass)
{
    static const char *const kept_fields[] = {
        "width",          "height",      "framerate", "pixel-aspect-ratio",
        "interlace-mode", "field-order", NULL};
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    const GstReticleProperty properties[] = {
        {g_param_spec_boolean("outlines", "Outlines", "Draw the model's contour", TRUE, flags),
         GST_RETICLE_MEMBER(Settings, drawing.outlines)},
        {g_param_spec_boolean("axes", "Axes", "Draw the model's axes from its origin", TRUE, flags),
         GST_RETICLE_MEMBER(Settings, drawing.axes)},
        {g_param_spec_boolean("labels", "Labels", "Write the model's name and the score", TRUE,
                              flags),
         GST_RETICLE_MEMBER(Settings, drawing.labels)},
        {g_param_spec_boolean("orientations", "Orientations",
                              "Tint the frame with the top level's spread orientations", FALSE,
                              flags),
         GST_RETICLE_MEMBER(Settings, orientations)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(Settings), .properties = properties});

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
}
