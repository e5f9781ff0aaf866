/* The random images and the comparisons of numbers.h. */
#include "numbers.h"

#include <math.h>

#include "core/pixel.h"

double some_number(Check *check, double limit)
{
    return reticle_random_uniform(&check->random, -limit, limit);
}

double pixel_at(const ReticleImage *image, int x, int y)
{
    return pixel_read(image->format, reticle_image_row(image, y), x);
}

ReticleImage some_image(Check *check, int width, int height, ReticleFormat format,
                        ReticleSentinel sentinel)
{
    const ReticleImage image = check_image(check, width, height, format);
    const bool is_integer = reticle_format_info(format)->is_integer,
               has_nan = check->round % 3 == 0;
    for (int i = 0; i < width * height; i++) {
        const int draw = check_int(check, 0, 300);
        const double value = draw == 0 && sentinel.enabled ? (double)sentinel.value
                             : is_integer                  ? pixel_at(&image, i % width, i / width)
                             : draw == 1 && has_nan        ? NAN
                                                           : some_number(check, 10);
        WITH_FORMAT(format, PIXEL(&image, Pixel, i % width, i / width) = (Pixel)value)
    }
    return image;
}

ReticleSentinel some_sentinel(Check *check, ReticleFormat format)
{
    const ReticleSentinel all[] = {
        {0}, {0}, reticle_sentinel_default(format), {true, 0}, {true, 7}};
    return all[check_int(check, 0, N_ELEMENTS(all) - 1)];
}

ReticleImage download_image(Check *check, ReticleImage device)
{
    device.data =
        check_gpu_fetch(check, device.data,
                        (size_t)device.stride * (size_t)(device.height - 1) +
                            (size_t)device.width * reticle_format_info(device.format)->size);
    return device;
}

void check_same(const ReticleImage *a, const ReticleImage *b)
{
    for (int i = 0; i < a->width * a->height; i++) {
        const double own = pixel_at(a, i % a->width, i / a->width),
                     other = pixel_at(b, i % a->width, i / a->width);
        CHECK_THAT(own == other || (isnan(own) && isnan(other)), "pixel %d: %g, not %g", i, own,
                   other);
    }
}
