/**
 * SECTION:element-pm2doverlay
 *
 * Draws each match's outline, its axes (x red, y blue), its name and its score. Edges that were not
 * found are pink. With `orientations`, it also shows the spread orientations that the search's top
 * level reads. The output keeps the frame's colours. Frames of more than 8 bits are stretched over
 * their range of values.
 *
 * In the window of a video sink after it, dragging a rectangle teaches a model to the matcher
 * upstream, and a click on a missed part shows why it is missed. If the matcher has a model
 * already, the Enter key must confirm the rectangle.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc is-live=true ! pm2dspread ! pm2dmatch model=part.png ! \
 *     pm2doverlay ! videoconvert ! autovideosink
 * ]|
 */
#include "../cameraframe.h"
#include "../elements.h"
#include "../heldframe.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/transform.h"
#include "camera/samples.h"
#include "core/convert.h"
#include "drawing.h"
#include "meta/matchmeta.h"
#include "meta/pyramidmeta.h"
#include "meta/resultmeta.h"
#include "mouse.h"
#include "view/view.h"

typedef struct {
    GstReticleTransformSettings parent;
    Pm2dDrawing drawing;
    bool orientations;
    Pm2dMouseSettings mouse;
} Settings;

G_DECLARE_FINAL_TYPE(GstPm2dOverlay, gst_pm2d_overlay, GST, PM2D_OVERLAY, GstReticleTransform)

struct _GstPm2dOverlay {
    GstReticleTransform parent;
    GstVideoConverter *video_converter; /* for the colour formats of 8 bits that GStreamer knows */
    ReticleConverter *converter;
    Pm2dMouse *mouse;
    ReticleScratch converted; /* what `converter` makes of the frame */
    ReticleScratch narrowed;  /* the 8-bit copy of 16-bit planes */
    ReticleScratch planes;    /* pyramid planes that the buffer did not bring */
};

GST_RETICLE_ELEMENT_DEFINE(pm2doverlay, GstPm2dOverlay, gst_pm2d_overlay,
                           GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_overlay_parent_class)

static void free_converters(GstPm2dOverlay *self)
{
    g_clear_pointer(&self->video_converter, gst_video_converter_free);
    g_clear_pointer(&self->converter, reticle_converter_free);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    free_converters(self);
    pm2d_mouse_reset(self->mouse);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    ReticleError error;
    self->converter = pm2d_converter_new(&self->parent.in, false, &error);
    if (!self->converter) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    const GstVideoInfo *video = &self->parent.in.video;
    if (GST_VIDEO_INFO_IS_GRAY(video) || GST_VIDEO_INFO_COMP_DEPTH(video, 0) > 8)
        return TRUE;
    self->video_converter = gst_video_converter_new(video, &self->parent.out.video, NULL);
    return self->video_converter != NULL;
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    free_converters(self);
    pm2d_mouse_reset(self->mouse);
    reticle_scratch_clear(&self->converted);
    reticle_scratch_clear(&self->narrowed);
    reticle_scratch_clear(&self->planes);
    return PARENT_CLASS->stop(base);
}

static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(base);
    pm2d_mouse_event(GST_PM2D_OVERLAY(base)->mouse, &settings->mouse, event);
    return PARENT_CLASS->src_event(base, event);
}

/* Replaces a U16 image by its 8-bit copy. */
static bool narrow(GstPm2dOverlay *self, ReticleImage *image, ReticleError *error)
{
    if (image->format == RETICLE_FORMAT_U8)
        return true;
    const ReticleImage wide = *image;
    *image = reticle_image_packed(
        reticle_scratch_reserve(&self->narrowed, (size_t)wide.width, (size_t)wide.height, error),
        wide.width, wide.height, RETICLE_FORMAT_U8);
    if (image->data)
        reticle_convert_to_8bit(&wide, image, self->parent.n_threads);
    return image->data != NULL;
}

/* Copies a Bayer frame or one of deep colour. The three planes are narrowed as one image, so that
 * the hues stay. */
static bool copy_colours(GstPm2dOverlay *self, const GstReticleFrame *in,
                         const ReticleImage *picture, ReticleError *error)
{
    ReticleImage planes[3];
    if (!pm2d_frame_to_colours(self->converter, in, &self->converted, planes,
                               self->parent.n_threads, error))
        return false;
    ReticleImage all = planes[0];
    all.height *= 3;
    if (!narrow(self, &all, error))
        return false;
    for (int c = 0; c < 3; c++)
        planes[2 - c] =
            reticle_image_crop(&all, 0, c * picture->height, picture->width, picture->height);
    reticle_samples_interleave(planes, picture);
    return true;
}

