/**
 * SECTION:element-spotfind
 *
 * Finds the Bragg spots of each detector frame, with the dispersion threshold of XDS and DIALS, and
 * passes the frame on as it came, compressed or not. The result is attached as GstReticleSpotsMeta,
 * and posted on the bus as a message named `spotfind`. It has the number of spots, whether that
 * makes the frame a hit, the resolution, whether there are ice rings, the total counts and the
 * overloads.
 *
 * With `hits-only`, the other frames are dropped. The hits keep their numbers, and the dropped
 * frames do not count as missing.
 *
 * |[
 * gst-launch-1.0 -q detectortestsrc num-buffers=20 hit-rate=0.3 ! spotfind hits-only=true ! \
 *     resultjson ! fdsink
 * ]|
 */
#include <math.h>

#include "base/errors.h"
#include "base/frameanalyzer.h"
#include "elements.h"
#include "framegeometry.h"
#include "meta/series.h"
#include "spots/gpu.h"

#define DECODED_CAPS GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS)
/* A million spots take about 400 MB as a result's structures. */
#define MAX_LIST_LENGTH 1000000

typedef struct {
    GstReticleFrameAnalyzerSettings parent;
    FrameGeometrySettings geometry;
    double sigma_background, sigma_strong, gain;
    double d_min, d_max; /* in angstrom; 0 for no limit */
    guint kernel_radius, min_spot_size, min_spots, max_spots;
    bool hits_only, list_spots;
} Settings;

G_DECLARE_FINAL_TYPE(GstSpotFind, gst_spot_find, GST, SPOT_FIND, GstReticleFrameAnalyzer)

struct _GstSpotFind {
    GstReticleFrameAnalyzer parent;

    /* For the streaming thread. */
    ReticleSpotFinder *finder;
    ReticleGpuSpots *gpu_spots;
    ReticleGeometry *geometry; /* NULL unless it gives a resolution */
    bool is_vetoed;            /* the current frame is to be dropped */
    bool has_warned_of_cut;    /* in this series */
    guint64 next_number;       /* in the series, for frames that have no number */
};

GST_RETICLE_ELEMENT_DEFINE(spotfind, GstSpotFind, gst_spot_find, GST_TYPE_RETICLE_FRAME_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_spot_find_parent_class)

static const GstReticleResultType result_type = {.meta_name = "GstReticleSpotsMeta"};

/* Settings */

static bool has_resolution_range(const Settings *settings)
{
    return settings->d_min > 0 || settings->d_max > 0;
}

/* Gives the geometry, or NULL if there is none that has a resolution. Spots can be found without
 * one, so that is an error only if the user has set a resolution range or a PONI file. The other
 * properties of the geometry may be set one at a time. */
static bool find_geometry(const Settings *settings, const GstStructure *metadata,
                          const GstReticleLayout *in, ReticleGeometry **geometry,
                          ReticleError *error)
{
    *geometry = frame_geometry_new(&settings->geometry, metadata, in, error);
    if (*geometry && reticle_geometry_check_unit(*geometry, RETICLE_RADIAL_Q_ANGSTROM, error))
        return true;
    g_clear_pointer(geometry, reticle_geometry_free);
    if (has_resolution_range(settings))
        return RETICLE_FAIL_IN(error, "d-min and d-max need a geometry");
    return !settings->geometry.poni;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    if (settings->d_max > 0 && settings->d_min >= settings->d_max)
        return RETICLE_FAIL(error, INVALID,
                            "the resolution range is empty: d-min=%g is not below d-max=%g",
                            settings->d_min, settings->d_max);
    if (!frame_geometry_check(settings, &settings->geometry,
                              previous ? &((const Settings *)previous)->geometry : NULL, error))
        return false;

    /* A change while frames flow must suit them, or it would end the run. */
    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    if (in.media == GST_RETICLE_MEDIA_NONE)
        return true;
    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(element));
    g_autoptr(ReticleGeometry) geometry = NULL;
    return find_geometry(settings, metadata, &in, &geometry, error) &&
           reticle_spots_check_resolution_range(geometry, in.width, in.height, settings->d_min,
                                                settings->d_max, error);
}

