/* Reads `mask` files, and makes the masks of projections with kernels/mask. */
#include "base/masks.h"

#include <stdio.h>

#include "frameio/framefile.h"
#include "mask/mask.h"
#include "memory/frame.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "shadow/shadow.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleMaskMaker, reticle_mask_maker_free)

/* Returns a buffer that owns `*memory`. */
static GstBuffer *allocate(size_t size, void **memory, ReticleError *error)
{
    *memory = reticle_alloc(size, 1, error);
    return *memory ? gst_buffer_new_wrapped_full(0, *memory, size, 0, size, *memory, reticle_free)
                   : NULL;
}

static GBytes *mask_of_image(const ReticleImage *image, int *width, int *height,
                             ReticleError *error)
{
    const size_t n_pixels = (size_t)image->width * (size_t)image->height;
    uint8_t *marks = reticle_alloc(n_pixels, 1, error);
    if (!marks)
        return NULL;
    reticle_mask_from_image(image, marks, NULL);
    *width = image->width;
    *height = image->height;
    return g_bytes_new_with_free_func(marks, n_pixels, reticle_free, marks);
}

static GBytes *read_frame_file(const char *path, int *width, int *height, ReticleError *error)
{
    ReticleImage image;
    if (!gst_reticle_frame_file_read(path, &image, error))
        return NULL;
    GBytes *mask = mask_of_image(&image, width, height, error);
    reticle_free(image.data);
    return mask;
}

static bool is_hdf5(const char *path)
{
    char signature[4] = {0};
    /* Opening a pipe would wait for its writer. */
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    const size_t n_read = fread(signature, sizeof signature, 1, file);
    fclose(file);
    return n_read == 1 && memcmp(signature, "\x89HDF", sizeof signature) == 0;
}

/* Returns the last plane of a projection file's mask. hdf5src reads it in a pipeline of its own,
 * because this library does not depend on HDF5. */
static GstSample *read_stored_mask(const char *path, ReticleError *error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch_full(
        "hdf5src name=source dataset=/entry/data/mask ! bslz4decode backend=cpu ! "
        "fakesink name=sink",
        NULL, GST_PARSE_FLAG_FATAL_ERRORS, &cause);
    if (!pipeline) {
        g_autofree char *name = g_filename_display_name(path);
        reticle_error_set(error, RETICLE_ERROR_UNSUPPORTED,
                          "%s: it is an HDF5 file, but there is %s", name, cause->message);
        return NULL;
    }
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::location", path, NULL);
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) end =
        gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    GstSample *sample = NULL;
    if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
        gst_message_parse_error(end, &cause, NULL);
    else
        gst_child_proxy_get(GST_CHILD_PROXY(pipeline), "sink::last-sample", &sample, NULL);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (!sample)
        reticle_error_set(error, RETICLE_ERROR_INVALID, "%s",
                          cause ? cause->message : "the file has no projection");
    return sample;
}

static GBytes *read_projection_file(const char *path, int *width, int *height, ReticleError *error)
{
    g_autoptr(GstSample) sample = read_stored_mask(path, error);
    GstReticleLayout layout;
    g_auto(GstReticleFrame) frame = {0};
    if (!sample || !gst_reticle_layout_from_caps(&layout, gst_sample_get_caps(sample), error) ||
        !gst_reticle_frame_map(&frame, &layout, gst_sample_get_buffer(sample), GST_MAP_READ, NULL,
                               error))
        return NULL;
    return mask_of_image(&frame.image, width, height, error);
}

GBytes *gst_reticle_mask_read(const char *path, int *width, int *height, ReticleError *error)
{
    GBytes *mask = is_hdf5(path) ? read_projection_file(path, width, height, error)
                                 : read_frame_file(path, width, height, error);
    if (!mask)
        reticle_error_prefix(error, "mask");
    return mask;
}

bool gst_reticle_mask_check_size(const char *path, int width, int height,
                                 const GstReticleLayout *layout, ReticleError *error)
{
    if (width == layout->width && height == layout->height)
        return true;
    g_autofree char *name = g_filename_display_name(path);
    return RETICLE_FAIL(error, INVALID, "mask=%s: the mask is %dx%d, but the frames are %dx%d",
                        name, width, height, layout->width, layout->height);
}

static GstBuffer *stored_shadow_of(const GstStructure *metadata, size_t n_pixels)
{
    const GValue *value = gst_structure_get_value(metadata, GST_RETICLE_STORED_SHADOW);
    GstBuffer *shadow = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    return shadow && gst_buffer_get_size(shadow) == n_pixels ? shadow : NULL;
}

