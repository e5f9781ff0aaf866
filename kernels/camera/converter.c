/* The ReticleConverter of camera.h. Each row goes through two steps: its channels are mixed into
 * grey, and the grey is resampled to square pixels. */
#include <math.h>
#include <string.h>

#include "camera/camera_dsp.h"
#include "camera/formats.h"
#include "camera/mix.h"
#include "camera/resample.h"
#include "core/memory.h"
#include "core/parallel.h"

/* Rows per task of the parallel-for: enough work to outweigh the cost of scheduling a task. */
#define ROWS_PER_TASK 64

/* The rows of scratch memory that each thread has. */
enum {
    ROW_Y,
    ROW_U,
    ROW_V,
    ROW_HALF_WIDTH,
    ROW_GREY,
    N_SCRATCH_ROWS,
};

struct ReticleConverter {
    CameraFormat format;
    int width, height;
    double aspect;
    Resampler resampler; /* holds nothing while pixels are square */
    double kr, kb;
    bool is_full_range, is_cosited;
    ReticleScratch rows;
};

ReticleConverter *reticle_converter_new(const char *format, int width, int height,
                                        ReticleError *error)
{
    CameraFormat found;
    if (!camera_format_find(format, &found, error) ||
        !reticle_image_check_size(width, height, error))
        return NULL;
    if (found.family == CAMERA_BAYER && min_int(width, height) < 2) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "a Bayer frame of %dx%d lacks a colour; it needs at least 2x2 pixels",
                          width, height);
        return NULL;
    }
    ReticleConverter *converter = reticle_alloc(1, sizeof *converter, error);
    if (!converter)
        return NULL;
    const ReticleMix luma = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    *converter = (ReticleConverter){.format = found,
                                    .width = width,
                                    .height = height,
                                    .aspect = 1,
                                    .kr = luma.red,
                                    .kb = luma.blue};
    return converter;
}

void reticle_converter_free(ReticleConverter *converter)
{
    if (!converter)
        return;
    resampler_clear(&converter->resampler);
    reticle_scratch_clear(&converter->rows);
    reticle_free(converter);
}

bool reticle_converter_set_pixel_aspect(ReticleConverter *converter, double aspect,
                                        ReticleError *error)
{
    if (!(aspect >= RETICLE_MIN_PIXEL_ASPECT && aspect <= RETICLE_MAX_PIXEL_ASPECT))
        return RETICLE_FAIL(error, INVALID,
                            "the pixel aspect ratio must lie between 1/8 and 8/1; correct it, or "
                            "scale the picture to square pixels");
    const int64_t width = (int64_t)fmax(round(converter->width * aspect), 1);
    Resampler resampler = {0};
    if (!reticle_image_check_size(width, converter->height, error) ||
        (aspect != 1 && !resampler_init(&resampler, converter->width, (int)width, aspect, error)))
        return false;
    resampler_clear(&converter->resampler);
    converter->resampler = resampler;
    converter->aspect = aspect;
    return true;
}

bool reticle_converter_set_yuv(ReticleConverter *converter, double kr, double kb,
                               bool is_full_range, bool is_cosited, ReticleError *error)
{
    if (!(kr > 0 && kb > 0 && kr + kb <= 0.5))
        return RETICLE_FAIL(error, INVALID,
                            "the shares of red and blue in Y must be above 0, and add up to at "
                            "most a half");
    converter->kr = kr;
    converter->kb = kb;
    converter->is_full_range = is_full_range;
    converter->is_cosited = is_cosited;
    return true;
}

bool reticle_converter_has_colour(const ReticleConverter *converter)
{
    return converter->format.family != CAMERA_GREY;
}

/* Returns whether the grey value is the first component of each pixel, unchanged. */
static bool takes_first_component(const ReticleConverter *converter, ReticleMix mix)
{
    if (converter->format.family == CAMERA_YUV)
        return reticle_mix_equal(mix, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA));
    return converter->format.family == CAMERA_GREY;
}

bool reticle_converter_is_identity(const ReticleConverter *converter, ReticleMix mix)
{
    return converter->aspect == 1 && takes_first_component(converter, mix) &&
           converter->format.components[0].step == 1;
}

ReticleImage reticle_converter_grey_shape(const ReticleConverter *converter)
{
    const int width = converter->aspect == 1 ? converter->width : converter->resampler.n_out;
    return reticle_image_packed(NULL, width, converter->height, converter->format.sample);
}

void reticle_converter_to_frame(const ReticleConverter *converter, double *x, double *y)
{
    if (converter->aspect != 1)
        *x = resample_coordinate(*x, 1 / converter->aspect);
}

void reticle_converter_to_grey(const ReticleConverter *converter, double *x, double *y)
{
    if (converter->aspect != 1)
        *x = resample_coordinate(*x, converter->aspect);
}