static void clear_settings(void *settings)
{
    frame_geometry_clear(&((Settings *)settings)->geometry);
}

static bool gives_part_of_a_geometry(const FrameGeometrySettings *given)
{
    return isfinite(given->beam_x) || isfinite(given->beam_y) || given->distance > 0 ||
           given->pixel_size > 0 || given->wavelength > 0;
}

static bool choose_geometry(GstSpotFind *self, const Settings *settings,
                            const GstStructure *metadata, ReticleError *error)
{
    g_clear_pointer(&self->geometry, reticle_geometry_free);
    if (!find_geometry(settings, metadata, &GST_RETICLE_TRANSFORM(self)->in, &self->geometry,
                       error))
        return false;
    if (!self->geometry) {
        reticle_error_prefix(error, "the spots have no resolution");
        GST_INFO_OBJECT(self, "%s", error->message);
        if (gives_part_of_a_geometry(&settings->geometry))
            gst_reticle_post_warning(self, error);
    }
    return reticle_spot_finder_set_geometry(self->finder, self->geometry, settings->d_min,
                                            settings->d_max, error);
}

/* An EIGER writes all ones for an overload, as it does for a gap or a bad pixel. Only its own pixel
 * mask, which is the kind that marks the gaps, tells them apart. */
static bool sentinel_is_overload(const GstStructure *metadata, const GstReticleLayout *in)
{
    const ReticleFormatInfo *format = reticle_format_info(in->format);
    if (!format->is_integer || !in->sentinel.enabled || in->sentinel.value != format->highest)
        return false;
    g_auto(GstReticleBytes) bytes = {0};
    const uint32_t *pixel_mask =
        gst_reticle_bytes_map(&bytes, gst_reticle_series_mask(metadata, in), GST_MAP_READ);
    return pixel_mask && reticle_mask_has_gaps(pixel_mask, gst_reticle_layout_pixels(in));
}

static bool configure_finder(GstSpotFind *self, const GstReticleDetectorFrame *input,
                             ReticleError *error)
{
    const Settings *settings = GST_RETICLE_TRANSFORM(self)->settings;
    const GstReticleLayout *in = &GST_RETICLE_TRANSFORM(self)->in;
    if (!self->finder)
        self->finder = reticle_spot_finder_new(error);
    if (!self->finder)
        return false;
    ReticleSpotFinder *finder = self->finder;
    reticle_spot_finder_set_min_spot_size(finder, settings->min_spot_size);
    reticle_spot_finder_set_min_spots(finder, settings->min_spots);
    reticle_spot_finder_set_max_spots(finder, settings->list_spots ? settings->max_spots : 0);
    reticle_spot_finder_set_valid_range(finder, input->range.min, input->range.max,
                                        input->range.sentinel,
                                        sentinel_is_overload(input->metadata, in));
    return reticle_spot_finder_set_threshold(finder, (int)settings->kernel_radius,
                                             settings->sigma_background, settings->sigma_strong,
                                             settings->gain, error) &&
           reticle_spot_finder_set_mask(finder, input->mask, in->width, in->height, error) &&
           choose_geometry(self, settings, input->metadata, error);
}

/* The result */

static double round_to_thousandths(double value)
{
    return round(value * 1000) / 1000;
}

/* Makes an empty value the owner of `fields`, which spares a copy of the list. */
static void take_structure(GValue *value, GstStructure *fields)
{
    g_value_init(value, GST_TYPE_STRUCTURE);
    g_value_take_boxed(value, fields);
}

