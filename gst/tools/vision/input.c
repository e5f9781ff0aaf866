/* Works out what kind of input a name is, and reads frames from it. */
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <gst/base/gsttypefindhelper.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "camera/samples.h"
#include "core/memory.h"
#include "meta/layout.h"
#include "tools/cli/paths.h"

#define PICTURE_EXTENSIONS "png jpg jpeg bmp tif tiff pbm pgm ppm pnm webp"
#define LINE_END "reticle-source-end"
#define ARAVIS_PREFIX "aravis://"

bool input_names_picture(const char *name)
{
    return path_has_extension(name, PICTURE_EXTENSIONS);
}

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
        if (*name != '.' && input_names_picture(name))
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

static GstVideoFormat format_of(const Picture *picture)
{
    const bool is_deep = picture->planes[0].format == RETICLE_FORMAT_U16;
    if (!picture->planes[1].data)
        return is_deep ? GST_VIDEO_FORMAT_GRAY16_LE : GST_VIDEO_FORMAT_GRAY8;
    /* GStreamer 1.22 has no planar format of 16-bit colour. */
    return is_deep ? GST_VIDEO_FORMAT_RGBA64_LE : GST_VIDEO_FORMAT_GBR;
}

/* Makes a frame that takes over the data of its planes. */
static GstSample *wrap_planes(const GstVideoInfo *info, ReticleImage *const *planes, guint n_planes)
{
    g_autoptr(GstBuffer) buffer = gst_buffer_new();
    gsize offsets[GST_VIDEO_MAX_PLANES] = {0};
    gint strides[GST_VIDEO_MAX_PLANES] = {0};
    for (guint i = 0; i < n_planes; i++) {
        const gsize size = (gsize)planes[i]->stride * (gsize)planes[i]->height;
        void *data = g_steal_pointer(&planes[i]->data);
        offsets[i] = gst_buffer_get_size(buffer);
        strides[i] = (gint)planes[i]->stride;
        gst_buffer_append_memory(
            buffer, gst_memory_new_wrapped(0, data, size, 0, size, data, reticle_free));
    }
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_INFO_FORMAT(info), (guint)info->width,
                                   (guint)info->height, n_planes, offsets, strides);
    g_autoptr(GstCaps) caps = gst_video_info_to_caps(info);
    return gst_sample_new(buffer, caps, NULL, NULL);
}

GstSample *input_frame_of(Picture *picture, ReticleError *error)
{
    ReticleImage *planes = picture->planes;
    GstVideoInfo info;
    if (!gst_video_info_set_format(&info, format_of(picture), (guint)planes->width,
                                   (guint)planes->height)) {
        reticle_error_set(error, RETICLE_ERROR_TOO_LARGE,
                          "the picture is past GStreamer's limit for a frame; crop or shrink it");
        return NULL;
    }
    if (picture->pixel_aspect > 0)
        gst_util_double_to_fraction(picture->pixel_aspect, &info.par_n, &info.par_d);
    if (GST_VIDEO_INFO_IS_GRAY(&info))
        return wrap_planes(&info, &planes, 1);
    if (GST_VIDEO_INFO_FORMAT(&info) == GST_VIDEO_FORMAT_GBR)
        return wrap_planes(&info, (ReticleImage *[]){&planes[1], &planes[2], &planes[0]}, 3);
    ReticleImage pixels = reticle_image_packed(NULL, 4 * info.width, info.height, planes->format);
    pixels.data = reticle_alloc((size_t)pixels.height, (size_t)pixels.stride, error);
    if (!pixels.data)
        return NULL;
    reticle_samples_interleave(planes, &pixels);
    return wrap_planes(&info, (ReticleImage *[]){&pixels}, 1);
}

/* Scenes go through the same reader as models, and not through a decoder element, so that both get
 * the same values. */
static GstSample *read_page(PictureFile *file, unsigned page, ReticleError *error)
{
    g_auto(Picture) picture = {0};
    if (!picture_file_read(file, page, &picture, error))
        return NULL;
    return input_frame_of(&picture, error);
}

/* Decides by the extension, or else by the first bytes. Motion JPEG and GIF files start like
 * pictures, but may hold many frames. */
static bool is_picture(const char *path)
{
    if (input_names_picture(path))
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

/* The parser would take caps at the end of a line for an element's name, so an element is added. If
 * the line's last branch ends in a sink, the frames come from its unlinked pad instead. */
static GstElement *parse_launch_line(const char *line, ReticleError *error)
{
    const GstParseFlags flags = GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS;
    g_autofree char *extended = g_strconcat(line, " ! identity name=" LINE_END, NULL);
    g_autoptr(GError) ignored = NULL;
    GstElement *bin = gst_parse_bin_from_description_full(extended, FALSE, NULL, flags, &ignored);
    if (bin) {
        g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(bin), LINE_END);
        gst_element_add_pad(bin, gst_ghost_pad_new("src", end->srcpads->data));
        return bin;
    }
    g_autoptr(GError) cause = NULL;
    bin = gst_parse_bin_from_description_full(line, TRUE, NULL, flags, &cause);
    if (!bin)
        reticle_error_set(error, RETICLE_ERROR_INVALID, "%s", cause->message);
    return bin;
}

