/**
 * SECTION:element-scalarview
 *
 * Renders scalar frames or projections as colour pictures. The displayed range is taken from each
 * frame's values, unless `min` and `max` are set. Pixels with no valid reading are slate blue, and
 * a beam-stop shadow from shadowfind is outlined in cyan. The spots that spotfind has listed get
 * green circles. `beam` and `rings` add the beam centre and resolution rings.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! scalarview ! pngenc ! \
 *     filesink location=mean.png
 * ]|
 */
#include <math.h>

#include "annotations.h"
#include "base/errors.h"
#include "base/transform.h"
#include "elements.h"
#include "framegeometry.h"
#include "meta/frameresults.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "view/view.h"

#define OWN_CAPS GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS

typedef struct {
    GstReticleTransformSettings parent;
    ReticleViewSettings view;
    ReticleViewPlane plane;
    guint channel;
    bool spots, beam;
    const char *rings;
    FrameGeometrySettings geometry;

    /* Derived from `rings`. */
    bool chooses_rings;
    double resolutions[ANNOTATIONS_MAX_RINGS];
    guint n_resolutions;
} Settings;

G_DECLARE_FINAL_TYPE(GstScalarView, gst_scalar_view, GST, SCALAR_VIEW, GstReticleTransform)

struct _GstScalarView {
    GstReticleTransform parent;

    /* For the streaming thread: whether the warning has been posted in this run. */
    bool lacks_geometry, lacks_list;
};

