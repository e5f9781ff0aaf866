#include "footage.h"

#include <errno.h>
#include <gst/base/gsttypefindhelper.h>
#include <sys/stat.h>

#include "base/files.h"
#include "core/memory.h"
#include "imageio/reader.h"
#include "meta/layout.h"
#include "paths.h"

#define PICTURE_EXTENSIONS "png jpg jpeg bmp tif tiff pgm ppm pnm"
#define ARAVIS "aravis://"

static int by_number(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool list_folder(GPtrArray *names, const char *path, ReticleError *error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &cause);
    if (!folder)
        return RETICLE_FAIL(error, READ, "%s", cause->message);
    const guint first = names->len;
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.' && path_has_extension(name, PICTURE_EXTENSIONS))
            g_ptr_array_add(names, g_build_filename(path, name, NULL));
    if (names->len == first)
        return RETICLE_FAIL(error, NOT_FOUND,
                            "%s: the folder has no pictures (" PICTURE_EXTENSIONS ")", path);
    qsort(names->pdata + first, names->len - first, sizeof(char *), by_number);
    return true;
}

GStrv footage_list(char *const *arguments, ReticleError *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (; *arguments; arguments++) {
        if (!g_file_test(*arguments, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(names, g_strdup(*arguments));
        else if (!list_folder(names, *arguments, error))
            return NULL;
    }
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_steal(names, NULL);
}

/* As a model's picture is read, and not by a decoder element, so that both have the same greys. */
GstSample *footage_read_picture(const char *path, ReticleError *error)
{
    ReticleImage grey = {0}, mask = {0};
    const bool read = picture_read_grey(path, &grey, &mask, error);
    reticle_free(mask.data);
    if (!read) {
        reticle_free(grey.data);
        return NULL;
    }
    const gsize size = (gsize)grey.stride * (gsize)grey.height;
    g_autoptr(GstBuffer) buffer =
        gst_buffer_new_wrapped_full(0, grey.data, size, 0, size, grey.data, reticle_free);
    GstVideoInfo info;
    gst_video_info_set_format(&info,
                              grey.format == RETICLE_FORMAT_U8 ? GST_VIDEO_FORMAT_GRAY8
                                                               : GST_VIDEO_FORMAT_GRAY16_LE,
                              (guint)grey.width, (guint)grey.height);
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_INFO_FORMAT(&info), (guint)grey.width,
                                   (guint)grey.height, 1, (gsize[GST_VIDEO_MAX_PLANES]){0},
                                   (gint[GST_VIDEO_MAX_PLANES]){(gint)grey.stride});
    g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
    return gst_sample_new(buffer, caps, NULL, NULL);
}

static bool is_picture(const char *path)
{
    guint8 start[4096];
    if (path_has_extension(path, PICTURE_EXTENSIONS))
        return true;
    g_autoptr(FILE) file = path_has_extension(path, "mjpeg mjpg gif") ? NULL : fopen(path, "rbe");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    g_autoptr(GstCaps) caps = size ? gst_type_find_helper_for_data(NULL, start, size, NULL) : NULL;
    return caps &&
           g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), "image/");
}

static void add_launch_line(Chain *chain, const char *line)
{
    g_autoptr(GError) cause = NULL;
    GstElement *source = gst_parse_bin_from_description_full(
        line, TRUE, NULL, GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS,
        &cause);
    if (source)
        chain_append(chain, source);
    else
        reticle_error_set(&chain->error, RETICLE_ERROR_INVALID, "%s", cause->message);
}

static void add_source(Footage *footage, const char *name)
{
    Chain *chain = &footage->chain;
    struct stat status;
    if (stat(name, &status) != 0) {
        const int cause = errno;
        if (g_str_has_prefix(name, ARAVIS))
            chain_add(chain, "aravissrc", "camera-name",
                      name[strlen(ARAVIS)] ? name + strlen(ARAVIS) : NULL, NULL);
        else if (strstr(name, "://"))
            chain_add(chain, "urisourcebin", "uri", name, NULL);
        else
            reticle_error_set(&chain->error, RETICLE_ERROR_NOT_FOUND, "%s", g_strerror(cause));
    } else if (S_ISCHR(status.st_mode)) {
        chain_add(chain, "v4l2src", "device", name, NULL);
    } else if (S_ISREG(status.st_mode) && is_picture(name)) {
        footage->still = footage_read_picture(name, &chain->error);
    } else {
        chain_add(chain, "filesrc", "location", name, NULL);
    }
}

/* Else a file of sound alone would end with no more than "not linked". */
static void on_no_more_pads(GstElement *decoder, GstElement *converter)
{
    if (!gst_pad_is_linked(converter->sinkpads->data))
        GST_ELEMENT_ERROR(decoder, STREAM, WRONG_TYPE, ("it has no video"), (NULL));
}

void footage_open(Footage *footage, const char *name, bool is_launch_line)
{
    Chain *chain = &footage->chain;
    if (is_launch_line)
        add_launch_line(chain, name);
    else
        add_source(footage, name);
    if (!chain->pipeline)
        return;
    g_autoptr(GstCaps) grey = gst_caps_from_string(GST_RETICLE_GREY_CAPS);
    GstElement *decoder = chain_add(chain, "decodebin", NULL),
               *converter = chain_add(chain, "videoconvert", NULL);
    if (!chain_add(chain, "appsink", "caps", grey, "sync", FALSE, "max-buffers", 2, "wait-on-eos",
                   FALSE, NULL))
        return;
    g_signal_connect(decoder, "no-more-pads", G_CALLBACK(on_no_more_pads), converter);
    /* A camera does not wait, so only its newest frame does. */
    footage->is_live =
        gst_element_set_state(chain->pipeline, GST_STATE_PAUSED) == GST_STATE_CHANGE_NO_PREROLL;
    if (footage->is_live)
        g_object_set(chain->last, "max-buffers", 1, "drop", TRUE, NULL);
    chain_play(chain);
}

void footage_clear(Footage *footage)
{
    g_clear_pointer(&footage->still, gst_sample_unref);
    chain_clear(&footage->chain);
}

GstSample *footage_next(Footage *footage)
{
    if (!footage->chain.pipeline)
        return g_steal_pointer(&footage->still);
    g_autoptr(GstSample) sample = chain_pull(&footage->chain, true);
    if (!sample)
        return NULL;
    /* Offsets become `frame-id`. A camera's own show what was dropped. */
    g_autoptr(GstBuffer) buffer = gst_buffer_copy(gst_sample_get_buffer(sample));
    if (!footage->is_live) {
        GST_BUFFER_OFFSET(buffer) = footage->n_taken;
        GST_BUFFER_OFFSET_END(buffer) = footage->n_taken + 1;
    }
    footage->n_taken++;
    return gst_sample_new(buffer, gst_sample_get_caps(sample), NULL, NULL);
}

guint64 footage_length(const Footage *footage, GstSample *sample)
{
    const GstClockTime period = GST_BUFFER_DURATION(gst_sample_get_buffer(sample));
    gint64 duration;
    return footage->chain.pipeline && GST_CLOCK_TIME_IS_VALID(period) && period > 0 &&
                   gst_element_query_duration(footage->chain.last, GST_FORMAT_TIME, &duration) &&
                   duration > 0
               ? ((guint64)duration + period / 2) / period
               : 0;
}
