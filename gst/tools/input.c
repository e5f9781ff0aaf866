/* Works out what kind of input a name is, and reads grey frames from it. */
#include "input.h"

#include <errno.h>
#include <gst/base/gsttypefindhelper.h>
#include <sys/stat.h>

#include "arguments.h"
#include "base/files.h"
#include "core/memory.h"
#include "imageio/reader.h"
#include "meta/layout.h"

#define PICTURE_EXTENSIONS "png jpg jpeg bmp tif tiff pgm ppm pnm"
#define ARAVIS_PREFIX "aravis://"

static int compare_with_numbers(gconstpointer a, gconstpointer b)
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
    qsort(names->pdata + first, names->len - first, sizeof(char *), compare_with_numbers);
    return true;
}

GStrv input_list(char *const *arguments, ReticleError *error)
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

/* Scenes go through the same reader as models, and not through a decoder element, so that both get
 * the same grey values. */
GstSample *input_read_picture(const char *path, ReticleError *error)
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

/* Decides by the extension, or else by the first bytes. Motion JPEG and GIF files start like
 * pictures, but may hold many frames. */
static bool is_picture(const char *path)
{
    if (path_has_extension(path, PICTURE_EXTENSIONS))
        return true;
    if (path_has_extension(path, "mjpeg mjpg gif"))
        return false;
    guint8 start[4096];
    g_autoptr(FILE) file = fopen(path, "rbe");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (size == 0)
        return false;
    g_autoptr(GstCaps) caps = gst_type_find_helper_for_data(NULL, start, size, NULL);
    return caps &&
           g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), "image/");
}

static void add_launch_line(Pipeline *pipeline, const char *line)
{
    g_autoptr(GError) cause = NULL;
    GstElement *source = gst_parse_bin_from_description_full(
        line, TRUE, NULL, GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS,
        &cause);
    if (source)
        pipeline_append(pipeline, source);
    else
        reticle_error_set(&pipeline->error, RETICLE_ERROR_INVALID, "%s", cause->message);
}

/* Adds the source element for a name, or reads the picture. An existing file takes precedence over
 * a URI of the same spelling. */
static void add_source(Input *input, const char *name)
{
    Pipeline *pipeline = &input->pipeline;
    struct stat status;
    if (stat(name, &status) != 0) {
        const int cause = errno;
        if (g_str_has_prefix(name, ARAVIS_PREFIX))
            pipeline_add(pipeline, "aravissrc", "camera-name",
                         name[strlen(ARAVIS_PREFIX)] ? name + strlen(ARAVIS_PREFIX) : NULL, NULL);
        else if (strstr(name, "://"))
            pipeline_add(pipeline, "urisourcebin", "uri", name, NULL);
        else
            reticle_error_set(&pipeline->error, RETICLE_ERROR_NOT_FOUND, "%s", g_strerror(cause));
    } else if (S_ISCHR(status.st_mode)) {
        pipeline_add(pipeline, "v4l2src", "device", name, NULL);
    } else if (S_ISREG(status.st_mode) && is_picture(name)) {
        input->picture = input_read_picture(name, &pipeline->error);
    } else {
        pipeline_add(pipeline, "filesrc", "location", name, NULL);
    }
}

/* Gives a file with no video stream a clearer error than GStreamer's "not linked". */
static void on_no_more_pads(GstElement *decoder, GstElement *converter)
{
    if (!gst_pad_is_linked(converter->sinkpads->data))
        GST_ELEMENT_ERROR(decoder, STREAM, WRONG_TYPE, ("it has no video"), (NULL));
}

void input_open(Input *input, const char *name, bool is_launch_line)
{
    Pipeline *pipeline = &input->pipeline;
    if (is_launch_line)
        add_launch_line(pipeline, name);
    else
        add_source(input, name);
    if (!pipeline->bin)
        return;
    g_autoptr(GstCaps) grey = gst_caps_from_string(GST_RETICLE_GREY_CAPS);
    GstElement *decoder = pipeline_add(pipeline, "decodebin", NULL),
               *converter = pipeline_add(pipeline, "videoconvert", NULL);
    if (!pipeline_add(pipeline, "appsink", "caps", grey, "sync", FALSE, "max-buffers", 2,
                      "wait-on-eos", FALSE, NULL))
        return;
    g_signal_connect(decoder, "no-more-pads", G_CALLBACK(on_no_more_pads), converter);
    /* A camera may be faster than the search, so the sink keeps only its newest frame. */
    input->is_live =
        gst_element_set_state(pipeline->bin, GST_STATE_PAUSED) == GST_STATE_CHANGE_NO_PREROLL;
    if (input->is_live)
        g_object_set(pipeline->last, "max-buffers", 1, "drop", TRUE, NULL);
    pipeline_play(pipeline);
}

void input_clear(Input *input)
{
    g_clear_pointer(&input->picture, gst_sample_unref);
    pipeline_clear(&input->pipeline);
}

GstSample *input_next(Input *input)
{
    if (!input->pipeline.bin)
        return g_steal_pointer(&input->picture);
    g_autoptr(GstSample) sample = pipeline_pull(&input->pipeline, true);
    if (!sample)
        return NULL;
    /* The offset becomes the result's `frame-id`. A camera's own offsets are kept, because their
     * gaps show which frames were dropped. */
    g_autoptr(GstBuffer) buffer = gst_buffer_copy(gst_sample_get_buffer(sample));
    if (!input->is_live) {
        GST_BUFFER_OFFSET(buffer) = input->n_frames;
        GST_BUFFER_OFFSET_END(buffer) = input->n_frames + 1;
    }
    input->n_frames++;
    return gst_sample_new(buffer, gst_sample_get_caps(sample), NULL, NULL);
}

guint64 input_length(const Input *input, GstSample *frame)
{
    const GstClockTime period = GST_BUFFER_DURATION(gst_sample_get_buffer(frame));
    if (!input->pipeline.bin || !GST_CLOCK_TIME_IS_VALID(period) || period == 0)
        return 0;
    gint64 duration;
    if (!gst_element_query_duration(input->pipeline.last, GST_FORMAT_TIME, &duration) ||
        duration <= 0)
        return 0;
    return ((guint64)duration + period / 2) / period;
}