static GstStructure *describe_spot(const GstSpotFind *self, size_t index)
{
    double x, y, intensity;
    size_t n_pixels;
    reticle_spot_finder_spot(self->finder, index, &x, &y, &n_pixels, &intensity);
    /* Only a floating-point frame can exceed 64 bits. */
    const gint64 counts = (gint64)fmin(round(intensity), 0x1p62);
    GstStructure *spot = gst_structure_new("spot", "x", G_TYPE_DOUBLE, x, "y", G_TYPE_DOUBLE, y,
                                           "size", G_TYPE_UINT64, (guint64)n_pixels, "intensity",
                                           G_TYPE_INT64, counts, NULL);
    if (self->geometry)
        gst_structure_set(spot, "resolution", G_TYPE_DOUBLE,
                          round_to_thousandths(reticle_geometry_resolution(self->geometry, x, y)),
                          NULL);
    return spot;
}

static void warn_of_cut(GstSpotFind *self, GstBuffer *buffer)
{
    if (self->has_warned_of_cut)
        return;
    self->has_warned_of_cut = true;
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_TOO_LARGE,
                      "the list was cut to the %zu most intense of %zu spots (max-spots); the "
                      "series' other cut lists say so only in `truncated`",
                      reticle_spot_finder_list_length(self->finder),
                      reticle_spot_finder_count(self->finder));
    gst_reticle_series_prefix_error(&warning, GST_BASE_TRANSFORM_SINK_PAD(self), buffer,
                                    GST_RETICLE_TRANSFORM(self)->frame);
    gst_reticle_post_warning(self, &warning);
}

static void add_list(GstSpotFind *self, GstBuffer *buffer, GstStructure *fields)
{
    const size_t length = reticle_spot_finder_list_length(self->finder);
    const bool is_truncated = length < reticle_spot_finder_count(self->finder);
    if (is_truncated)
        warn_of_cut(self, buffer);
    gst_structure_set(fields, "truncated", G_TYPE_BOOLEAN, is_truncated, NULL);
    GValue list = G_VALUE_INIT;
    gst_value_array_init(&list, (guint)length);
    for (size_t i = 0; i < length; i++) {
        GValue spot = G_VALUE_INIT;
        take_structure(&spot, describe_spot(self, i));
        gst_value_array_append_and_take_value(&list, &spot);
    }
    gst_structure_take_value(fields, "list", &list);
}

static GstStructure *describe_frame(const ReticleSpotFinder *finder)
{
    GstStructure *fields = gst_structure_new(
        "spots", "count", G_TYPE_UINT64, (guint64)reticle_spot_finder_count(finder),
        "strong-pixels", G_TYPE_UINT64, (guint64)reticle_spot_finder_strong_pixels(finder), "hit",
        G_TYPE_BOOLEAN, reticle_spot_finder_is_hit(finder), "resolution", G_TYPE_DOUBLE,
        round_to_thousandths(reticle_spot_finder_resolution(finder)), NULL);
    /* NaN is JSON's null, for a frame that cannot tell. */
    if (reticle_spot_finder_can_see_ice(finder))
        gst_structure_set(fields, "ice", G_TYPE_BOOLEAN, reticle_spot_finder_has_ice(finder), NULL);
    else
        gst_structure_set(fields, "ice", G_TYPE_DOUBLE, (double)NAN, NULL);
    gst_structure_set(fields, "total", G_TYPE_INT64, (gint64)reticle_spot_finder_total(finder),
                      "overloads", G_TYPE_UINT64, (guint64)reticle_spot_finder_overloads(finder),
                      NULL);
    return fields;
}

/* Frames */

static bool find_spots(GstSpotFind *self, const GstReticleDetectorFrame *input, ReticleError *error)
{
    const GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    const ReticleImage *image = &input->frame->image;
    if (!input->on_gpu)
        return reticle_spot_finder_find(self->finder, image, transform->n_threads, error);
    if (!self->gpu_spots)
        self->gpu_spots = reticle_gpu_spots_new(transform->gpu, error);
    return self->gpu_spots && reticle_gpu_spots_find(self->gpu_spots, self->finder, image, error);
}