/* ---- The weights of a mix, for each family of formats ---- */

static double gain_of(ReticleMix mix)
{
    return (double)fabsf(mix.red) + fabsf(mix.green) + fabsf(mix.blue);
}

/* Returns the grey value of a black pixel. */
static double black_of(ReticleMix mix, ReticleFormat sample)
{
    const double negative = (gain_of(mix) - mix.red - mix.green - mix.blue) / 2;
    return (double)reticle_format_info(sample)->highest * negative / gain_of(mix);
}

static int16_t fixed_weight(double weight)
{
    return (int16_t)lround(weight * (1 << MIX_BITS));
}

/* The half makes the kernels' shift round to nearest. */
static int32_t fixed_bias(double bias)
{
    return (int32_t)lround((bias + 0.5) * (1 << MIX_BITS));
}

/* A packed pixel's weights are in the order of its samples in memory. */
static MixWeights rgb_weights(const CameraFormat *format, ReticleMix mix)
{
    const float weights[3] = {mix.red, mix.green, mix.blue};
    MixWeights how = {.bias = fixed_bias(black_of(mix, format->sample))};
    for (int c = 0; c < 3; c++) {
        const CameraComponent component = format->components[c];
        how.weights[component.step > 1 ? component.offset : c] = fixed_weight(weights[c]);
    }
    return how;
}

/* R, G and B are linear in Y, U and V, so a mix of the first three is a mix of the others. */
static MixWeights yuv_weights(const ReticleConverter *converter, ReticleMix mix)
{
    const double kr = converter->kr, kb = converter->kb, kg = 1 - kr - kb;
    const bool is_full = converter->is_full_range;
    const double luma_gain = is_full ? 1 : 255.0 / 219, chroma_gain = is_full ? 1 : 255.0 / 224;
    const double y = luma_gain * (mix.red + mix.green + mix.blue),
                 u = chroma_gain * 2 * (1 - kb) * (mix.blue - mix.green * kb / kg),
                 v = chroma_gain * 2 * (1 - kr) * (mix.red - mix.green * kr / kg);
    const double bias = black_of(mix, RETICLE_FORMAT_U8) - (is_full ? 0 : 16 * y) - 128 * (u + v);
    return (MixWeights){{fixed_weight(y), fixed_weight(u), fixed_weight(v)}, fixed_bias(bias)};
}

/* Returns the weight of a mosaic's pixel, divided by the share of the pixels that have its colour.
 */
static double mosaic_weight(const CameraFormat *format, ReticleMix mix, int x, int y)
{
    switch (format->name[y % 2 * 2 + x % 2]) {
    case 'r':
        return 4.0 * mix.red;
    case 'b':
        return 4.0 * mix.blue;
    default:
        return 2.0 * mix.green;
    }
}

/* The weighted mosaic is smoothed with the 3x3 binomial filter. For red and blue, that is bilinear
 * interpolation. Green is smoothed on its own pixels too, so that an edge is equally sharp wherever
 * it falls in the pattern. */
static MixWeights bayer_weights(const CameraFormat *format, ReticleMix mix, int x, int y)
{
    return (MixWeights){{fixed_weight(mosaic_weight(format, mix, x, y) / 4),
                         fixed_weight(mosaic_weight(format, mix, x + 1, y) / 8),
                         fixed_weight(mosaic_weight(format, mix, x, y + 1) / 8),
                         fixed_weight(mosaic_weight(format, mix, x + 1, y + 1) / 16)},
                        fixed_bias(black_of(mix, format->sample))};
}

/* ---- Rows ---- */

typedef struct {
    const ReticleConverter *converter;
    const CameraDsp *dsp;
    const ReticleImage *planes, *grey;
    bool is_deep, takes_first_component;
    /* For Bayer, by the row's parity and then the column. Other formats use the first. */
    MixWeights how[2][3];
    size_t scratch_stride; /* in bytes */
} Job;

static const uint8_t *plane_row(const Job *job, int component, int y)
{
    return reticle_image_row(&job->planes[job->converter->format.components[component].plane], y);
}

static uint8_t *scratch_row(const Job *job, int slot, int row)
{
    return (uint8_t *)job->converter->rows.data +
           (size_t)(slot * N_SCRATCH_ROWS + row) * job->scratch_stride;
}

/* Returns the row of the first component: in place if it has a plane of its own, or else in `out`.
 */
static const void *first_component(const Job *job, int y, void *out)
{
    const CameraComponent first = job->converter->format.components[0];
    if (first.step == 1)
        return plane_row(job, 0, y);
    MixWeights pick = {0};
    pick.weights[first.offset] = fixed_weight(1);
    job->dsp->mix_packed[0](plane_row(job, 0, y), first.step, pick, out, job->converter->width);
    return out;
}