GST_RETICLE_ELEMENT_DEFINE(scalarview, GstScalarView, gst_scalar_view, GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category

static bool check_channel(const Settings *settings, const GstReticleLayout *in, ReticleError *error)
{
    if (settings->channel >= (guint)in->channels)
        return RETICLE_FAIL(error, INVALID, "channel %u is past the frame's last, %d",
                            settings->channel, in->channels - 1);
    return true;
}

static bool parse_rings(Settings *settings, ReticleError *error)
{
    settings->n_resolutions = 0;
    settings->chooses_rings = !g_strcmp0(settings->rings, "auto");
    if (!settings->rings || settings->chooses_rings)
        return true;
    g_auto(GStrv) words = g_strsplit(settings->rings, ",", 0);
    for (char **word = words; *word; word++) {
        char *end;
        const double resolution = g_ascii_strtod(g_strstrip(*word), &end);
        if (*end || !(resolution > 0) || !isfinite(resolution) ||
            settings->n_resolutions == ANNOTATIONS_MAX_RINGS)
            return RETICLE_FAIL(error, INVALID,
                                "rings=%s: it takes auto, or up to %d resolutions in angstrom with "
                                "commas between them",
                                settings->rings, ANNOTATIONS_MAX_RINGS);
        settings->resolutions[settings->n_resolutions++] = resolution;
    }
    return true;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    const Settings *before = previous;
    if (settings->view.min >= settings->view.max)
        return RETICLE_FAIL(error, INVALID, "min %g is not below max %g", settings->view.min,
                            settings->view.max);
    if (!parse_rings(settings, error) ||
        !frame_geometry_check(settings, &settings->geometry, before ? &before->geometry : NULL,
                              error))
        return false;
    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    if (in.media == GST_RETICLE_MEDIA_NONE)
        return true;
    if (settings->geometry.poni) {
        g_autoptr(ReticleGeometry) geometry =
            frame_geometry_new(&settings->geometry, NULL, &in, error);
        if (!geometry)
            return false;
    }
    return check_channel(settings, &in, error);
}

static void clear_settings(void *settings)
{
    frame_geometry_clear(&((Settings *)settings)->geometry);
}

static void warn_once(GstScalarView *self, bool *has_warned, const char *what, ReticleError *cause)
{
    if (*has_warned)
        return;
    *has_warned = true;
    reticle_error_prefix(cause, "%s cannot be drawn", what);
    gst_reticle_post_warning(self, cause);
}

static const GValue *spots_to_draw(GstScalarView *self, GstBuffer *buffer)
{
    const Settings *settings = self->parent.settings;
    const GstStructure *spots = settings->spots ? gst_reticle_spots_get(buffer) : NULL;
    const GValue *list = spots ? gst_structure_get_value(spots, "list") : NULL;
    if (!list && settings->spots && gst_reticle_settings_is_set(settings, "spots")) {
        ReticleError cause;
        reticle_error_set(&cause, RETICLE_ERROR_NOT_FOUND,
                          "put spotfind list-spots=true before scalarview");
        warn_once(self, &self->lacks_list, "the spots", &cause);
    }
    return list;
}

/* A view is still of use without its rings, so a series that has no geometry gives only a warning.
 * A PONI file for other frames is an error. */
static bool annotate(GstScalarView *self, GstBuffer *buffer, bool blue_first,
                     const ReticleImage *picture, ReticleError *error)
{
    const Settings *settings = self->parent.settings;
    Annotations annotations = {.spots = spots_to_draw(self, buffer), .blue_first = blue_first};
    if (!settings->beam && !settings->rings)
        return annotations_draw(&annotations, picture, error);

    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    g_autoptr(ReticleGeometry) geometry =
        frame_geometry_new(&settings->geometry, metadata, &self->parent.in, error);
    if (!geometry && settings->geometry.poni)
        return false;
    annotations.geometry = geometry;
    annotations.has_beam = geometry && settings->beam;
    if (!geometry) {
        warn_once(self, &self->lacks_geometry, "the beam and the rings", error);
    } else if (settings->rings &&
               !reticle_geometry_check_unit(geometry, RETICLE_RADIAL_Q_NM, error)) {
        warn_once(self, &self->lacks_geometry, "the rings", error);
    } else if (settings->chooses_rings) {
        annotations_choose_rings(&annotations, picture->width, picture->height);
    } else {
        memcpy(annotations.rings, settings->resolutions, sizeof annotations.rings);
        annotations.n_rings = settings->n_resolutions;
    }
    return annotations_draw(&annotations, picture, error);
}

static void draw_projection(GstReticleTransform *base, const GstReticleFrame *in,
                            const ReticleViewSettings *view, const ReticleImage *picture)
{
    const Settings *settings = base->settings;
    reticle_view_projection(&in->projection, settings->plane, view, picture, base->n_threads);
    GstBuffer *mask = gst_reticle_shadow_get(in->buffer, gst_reticle_layout_pixels(&base->in));
    GST_LOG_OBJECT(base, "frame %" G_GUINT64_FORMAT ": a projection %s a shadow, range %g to %g",
                   base->frame, mask ? "with" : "without", view->min, view->max);
    g_auto(GstReticleBytes) shadow = {0};
    if (gst_reticle_bytes_map(&shadow, mask, GST_MAP_READ))
        reticle_view_outline(shadow.map.data, view->blue_first, picture);
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    const Settings *settings = base->settings;
    /* The channel may have been set before these caps came. */
    if (!check_channel(settings, &base->in, error))
        return false;
    ReticleViewSettings view = settings->view;
    view.blue_first = GST_VIDEO_INFO_COMP_POFFSET(&base->out.video, GST_VIDEO_COMP_B) == 0;
    if (base->in.media == GST_RETICLE_MEDIA_PROJECTION) {
        draw_projection(base, in, &view, &out->image);
    } else {
        GST_LOG_OBJECT(base, "frame %" G_GUINT64_FORMAT ": channel %u, range %g to %g", base->frame,
                       settings->channel, view.min, view.max);
        const ReticleImage channel = gst_reticle_frame_channel(in, (int)settings->channel);
        reticle_view_frame(&channel, base->in.sentinel, &view, &out->image, base->n_threads);
    }
    return annotate(GST_SCALAR_VIEW(base), in->buffer, view.blue_first, &out->image, error);
}

static gboolean start(GstBaseTransform *base)
{
    GstScalarView *self = GST_SCALAR_VIEW(base);
    self->lacks_geometry = self->lacks_list = false;
    return GST_BASE_TRANSFORM_CLASS(gst_scalar_view_parent_class)->start(base);
}

static void install_properties(GstScalarViewClass *klass)
{
    static const GEnumValue planes[] = {
        {RETICLE_VIEW_MEAN, "The sum divided by the count", "mean"},
        {RETICLE_VIEW_SUM, "The sum", "sum"},
        {RETICLE_VIEW_MAX, "The maximum", "max"},
        {RETICLE_VIEW_COUNT, "The number of valid readings", "count"},
        {0},
    };
    static const GEnumValue scales[] = {
        {RETICLE_VIEW_LINEAR, "Linear", "linear"},
        {RETICLE_VIEW_LOG, "Logarithmic, over three decades", "log"},
        {0},
    };
    static const GEnumValue colormaps[] = {
        {RETICLE_COLORMAP_GRAY, "Black to white", "gray"},
        {RETICLE_COLORMAP_VIRIDIS, "Purple, green, yellow", "viridis"},
        {RETICLE_COLORMAP_INFERNO, "Black, red, yellow", "inferno"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    enum {
        RANGE_GROUP = 1
    };
    const GstReticleProperty properties[] = {
        {g_param_spec_enum("plane", "Plane", "Which plane of a projection to show",
                           gst_reticle_enum("GstScalarViewPlane", planes), RETICLE_VIEW_MEAN,
                           flags),
         GST_RETICLE_MEMBER(Settings, plane)},
        {g_param_spec_uint("channel", "Channel", "Which channel of a frame to show, from 0", 0,
                           G_MAXINT, 0, flags),
         GST_RETICLE_MEMBER(Settings, channel)},
        {g_param_spec_double("min", "Minimum", "The value at the dark end (-inf = automatic)",
                             -INFINITY, G_MAXDOUBLE, -INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, view.min), .group = RANGE_GROUP},
        {g_param_spec_double("max", "Maximum", "The value at the bright end (inf = automatic)",
                             -G_MAXDOUBLE, INFINITY, INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, view.max), .group = RANGE_GROUP},
        {g_param_spec_enum("scale", "Scale", "How values map to colours",
                           gst_reticle_enum("GstScalarViewScale", scales), RETICLE_VIEW_LINEAR,
                           flags),
         GST_RETICLE_MEMBER(Settings, view.scale)},
        {g_param_spec_enum(
             "colormap", "Colour map", "The colours, from the dark end to the bright end",
             gst_reticle_enum("GstScalarViewColormap", colormaps), RETICLE_COLORMAP_GRAY, flags),
         GST_RETICLE_MEMBER(Settings, view.colormap)},
        {g_param_spec_boolean("spots", "Spots", "Circle the spots that spotfind has listed", TRUE,
                              flags),
         GST_RETICLE_MEMBER(Settings, spots)},
        {g_param_spec_boolean("beam", "Beam", "Mark the beam centre with a cross", FALSE, flags),
         GST_RETICLE_MEMBER(Settings, beam)},
        {g_param_spec_string("rings", "Rings",
                             "The resolution rings to draw, in angstrom, such as 3.9,2.25; or auto",
                             NULL, flags),
         GST_RETICLE_MEMBER(Settings, rings)},
        FRAME_GEOMETRY_PROPERTIES(Settings),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings});
}

static void gst_scalar_view_class_init(GstScalarViewClass *klass)
{
    static const char *const kept_fields[] = {"width", "height", "framerate", NULL};
    install_properties(klass);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Scalar viewer", "Filter/Converter/Video",
        "Shows scalar frames and projections as pictures", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, OWN_CAPS "; " GST_RETICLE_GREY_CAPS,
                                    OWN_CAPS "; " GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_VIDEO_CAPS("BGRx, RGBx, BGRA, RGBA"));
    GST_BASE_TRANSFORM_CLASS(klass)->start = start;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_scalar_view_init(GstScalarView *self)
{
}