bool gst_reticle_series_mask_with_file(const GstStructure *metadata, const GstReticleLayout *layout,
                                       const char *path, GstBuffer **mask, ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout);
    GstBuffer *own = gst_reticle_series_mask(metadata, layout),
              *shadow = own ? stored_shadow_of(metadata, n_pixels) : NULL;
    g_autoptr(GBytes) marks = NULL;
    *mask = NULL;
    if (path && *path) {
        int width, height;
        marks = gst_reticle_mask_read(path, &width, &height, error);
        if (!marks || !gst_reticle_mask_check_size(path, width, height, layout, error))
            return false;
    }
    if (!marks && !shadow) {
        gst_buffer_replace(mask, own);
        return true;
    }
    void *words;
    *mask = allocate(n_pixels * sizeof(uint32_t), &words, error);
    g_auto(GstReticleBytes) own_bytes = {0}, shadow_bytes = {0};
    if (*mask)
        reticle_pixel_mask_edit(gst_reticle_bytes_map(&own_bytes, own, GST_MAP_READ),
                                gst_reticle_bytes_map(&shadow_bytes, shadow, GST_MAP_READ),
                                RETICLE_MASK_USER, marks ? g_bytes_get_data(marks, NULL) : NULL,
                                GST_RETICLE_MASK_FILE_BIT, words, n_pixels);
    return *mask != NULL;
}

static GstBuffer *make_mask(ReticleMaskMaker *maker, GstBuffer *projection,
                            const GstReticleLayout *layout, GstBuffer *pixel_mask, guint margin,
                            int n_threads, ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout);
    g_auto(GstReticleFrame) frame = {0};
    g_auto(GstReticleBytes) words = {0}, shadow = {0}, squares = {0};
    reticle_mask_maker_set_pixel_mask(maker,
                                      gst_reticle_bytes_map(&words, pixel_mask, GST_MAP_READ));
    reticle_mask_maker_set_squares(
        maker,
        gst_reticle_bytes_map(&squares, gst_reticle_squares_get(projection, layout), GST_MAP_READ));
    const uint8_t *marks =
        gst_reticle_bytes_map(&shadow, gst_reticle_shadow_get(projection, n_pixels), GST_MAP_READ);
    void *bytes;
    g_autoptr(GstBuffer) mask = allocate(n_pixels, &bytes, error);
    if (!mask || !reticle_mask_maker_set_shadow(maker, marks, (int)MIN(margin, G_MAXINT), error) ||
        !gst_reticle_frame_map(&frame, layout, projection, GST_MAP_READ, NULL, error) ||
        !reticle_mask_make(maker, &frame.projection, bytes, n_threads, error))
        return NULL;
    return g_steal_pointer(&mask);
}

static void describe_mask(const ReticleMaskMaker *maker, bool has_variance, GstStructure *result)
{
    static const struct {
        const char *field;
        ReticleMaskCause cause;
        bool needs_variance;
    } causes[] = {{"bad", RETICLE_MASKED_BAD, false},
                  {"shadow", RETICLE_MASKED_SHADOW, false},
                  {"hot", RETICLE_MASKED_HOT, false},
                  {"stuck", RETICLE_MASKED_STUCK, true},
                  {"noisy", RETICLE_MASKED_NOISY, true}};
    guint64 total = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        total += reticle_mask_count(maker, causes[i].cause);
    g_autoptr(GstStructure) fields =
        gst_structure_new("mask", "pixels", G_TYPE_UINT64, total, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        if (has_variance || !causes[i].needs_variance)
            gst_structure_set(fields, causes[i].field, G_TYPE_UINT64,
                              reticle_mask_count(maker, causes[i].cause), NULL);
    gst_structure_set(result, "mask", GST_TYPE_STRUCTURE, fields, NULL);
}

bool gst_reticle_mask_attach(GstBuffer *projection, const GstReticleLayout *layout,
                             GstBuffer *pixel_mask, guint margin, int n_threads,
                             GstStructure *result, ReticleError *error)
{
    g_autoptr(ReticleMaskMaker) maker = reticle_mask_maker_new(error);
    g_autoptr(GstBuffer) mask =
        maker ? make_mask(maker, projection, layout, pixel_mask, margin, n_threads, error) : NULL;
    if (!mask)
        return false;
    gst_reticle_mask_set(projection, mask);
    describe_mask(maker, gst_reticle_squares_get(projection, layout) != NULL, result);
    return true;
}

GstBuffer *gst_reticle_mask_get_or_make(GstBuffer *projection, const GstReticleLayout *layout,
                                        const GstStructure *metadata, ReticleError *error)
{
    GstBuffer *mask = gst_reticle_mask_get(projection, gst_reticle_layout_pixels(layout));
    if (mask)
        return gst_buffer_ref(mask);
    g_autoptr(ReticleMaskMaker) maker = reticle_mask_maker_new(error);
    g_autoptr(GstBuffer) pixel_mask = NULL;
    if (!maker || !gst_reticle_series_mask_with_file(metadata, layout, NULL, &pixel_mask, error))
        return NULL;
    return make_mask(maker, projection, layout, pixel_mask, 0, 1, error);
}
