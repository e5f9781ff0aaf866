/* The conversion of camera frames to grey, the choice of a mix, and glints in 16-bit frames. */
#include <math.h>
#include <string.h>

#include "camera/mix.h"
#include "camera/samples.h"
#include "check.h"
#include "core/convert.h"

#define LUMA reticle_mix_of_channel(RETICLE_CHANNEL_LUMA)

static int sample(const ReticleImage *plane, int x, int y)
{
    if (plane->format == RETICLE_FORMAT_U16)
        return PIXEL(plane, UnalignedU16, x, y);
    return PIXEL(plane, uint8_t, x, y);
}

static void set_sample(const ReticleImage *plane, int x, int y, double value)
{
    if (plane->format == RETICLE_FORMAT_U16)
        PIXEL(plane, UnalignedU16, x, y) = (uint16_t)lround(value);
    else
        PIXEL(plane, uint8_t, x, y) = (uint8_t)lround(value);
}

static ReticleMix random_mix(Check *check)
{
    const ReticleMix extremes[] = {{3, 0, 0}, {0, -3, 0}, {0, 0, 3}, {1.5F, -1.5F, 0}};
    if (check_int(check, 0, 3) == 0)
        return extremes[check_int(check, 0, N_ELEMENTS(extremes) - 1)];
    return (ReticleMix){(float)check_int(check, 1, 64) / 64, (float)check_int(check, -64, 64) / 64,
                        (float)check_int(check, -64, 64) / 64};
}

/* Converts a frame, records the result, and frees the converter. */
static ReticleImage convert(Check *check, ReticleConverter *converter, const ReticleImage *planes,
                            ReticleMix mix)
{
    CHECK(converter);
    const ReticleImage shape = reticle_converter_grey_shape(converter),
                       grey = check_image(check, shape.width, shape.height, shape.format);
    const double weights[3] = {mix.red, mix.green, mix.blue};
    CHECK(reticle_converter_convert(converter, planes, weights, &grey, check->n_threads, NULL));
    reticle_converter_free(converter);
    check_record_image(&grey);
    return grey;
}

/* Compares a grey pixel with camera.h's definition. The weights have 12 bits after the point. */
static void check_mixed(const ReticleImage *grey, int x, int y, ReticleMix mix, const double *rgb,
                        double tolerance)
{
    const double top = (double)reticle_format_info(grey->format)->highest;
    const double negative = -fminf(mix.red, 0) - fminf(mix.green, 0) - fminf(mix.blue, 0);
    const double black = top * negative / (fabsf(mix.red) + fabsf(mix.green) + fabsf(mix.blue));
    const double exact = black + mix.red * rgb[0] + mix.green * rgb[1] + mix.blue * rgb[2];
    CHECK_THAT(fabs(sample(grey, x, y) - fmin(fmax(exact, 0), top)) <= tolerance + top * 5 / 4096,
               "pixel (%d, %d) is %d, not %g", x, y, sample(grey, x, y), exact);
}