static void add_location(const GValue *item, gpointer files)
{
    GObject *element = g_value_get_object(item);
    const GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), "location");
    g_autofree char *location = NULL;
    if (spec && spec->value_type == G_TYPE_STRING && spec->flags & G_PARAM_READABLE)
        g_object_get(element, "location", &location, NULL);
    if (location)
        g_strv_builder_add(files, location);
}

GStrv input_list_launch_line(const char *line, ReticleError *error)
{
    GstElement *parsed = parse_launch_line(line, error);
    if (!parsed)
        return NULL;
    g_autoptr(GstElement) bin = gst_object_ref_sink(parsed);
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    g_autoptr(GstIterator) elements = gst_bin_iterate_recurse(GST_BIN(bin));
    gst_iterator_foreach(elements, add_location, files);
    return g_strv_builder_end(files);
}

static void add_launch_line(Pipeline *pipeline, const char *line)
{
    GstElement *source = parse_launch_line(line, &pipeline->error);
    if (source)
        pipeline_append(pipeline, source);
}

/* filesrc would block in opening and in reading a pipe, where a stop cannot reach it. */
static void add_pipe(Input *input, const char *name)
{
    const int descriptor = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        reticle_error_set(&input->pipeline.error, RETICLE_ERROR_READ, "%s", g_strerror(errno));
        return;
    }
    input->pipe = descriptor;
    pipeline_add(&input->pipeline, "fdsrc", "fd", descriptor, NULL);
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
        input->picture = picture_file_open(name, &pipeline->error);
    } else if (S_ISREG(status.st_mode) && path_is_hdf5(name)) {
        reticle_error_set(&pipeline->error, RETICLE_ERROR_UNSUPPORTED,
                          "it is an HDF5 file, and no picture or video; reticle fold and reticle "
                          "scan read detector runs");
    } else if (S_ISFIFO(status.st_mode)) {
        add_pipe(input, name);
    } else {
        pipeline_add(pipeline, "filesrc", "location", name, NULL);
    }
}

/* videoconvert takes no Bayer frames, so those go straight to the sink after it. */
static void on_pad_added(GstElement *decoder, GstPad *pad, GstElement *converter)
{
    g_autoptr(GstCaps) caps = gst_pad_query_caps(pad, NULL);
    if (gst_caps_get_size(caps) == 0 || gst_pad_is_linked(converter->sinkpads->data) ||
        !gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-bayer"))
        return;
    g_autoptr(GstPad) sink = gst_pad_get_peer(converter->srcpads->data);
    if (sink && gst_pad_unlink(converter->srcpads->data, sink))
        gst_pad_link(pad, sink);
}

/* Gives a file with no video stream a clearer error than GStreamer's "not linked". */
static void on_no_more_pads(GstElement *decoder, GstElement *converter)
{
    const bool is_bypassed = !gst_pad_is_linked(converter->srcpads->data);
    if (!is_bypassed && !gst_pad_is_linked(converter->sinkpads->data))
        GST_ELEMENT_ERROR(decoder, STREAM, WRONG_TYPE, ("it has no video"), (NULL));
}

/* Has the decoder take Bayer frames for decoded, as it does raw video. */
static void accept_bayer(GstElement *decoder, GstElement *converter)
{
    g_autoptr(GstCaps) decoded = NULL;
    g_object_get(decoder, "caps", &decoded, NULL);
    decoded = gst_caps_merge(decoded, gst_caps_new_empty_simple("video/x-bayer"));
    g_object_set(decoder, "caps", decoded, NULL);
    g_signal_connect(decoder, "pad-added", G_CALLBACK(on_pad_added), converter);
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
    g_autoptr(GstCaps) formats = gst_caps_from_string(GST_RETICLE_CAMERA_CAPS);
    GstElement *decoder = pipeline_add(pipeline, "decodebin", NULL),
               *converter = pipeline_add(pipeline, "videoconvert", NULL);
    if (!pipeline_add(pipeline, "appsink", "caps", formats, "sync", FALSE, "max-buffers", 2,
                      "wait-on-eos", FALSE, NULL))
        return;
    accept_bayer(decoder, converter);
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
    g_clear_pointer(&input->picture, picture_file_close);
    pipeline_clear(&input->pipeline);
    if (input->pipe > 0)
        close(input->pipe);
    input->pipe = 0;
}

static guint count_pages(const Input *input)
{
    return input->picture ? picture_file_count_pages(input->picture) : 0;
}

static GstSample *next_page(Input *input)
{
    if (input->n_pages_read == count_pages(input) || pipeline_failed(&input->pipeline))
        return NULL;
    return read_page(input->picture, input->n_pages_read++, &input->pipeline.error);
}

GstSample *input_next(Input *input)
{
    if (!input->pipeline.bin && count_pages(input) <= 1)
        return next_page(input);
    g_autoptr(GstSample) sample =
        input->picture ? next_page(input) : pipeline_pull(&input->pipeline, true);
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
    if (input->picture)
        return count_pages(input);
    const GstClockTime period = GST_BUFFER_DURATION(gst_sample_get_buffer(frame));
    if (!input->pipeline.bin || !GST_CLOCK_TIME_IS_VALID(period) || period == 0)
        return 0;
    gint64 duration;
    if (!gst_element_query_duration(input->pipeline.last, GST_FORMAT_TIME, &duration) ||
        duration <= 0)
        return 0;
    return ((guint64)duration + period / 2) / period;
}