/* Interpolates a row of U or V to one sample for each pixel. */
static const void *chroma_row(const Job *job, int component, int y, int slot)
{
    const ReticleConverter *converter = job->converter;
    const CameraFormat *format = &converter->format;
    const CameraComponent own = format->components[component];
    int nearer = y, farther = y;
    if (format->halves_rows) {
        nearer = y / 2;
        farther = clamp_int(y % 2 ? nearer + 1 : nearer - 1, 0, (converter->height - 1) / 2);
    }
    uint8_t *out = scratch_row(job, slot, ROW_Y + component);
    uint8_t *blended = format->halves_columns ? scratch_row(job, slot, ROW_HALF_WIDTH) + 1 : out;
    const int n = format->halves_columns ? (converter->width + 1) / 2 : converter->width;
    job->dsp->blend_rows(plane_row(job, component, nearer) + own.offset,
                         plane_row(job, component, farther) + own.offset, own.step, blended, n);
    if (format->halves_columns) {
        blended[-1] = blended[0];
        blended[n] = blended[n - 1];
        job->dsp->double_row(blended, converter->is_cosited, out, n);
    }
    return out;
}

/* Mixes the first or the last pixel of a mosaic's row. Its one neighbouring column stands in for
 * the missing one, which has the same colours. */
static void mix_bayer_end(const Job *job, const uint8_t *const rows[3], int x, int y, uint8_t *out)
{
    const size_t size = job->is_deep ? 2 : 1;
    const int neighbour = x == 0 ? 1 : x - 1;
    const int columns[3] = {neighbour, x, neighbour};
    uint8_t patch[3][3 * sizeof(uint16_t)];
    for (size_t row = 0; row < 3; row++)
        for (size_t k = 0; k < 3; k++)
            memcpy(&patch[row][k * size], rows[row] + (size_t)columns[k] * size, size);
    const void *const in[3] = {patch[0] + size, patch[1] + size, patch[2] + size};
    camera_dsp_c.mix_bayer[job->is_deep](in, &job->how[y % 2][x % 2], out + (size_t)x * size, 1);
}

static void mix_bayer_row(const Job *job, int y, uint8_t *out)
{
    const int width = job->converter->width, height = job->converter->height;
    const size_t size = job->is_deep ? 2 : 1;
    const uint8_t *const rows[3] = {plane_row(job, 0, y == 0 ? 1 : y - 1), plane_row(job, 0, y),
                                    plane_row(job, 0, y == height - 1 ? y - 1 : y + 1)};
    const void *const inner[3] = {rows[0] + size, rows[1] + size, rows[2] + size};
    job->dsp->mix_bayer[job->is_deep](inner, &job->how[y % 2][1], out + size, width - 2);
    mix_bayer_end(job, rows, 0, y, out);
    mix_bayer_end(job, rows, width - 1, y, out);
}

/* Returns the grey values of a row of the frame, which are in `out` or in the frame itself. */
static const void *mix_row(const Job *job, int y, int slot, void *out)
{
    const CameraFormat *format = &job->converter->format;
    const int width = job->converter->width, step = format->components[0].step;
    if (job->takes_first_component)
        return first_component(job, y, out);
    if (format->family == CAMERA_BAYER) {
        mix_bayer_row(job, y, out);
    } else if (format->family == CAMERA_YUV) {
        const void *const in[3] = {first_component(job, y, scratch_row(job, slot, ROW_Y)),
                                   chroma_row(job, 1, y, slot), chroma_row(job, 2, y, slot)};
        job->dsp->mix_planar[0](in, job->how[0][0], out, width);
    } else if (step == 1) {
        const void *const in[3] = {plane_row(job, 0, y), plane_row(job, 1, y),
                                   plane_row(job, 2, y)};
        job->dsp->mix_planar[job->is_deep](in, job->how[0][0], out, width);
    } else {
        job->dsp->mix_packed[job->is_deep](plane_row(job, 0, y), step, job->how[0][0], out, width);
    }
    return out;
}

static void convert_rows(void *context, size_t task, int slot)
{
    const Job *job = context;
    const ReticleConverter *converter = job->converter;
    const int first = (int)task * ROWS_PER_TASK;
    for (int y = first; y < min_int(first + ROWS_PER_TASK, converter->height); y++) {
        void *out = reticle_image_row(job->grey, y);
        if (converter->aspect != 1) {
            job->dsp->resample[job->is_deep](
                &converter->resampler, mix_row(job, y, slot, scratch_row(job, slot, ROW_GREY)),
                out);
            continue;
        }
        const void *mixed = mix_row(job, y, slot, out);
        if (mixed != out)
            memcpy(out, mixed, (size_t)converter->width << job->is_deep);
    }
}