static void rgb_is_mixed_as_defined(Check *check)
{
    static const char *const names[] = {"RGB",       "BGR",  "RGBx",    "RGBA", "BGRx",
                                        "BGRA",      "xRGB", "ARGB",    "xBGR", "ABGR",
                                        "RGBA64_LE", "GBR",  "GBR_16LE"};
    const char *name = names[(size_t)check->round % N_ELEMENTS(names)];
    const int width = check_awkward(check, 150), height = check_awkward(check, 80);
    const bool is_planar = name[0] == 'G';
    const int step = is_planar ? 1 : min_int((int)strlen(name), 4);
    ReticleImage planes[3];
    for (int i = 0; i < 3; i++)
        planes[i] = check_image(check, width * step, height,
                                strstr(name, "LE") ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    const ReticleMix mix = random_mix(check);
    const ReticleImage grey =
        convert(check, reticle_converter_new(name, width, height, NULL), planes, mix);
    for (int i = 0; check->is_reference && i < width * height; i++) {
        const int x = i % width, y = i / width;
        double rgb[3];
        for (int c = 0; c < 3; c++) {
            const int at = (int)(strchr(name, "RGB"[c]) - name);
            rgb[c] = is_planar ? sample(&planes[at], x, y) : sample(planes, x * step + at, y);
        }
        check_mixed(&grey, x, y, mix, rgb, 0.5);
    }
}

/* Returns the index that mirrors `i` into 0 to n - 1. */
static int mirrored(int i, int n)
{
    return i >= n ? 2 * n - 2 - i : max_int(i, -i);
}

static void a_mosaic_is_mixed_as_its_interpolated_colours(Check *check)
{
    static const char *const names[] = {"rggb",     "bggr",     "grbg",     "gbrg",
                                        "rggb10le", "bggr12le", "grbg14le", "gbrg16le"};
    const char *name = names[(size_t)check->round % N_ELEMENTS(names)];
    const int width = check_awkward(check, 150) + 1, height = check_awkward(check, 80) + 1;
    const ReticleImage mosaic =
        check_image(check, width, height, name[4] ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    const ReticleMix mix = random_mix(check);
    const ReticleImage grey =
        convert(check, reticle_converter_new(name, width, height, NULL), &mosaic, mix);
    CHECK(width > 1);
    for (int i = 0; check->is_reference && i < width * height; i++) {
        double rgb[3] = {0}, weights[3] = {0};
        for (int k = 0; k < 9; k++) {
            const int x = mirrored(i % width + k % 3 - 1, width),
                      y = mirrored(i / width + k / 3 - 1, height);
            const ptrdiff_t c = (ptrdiff_t)strcspn("rgb", (char[]){name[y % 2 * 2 + x % 2], 0});
            const double weight = (1 + k % 3 % 2) * (1 + k / 3 % 2);
            rgb[c] += weight * sample(&mosaic, x, y);
            weights[c] += weight;
        }
        for (int c = 0; c < 3; c++)
            rgb[c] /= weights[c];
        check_mixed(&grey, i % width, i / width, mix, rgb, 0.5);
    }
}

/* U and V are planes that slope, so interpolation gives their exact values. */
static void yuv_is_mixed_as_its_colours(Check *check)
{
    static const struct {
        const char *name;
        int x_factor, y_factor;
        int plane[3], offset[3], step[3]; /* of Y, U and V */
    } formats[] = {
        {"YUY2", 2, 1, {0, 0, 0}, {0, 1, 3}, {2, 4, 4}},
        {"UYVY", 2, 1, {0, 0, 0}, {1, 0, 2}, {2, 4, 4}},
        {"I420", 2, 2, {0, 1, 2}, {0, 0, 0}, {1, 1, 1}},
        {"NV21", 2, 2, {0, 1, 1}, {0, 1, 0}, {1, 2, 2}},
        {"NV24", 1, 1, {0, 1, 1}, {0, 0, 1}, {1, 2, 2}},
    };
    const __typeof__(formats[0]) format = formats[(size_t)check->round % N_ELEMENTS(formats)];
    const int width = check_awkward(check, 70), height = check_awkward(check, 70);
    const int columns = (width + format.x_factor - 1) / format.x_factor,
              rows = (height + format.y_factor - 1) / format.y_factor;
    const bool is_full = check_int(check, 0, 1), is_cosited = check_int(check, 0, 1);
    ReticleImage planes[3] = {check_image(check, width, height, RETICLE_FORMAT_U8)};
    for (int c = 1; c < 3; c++)
        planes[format.plane[c]] =
            check_image(check, columns * format.step[c], rows, RETICLE_FORMAT_U8);
    for (int i = 0; i < columns * rows; i++) {
        const int x = i % columns, y = i / columns;
        set_sample(&planes[format.plane[1]], format.offset[1] + x * format.step[1], y,
                   20 + 3 * x * format.x_factor);
        set_sample(&planes[format.plane[2]], format.offset[2] + x * format.step[2], y,
                   230 - 3 * y * format.y_factor);
    }
    const double kr = 0.2126, kb = 0.0722;
    const ReticleMix mix = {0.5F, (float)check_int(check, -4, 4) / 8, -0.25F};
    ReticleConverter *converter = reticle_converter_new(format.name, width, height, NULL);
    CHECK(reticle_converter_set_yuv(converter, kr, kb, is_full, is_cosited, NULL));
    const ReticleImage grey = convert(check, converter, planes, mix),
                       luma =
                           convert(check, reticle_converter_new(format.name, width, height, NULL),
                                   planes, LUMA);
    for (int i = 0; i < width * height; i++) {
        const int x = i % width, y = i / width;
        const int stored = sample(planes, format.offset[0] + x * format.step[0], y);
        CHECK(sample(&luma, x, y) == stored);
        if (x == 0 || y == 0 || x == width - 1 || y == height - 1)
            continue;
        const double chroma_gain = is_full ? 1 : 255.0 / 224;
        const double own_x = x - (is_cosited ? 0 : (format.x_factor - 1) / 2.0),
                     own_y = y - (format.y_factor - 1) / 2.0;
        const double level = is_full ? stored : (stored - 16) * 255.0 / 219,
                     blue = level + 2 * (1 - kb) * chroma_gain * (20 + 3 * own_x - 128),
                     red = level + 2 * (1 - kr) * chroma_gain * (230 - 3 * own_y - 128);
        const double green = (level - kr * red - kb * blue) / (1 - kr - kb);
        check_mixed(&grey, x, y, mix, (double[]){red, green, blue}, 1.4);
    }
}

static void square_pixels_lie_where_the_converter_says(Check *check)
{
    static const double aspects[] = {8.0 / 9, 32.0 / 27, 2, 0.5, 0.125, 8};
    const double aspect = aspects[(size_t)check->round % N_ELEMENTS(aspects)];
    const int width = check_awkward(check, 120), height = check_awkward(check, 70);
    const bool is_deep = check_int(check, 0, 1);
    const double slope = is_deep ? 500 : 2;
    const ReticleImage ramp =
        check_image(check, width, height, is_deep ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    for (int i = 0; i < width * height; i++)
        set_sample(&ramp, i % width, i / width, slope * (i % width));
    ReticleConverter *converters[2];
    for (int i = 0; i < 2; i++) {
        converters[i] = reticle_converter_new(is_deep ? "GRAY16_LE" : "GRAY8", width, height, NULL);
        CHECK(reticle_converter_set_pixel_aspect(converters[i], aspect, NULL));
    }
    const ReticleImage grey = convert(check, converters[0], &ramp, LUMA);
    ReticleConverter *for_noise = reticle_converter_new("BGR", width, height, NULL);
    CHECK(reticle_converter_set_pixel_aspect(for_noise, aspect, NULL));
    const ReticleImage noise = check_image(check, 3 * width, height, RETICLE_FORMAT_U8);
    convert(check, for_noise, &noise, LUMA);
    CHECK(grey.width == max_int((int)lround(width * aspect), 1));
    const double reach = 2 * fmax(1 / aspect, 1);
    for (int column = 0; column < grey.width; column++) {
        double x = column, y = 0;
        reticle_converter_to_frame(converters[1], &x, &y);
        CHECK(x < reach || x > width - 1 - reach ||
              fabs(sample(&grey, column, height - 1) - slope * x) <= 0.5 + 0.02 * slope);
        reticle_converter_to_grey(converters[1], &x, &y);
        CHECK(fabs(x - column) < 1e-9);
    }
    reticle_converter_free(converters[1]);
}

static void bad_arguments_are_refused(Check *check)
{
    ReticleError error;
    CHECK(!reticle_converter_new("rggb11le", 8, 8, &error) && strstr(error.message, "rggb11le"));
    CHECK(!reticle_converter_new("rggb", 1, 8, &error) && strstr(error.message, "2x2"));
    CHECK(!reticle_converter_new("RGB", 0, 8, NULL));
    ReticleConverter *converter = reticle_converter_new("GBR", 8, 8, NULL);
    CHECK(!reticle_converter_set_pixel_aspect(converter, 9, NULL));
    CHECK(!reticle_converter_set_pixel_aspect(converter, NAN, NULL));
    const ReticleImage plane = check_image(check, 8, 8, RETICLE_FORMAT_U8),
                       small = check_image(check, 7, 8, RETICLE_FORMAT_U8),
                       planes[3] = {plane, plane, plane};
    CHECK(!reticle_converter_run(converter, planes, LUMA, &small, 1, NULL));
    CHECK(!reticle_converter_run(converter, (ReticleImage[3]){plane}, LUMA, &plane, 1, NULL));
    CHECK(!reticle_converter_run(converter, planes, (ReticleMix){0, 0, 0}, &plane, 1, NULL));
    CHECK(!reticle_converter_run(converter, planes, (ReticleMix){2, -2, 0}, &plane, 1, NULL));
    reticle_converter_free(converter);
}

/* Chooses the mix for a rectangle on a ground, with noise. `gain` above 1 makes the picture U16. */
static ReticleMix mix_for(Check *check, const int *part, const int *ground, int gain)
{
    const int width = check_int(check, 40, 300), height = check_int(check, 40, 300);
    ReticleImage planes[3];
    for (int c = 0; c < 3; c++) {
        planes[c] =
            check_image(check, width, height, gain > 1 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
        const ReticleRect inside = {width / 4, height / 4, width / 2, height / 2};
        for (int i = 0; i < width * height; i++) {
            const int *colour = reticle_rect_contains(inside, i % width, i / width) ? part : ground;
            set_sample(&planes[c], i % width, i / width,
                       gain * (colour[c] + check_int(check, -4, 4)));
        }
    }
    return reticle_mix_choose(planes, NULL);
}

static void a_mix_is_chosen_only_for_an_edge_that_luma_lacks(Check *check)
{
    static const int violet[] = {170, 76, 200}, green[] = {60, 160, 60}, red[] = {250, 10, 10},
                     white[] = {250, 250, 250}, grey[] = {120, 120, 120},
                     lighter[] = {135, 135, 135};
    const int gain = check->round % 2 ? 16 : 1;
    const ReticleMix mix = mix_for(check, violet, green, gain);
    const float step = mix.red * (float)(violet[0] - green[0]) +
                       mix.green * (float)(violet[1] - green[1]) +
                       mix.blue * (float)(violet[2] - green[2]);
    CHECK_THAT(fabsf(step) > 90, "the step is %g", step);
    check_record(&mix, sizeof mix);
    CHECK(reticle_mix_equal(mix_for(check, red, white, gain), LUMA));
    CHECK(reticle_mix_equal(mix_for(check, grey, lighter, gain), LUMA));
    CHECK(reticle_mix_equal(mix_for(check, green, green, gain), LUMA));
}

static void any_picture_gives_a_usable_mix(Check *check)
{
    const int longest = check->round % 2 ? 3000 : 70;
    const int width = check_awkward(check, longest), height = check_awkward(check, 9000 / longest);
    ReticleImage planes[3];
    for (int c = 0; c < 3; c++)
        planes[c] = check_image(check, width, height, RETICLE_FORMAT_U8);
    const ReticleImage mask = check_image(check, width, height, RETICLE_FORMAT_U8);
    for (int y = 0; check->round % 3 == 0 && y < height; y++)
        memset(reticle_image_row(&mask, y), 0, (size_t)width);
    const ReticleMix mix = reticle_mix_choose(planes, &mask);
    convert(check, reticle_converter_new("GBR", width, height, NULL), planes, mix);
}

static void fill(const ReticleImage *frame, ReticleRect rect, int value, Check *check)
{
    for (int i = 0; i < rect.width * rect.height; i++)
        set_sample(frame, rect.x + i % rect.width, rect.y + i / rect.width,
                   value + check_int(check, 0, 7));
}

static void glints_and_dead_clusters_leave_a_part_its_contrast(Check *check)
{
    const int width = check_int(check, 240, 400), height = check_int(check, 180, 260);
    const ReticleImage wide = check_image(check, width, height, RETICLE_FORMAT_U16),
                       narrow = check_image(check, width, height, RETICLE_FORMAT_U8);
    fill(&wide, reticle_image_bounds(&wide), 9000, check);
    fill(&wide, (ReticleRect){50, 60, 110, 80}, 9320, check);
    const int side = check_int(check, 3, 14);
    if (check->round % 3 != 0)
        fill(&wide, (ReticleRect){check_int(check, 0, width - side), 20, side, side}, 65520, check);
    if (check->round % 3 != 1)
        fill(&wide, (ReticleRect){check_int(check, 0, width - side), 160, side, side}, 0, check);
    const float gain = reticle_convert_to_8bit(&wide, &narrow, check->n_threads);
    check_record_image(&narrow);
    const int step = sample(&narrow, 100, 100) - sample(&narrow, 20, 100);
    CHECK_THAT(step > 175 && fabsf((float)step - 320 * gain) < 8, "the step is %d", step);
}

static void a_small_bright_part_is_no_glint(Check *check)
{
    const ReticleImage wide = check_image(check, 640, 480, RETICLE_FORMAT_U16),
                       narrow = check_image(check, 640, 480, RETICLE_FORMAT_U8);
    fill(&wide, reticle_image_bounds(&wide), 100, check);
    fill(&wide, (ReticleRect){300, 200, 24, 24}, 60000, check);
    fill(&wide, (ReticleRect){308, 208, 8, 8}, 30000, check);
    reticle_convert_to_8bit(&wide, &narrow, 1);
    CHECK(sample(&narrow, 302, 202) >= 250 && fabs(sample(&narrow, 312, 212) - 127.0) <= 2);
}

static void outliers_do_not_squeeze_a_picture_of_floats(Check *check)
{
    enum {
        SIDE = 100
    };
    float *values = check_alloc(check, sizeof(float) * SIDE * SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = i % SIDE < SIDE / 2 ? -0.25F : 0.5F;
    memcpy(values + 500, (float[]){1e30F, NAN, -INFINITY, -1e20F}, 4 * sizeof(float));
    const ReticleImage image = reticle_image_packed(values, SIDE, SIDE, RETICLE_FORMAT_F32),
                       levels = check_image(check, SIDE, SIDE, RETICLE_FORMAT_U16);
    reticle_samples_quantise(&image, reticle_samples_choose_scale(&image, false), &levels);
    CHECK(sample(&levels, SIDE - 1, 0) - sample(&levels, 0, 0) >= 500);
}

static const CheckCase camera_cases[] = {
    {"camera: RGB is mixed as defined", rgb_is_mixed_as_defined, 39},
    {"camera: a mosaic is mixed as its interpolated colours",
     a_mosaic_is_mixed_as_its_interpolated_colours, 24},
    {"camera: YUV is mixed as its colours", yuv_is_mixed_as_its_colours, 30},
    {"camera: square pixels lie where the converter says",
     square_pixels_lie_where_the_converter_says, 24},
    {"camera: bad arguments are refused", bad_arguments_are_refused, 0},
    {"camera: a mix is chosen only for an edge that luma lacks",
     a_mix_is_chosen_only_for_an_edge_that_luma_lacks, 4},
    {"camera: any picture gives a usable mix", any_picture_gives_a_usable_mix, 12},
    {"camera: glints and dead clusters leave a part its contrast",
     glints_and_dead_clusters_leave_a_part_its_contrast, 12},
    {"camera: a small bright part is no glint", a_small_bright_part_is_no_glint, 0},
    {"camera: outliers do not squeeze a picture of floats",
     outliers_do_not_squeeze_a_picture_of_floats, 0},
    {0},
};
CHECK_REGISTER(camera_cases)