static bool analyze_frame(GstReticleFrameAnalyzer *base, const GstReticleDetectorFrame *input,
                          GstBuffer *buffer, GstStructure *result, ReticleError *error)
{
    GstSpotFind *self = GST_SPOT_FIND(base);
    const Settings *settings = GST_RETICLE_TRANSFORM(self)->settings;
    if ((input->has_changed && !configure_finder(self, input, error)) ||
        !find_spots(self, input, error))
        return false;
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": %zu spots of %zu strong pixels",
                   GST_RETICLE_TRANSFORM(self)->frame, reticle_spot_finder_count(self->finder),
                   reticle_spot_finder_strong_pixels(self->finder));
    self->is_vetoed = settings->hits_only && !reticle_spot_finder_is_hit(self->finder);

    GstStructure *fields = describe_frame(self->finder);
    if (settings->list_spots)
        add_list(self, buffer, fields);
    GValue value = G_VALUE_INIT;
    take_structure(&value, fields);
    gst_structure_take_value(result, "spots", &value);
    return true;
}

/* A dropped frame leaves a gap in the numbers with no frames-missing event, which framefold and
 * hdf5sink take to be on purpose. */
static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstSpotFind *self = GST_SPOT_FIND(base);
    const Settings *settings = GST_RETICLE_TRANSFORM(self)->settings;
    /* Downstream could not tell the place in the series of a hit that has no number. */
    const guint64 number = gst_reticle_series_frame_number(buffer, self->next_number);
    if (settings->hits_only)
        gst_reticle_series_set_frame_number(buffer, number);
    self->next_number = number + 1;

    self->is_vetoed = false;
    const GstFlowReturn flow = PARENT_CLASS->transform_ip(base, buffer);
    if (!self->is_vetoed || flow != GST_FLOW_OK)
        return flow;
    /* A sink that waited for the first hit would keep the pipeline from playing. */
    if (base->segment.format == GST_FORMAT_TIME && GST_BUFFER_PTS_IS_VALID(buffer))
        gst_pad_push_event(base->srcpad,
                           gst_event_new_gap(GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer)));
    return GST_BASE_TRANSFORM_FLOW_DROPPED;
}

static void start_series(GstSpotFind *self)
{
    self->has_warned_of_cut = false;
    self->next_number = 0;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstSpotFind *self = GST_SPOT_FIND(base);
    gint64 n_missing;
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START))
        start_series(self);
    else if (gst_reticle_frames_missing_parse(event, &n_missing) && n_missing > 0)
        self->next_number += (guint64)n_missing;
    return PARENT_CLASS->sink_event(base, event);
}

/* Life cycle */

static gboolean stop(GstBaseTransform *base)
{
    GstSpotFind *self = GST_SPOT_FIND(base);
    g_clear_pointer(&self->gpu_spots, reticle_gpu_spots_free);
    g_clear_pointer(&self->finder, reticle_spot_finder_free);
    g_clear_pointer(&self->geometry, reticle_geometry_free);
    start_series(self);
    return PARENT_CLASS->stop(base);
}

/* The element decodes compressed frames on the GPU too. */
static bool check_gpu(ReticleGpu *gpu, ReticleError *error)
{
    return reticle_gpu_bslz4_check(gpu, error) && reticle_gpu_spots_check(gpu, error);
}