static bool check_arguments(const ReticleConverter *converter, const ReticleImage *planes,
                            ReticleMix mix, const ReticleImage *grey, ReticleError *error)
{
    const ReticleImage shape = reticle_converter_grey_shape(converter);
    if (!grey->data || grey->width != shape.width || grey->height != shape.height ||
        grey->format != shape.format)
        return RETICLE_FAIL(error, INVALID, "the grey frame must be %dx%d %s, and have data",
                            shape.width, shape.height, reticle_format_info(shape.format)->name);
    for (int c = 0; c < 3; c++)
        if (!planes[converter->format.components[c].plane].data)
            return RETICLE_FAIL(error, INVALID, "plane %d of the %s frame has no data",
                                converter->format.components[c].plane, converter->format.name);
    if (!(gain_of(mix) > 0 && gain_of(mix) <= RETICLE_MAX_MIX_GAIN))
        return RETICLE_FAIL(error, INVALID,
                            "the magnitudes of a mix's weights must add up to more than 0 and at "
                            "most %d",
                            (int)RETICLE_MAX_MIX_GAIN);
    return true;
}

bool reticle_converter_run(ReticleConverter *converter, const ReticleImage *planes, ReticleMix mix,
                           const ReticleImage *grey, int n_threads, ReticleError *error)
{
    if (!check_arguments(converter, planes, mix, grey, error))
        return false;
    const CameraFormat *format = &converter->format;
    Job job = {
        .converter = converter,
        .dsp = camera_dsp_choose(),
        .planes = planes,
        .grey = grey,
        .is_deep = format->sample == RETICLE_FORMAT_U16,
        .takes_first_component = takes_first_component(converter, mix),
        /* A row of chroma has a sample of padding at each end. */
        .scratch_stride =
            round_up(((size_t)converter->width + 2) * sizeof(uint16_t), RETICLE_ALIGNMENT),
    };
    if (format->family == CAMERA_RGB)
        job.how[0][0] = rgb_weights(format, mix);
    else if (format->family == CAMERA_YUV)
        job.how[0][0] = yuv_weights(converter, mix);
    for (int i = 0; format->family == CAMERA_BAYER && i < 6; i++)
        job.how[i / 3][i % 3] = bayer_weights(format, mix, i % 3, i / 3);
    if (!reticle_scratch_reserve(&converter->rows,
                                 (size_t)reticle_parallel_slots(n_threads) * N_SCRATCH_ROWS,
                                 job.scratch_stride, error))
        return false;
    reticle_parallel_for(n_threads, divide_up((size_t)converter->height, ROWS_PER_TASK),
                         convert_rows, &job);
    return true;
}

bool reticle_converter_convert(ReticleConverter *converter, const ReticleImage *planes,
                               const double mix[3], const ReticleImage *grey, int n_threads,
                               ReticleError *error)
{
    const ReticleMix value = mix ? (ReticleMix){(float)mix[0], (float)mix[1], (float)mix[2]}
                                 : reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    return reticle_converter_run(converter, planes, value, grey, n_threads, error);
}

/* ---- Pictures ---- */

static bool check_planes(const ReticleImage planes[3], ReticleError *error)
{
    if (planes[0].format != RETICLE_FORMAT_U8 && planes[0].format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, UNSUPPORTED, "a picture must be U8 or U16");
    for (int c = 1; planes[1].data && c < 3; c++)
        if (planes[c].width != planes[0].width || planes[c].height != planes[0].height ||
            planes[c].format != planes[0].format)
            return RETICLE_FAIL(error, INVALID, "a picture's planes differ in size or format");
    return true;
}

bool reticle_camera_picture(const ReticleImage planes[3], ReticleMix mix, double pixel_aspect,
                            ReticleImage *grey, ReticleError *error)
{
    static const char *const names[2][2] = {{"GRAY8", "GRAY16_LE"}, {"GBR", "GBR_16LE"}};
    *grey = (ReticleImage){0};
    if (!check_planes(planes, error))
        return false;
    const bool has_colour = planes[1].data != NULL;
    ReticleConverter *converter =
        reticle_converter_new(names[has_colour][planes[0].format == RETICLE_FORMAT_U16],
                              planes[0].width, planes[0].height, error);
    bool converted = false;
    if (converter && reticle_converter_set_pixel_aspect(
                         converter, pixel_aspect == 0 ? 1 : pixel_aspect, error)) {
        const ReticleImage shape = reticle_converter_grey_shape(converter);
        const ReticleImage gbr[3] = {planes[1], planes[2], planes[0]};
        converted =
            reticle_image_alloc(grey, shape.width, shape.height, shape.format, error) &&
            reticle_converter_run(converter, has_colour ? gbr : planes, mix, grey, 1, error);
    }
    reticle_converter_free(converter);
    if (!converted) {
        reticle_free(grey->data);
        grey->data = NULL;
    }
    return converted;
}