static bool copy_frame(GstPm2dOverlay *self, const GstReticleFrame *in, GstReticleFrame *out,
                       ReticleError *error)
{
    if (self->video_converter) {
        gst_video_converter_frame(self->video_converter, &in->video, &out->video);
        return true;
    }
    if (reticle_converter_has_colour(self->converter))
        return copy_colours(self, in, &out->image, error);
    ReticleImage grey = in->image;
    if (!narrow(self, &grey, error))
        return false;
    reticle_convert_grey_to_colour(&grey, &out->image);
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

static bool grey_of(GstPm2dOverlay *self, const GstReticleFrame *in, ReticleMix mix,
                    ReticleImage *grey, ReticleError *error)
{
    *grey = in->image;
    if (reticle_converter_is_identity(self->converter, mix))
        return true;
    *grey = reticle_converter_grey_shape(self->converter);
    grey->data = reticle_scratch_reserve(&self->converted, (size_t)grey->height,
                                         (size_t)grey->stride, error);
    return grey->data &&
           pm2d_frame_to_grey(self->converter, in, mix, grey, self->parent.n_threads, error);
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

    ReticleImage grey;
    const ReticleMix mix = meta ? meta->mix : reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    if (!grey_of(self, in, mix, &grey, error))
        return false;
    g_auto(GstReticlePyramidView) view = {0};
    if (!gst_reticle_pyramid_map(&view, in->buffer, &grey) &&
        !reticle_pm2d_pyramid_init(&view.pyramid, &grey, RETICLE_PM2D_SPREAD_DEFAULTS, error))
        return false;
    void *block = reticle_scratch_reserve(
        &self->planes, reticle_pm2d_pyramid_size(&view.pyramid, wanted), 1, error);
    if (!block)
        return false;
    reticle_pm2d_pyramid_build(&view.pyramid, &grey, wanted, block, self->parent.n_threads);
    reticle_view_orientations(&view.pyramid.planes[kind][level], level, picture);
    return true;
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstPm2dOverlay *self = GST_PM2D_OVERLAY(base);
    const Settings *settings = base->settings;
    if (!copy_frame(self, in, out, error))
        return false;
    if (settings->orientations && !draw_orientations(self, in, &out->image, error))
        return false;
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": drawing %u matches", base->frame,
                   gst_reticle_match_count(in->buffer));
    GstBuffer *results =
        pm2d_mouse_update(self->mouse, &settings->mouse, in->buffer, &out->image, error);
    if (!results || !pm2d_draw_matches(&settings->drawing, results, &out->image, error))
        return false;
    pm2d_mouse_draw(self->mouse, &out->image);
    return true;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Pm2dMouseSettings *mouse = &((const Settings *)data)->mouse;
    if (!mouse->model_name || !g_utf8_validate(mouse->model_name, -1, NULL))
        return RETICLE_FAIL(error, INVALID, "model-name must be UTF-8, and cannot be empty");
    if (mouse->save_path && gst_reticle_settings_changed(data, "save-model") &&
        !gst_reticle_check_writable(mouse->save_path, 0, error))
        return RETICLE_FAIL_IN(error, "save-model: %s", mouse->save_path);
    return true;
}

static void finalize(GObject *object)
{
    pm2d_mouse_free(GST_PM2D_OVERLAY(object)->mouse);
    G_OBJECT_CLASS(gst_pm2d_overlay_parent_class)->finalize(object);
}

static void gst_pm2d_overlay_class_init(GstPm2dOverlayClass *klass)
{
    static const char *const kept_fields[] = {
        "width",          "height",      "framerate", "pixel-aspect-ratio",
        "interlace-mode", "field-order", NULL};
    static const GEnumValue teach_modes[] = {
        {PM2D_TEACH_OFF, "Never", "off"},
        {PM2D_TEACH_CONFIRM, "After the Enter key, unless the matcher has no model", "confirm"},
        {PM2D_TEACH_AT_ONCE, "As soon as the button is released", "at-once"},
        {0},
    };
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
        {g_param_spec_enum("teach", "Teach", "When a dragged rectangle becomes a model",
                           gst_reticle_enum("GstPm2dTeachMode", teach_modes), PM2D_TEACH_CONFIRM,
                           flags),
         GST_RETICLE_MEMBER(Settings, mouse.teach)},
        {g_param_spec_string("model-name", "Model name",
                             "The name of the model that a drag teaches", "taught", flags),
         GST_RETICLE_MEMBER(Settings, mouse.model_name)},
        {g_param_spec_string("save-model", "Save model",
                             "Write each model that a drag teaches to this model file", NULL,
                             flags),
         GST_RETICLE_MEMBER(Settings, mouse.save_path)},
        {g_param_spec_boolean("explain-clicks", "Explain clicks",
                              "Show why the part at a click is missed", TRUE, flags),
         GST_RETICLE_MEMBER(Settings, mouse.explain)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});
    G_OBJECT_CLASS(klass)->finalize = finalize;
    pm2d_held_frame_register_meta();

    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Match overlay",
                                          "Filter/Editor/Video", "Draws the matches of pm2dmatch",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 "video/x-raw, format = (string) BGRx, " GST_RETICLE_SIZE);

    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_BASE_TRANSFORM_CLASS(klass)->src_event = src_event;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_pm2d_overlay_init(GstPm2dOverlay *self)
{
    self->mouse = pm2d_mouse_new(GST_ELEMENT(self));
}