static void install_properties(GstSpotFindClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    enum {
        RESOLUTION_RANGE = 1
    };
    const GstReticleProperty properties[] = {
        {g_param_spec_double("sigma-background", "Sigma background",
                             "Standard deviations by which a window must vary more than counting "
                             "noise does",
                             0, RETICLE_SPOTS_MAX_SIGMA, RETICLE_SPOTS_DEFAULT_SIGMA_BACKGROUND,
                             flags),
         GST_RETICLE_MEMBER(Settings, sigma_background)},
        {g_param_spec_double("sigma-strong", "Sigma strong",
                             "Standard deviations by which a pixel must exceed its window's mean",
                             0, RETICLE_SPOTS_MAX_SIGMA, RETICLE_SPOTS_DEFAULT_SIGMA_STRONG, flags),
         GST_RETICLE_MEMBER(Settings, sigma_strong)},
        {g_param_spec_uint("kernel-radius", "Kernel radius",
                           "Pixels from the window's centre to its edge", 1,
                           RETICLE_SPOTS_MAX_RADIUS, RETICLE_SPOTS_DEFAULT_RADIUS, flags),
         GST_RETICLE_MEMBER(Settings, kernel_radius)},
        {g_param_spec_double("gain", "Gain", "The detector's counts per photon",
                             RETICLE_SPOTS_MIN_GAIN, RETICLE_SPOTS_MAX_GAIN, 1, flags),
         GST_RETICLE_MEMBER(Settings, gain)},
        {g_param_spec_uint("min-spot-size", "Minimum spot size",
                           "The fewest strong pixels that make a spot", 1, G_MAXUINT,
                           RETICLE_SPOTS_DEFAULT_MIN_SPOT_SIZE, flags),
         GST_RETICLE_MEMBER(Settings, min_spot_size)},
        {g_param_spec_uint("min-spots", "Minimum spots", "The fewest spots that make a hit", 0,
                           G_MAXUINT, RETICLE_SPOTS_DEFAULT_MIN_SPOTS, flags),
         GST_RETICLE_MEMBER(Settings, min_spots)},
        {g_param_spec_boolean("hits-only", "Hits only", "Drop the frames that are no hits", FALSE,
                              flags),
         GST_RETICLE_MEMBER(Settings, hits_only)},
        {g_param_spec_boolean("list-spots", "List spots",
                              "Add each spot's centroid, size and intensity to the result", FALSE,
                              flags),
         GST_RETICLE_MEMBER(Settings, list_spots)},
        {g_param_spec_uint("max-spots", "Maximum spots",
                           "The longest list of spots, which keeps the most intense", 1,
                           MAX_LIST_LENGTH, RETICLE_SPOTS_DEFAULT_MAX_SPOTS, flags),
         GST_RETICLE_MEMBER(Settings, max_spots)},
        {g_param_spec_double("d-min", "High resolution limit",
                             "Leave out the pixels whose resolution is below this many angstrom", 0,
                             G_MAXDOUBLE, 0, flags),
         GST_RETICLE_MEMBER(Settings, d_min), RESOLUTION_RANGE},
        {g_param_spec_double("d-max", "Low resolution limit",
                             "Leave out the pixels whose resolution is above this many angstrom "
                             "(0 = no limit)",
                             0, G_MAXDOUBLE, 0, flags),
         GST_RETICLE_MEMBER(Settings, d_max), RESOLUTION_RANGE},
        FRAME_GEOMETRY_PROPERTIES(Settings),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings});
}

static void gst_spot_find_class_init(GstSpotFindClass *klass)
{
    install_properties(klass);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Spot finder", "Filter/Analyzer/Video",
        "Finds the Bragg spots of each detector frame", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_BSLZ4_CAPS "; " DECODED_CAPS,
                                    DECODED_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_BSLZ4_CAPS "; " DECODED_CAPS,
                                    DECODED_CAPS);

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->transform_ip = transform_ip;
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = check_gpu;
    gst_reticle_result_type_register(&result_type);
    GST_RETICLE_ANALYZER_CLASS(klass)->result_type = &result_type;
    GST_RETICLE_ANALYZER_CLASS(klass)->message_name = "spotfind";
    GST_RETICLE_FRAME_ANALYZER_CLASS(klass)->analyze_frame = analyze_frame;
}

static void gst_spot_find_init(GstSpotFind *self)
{
}
