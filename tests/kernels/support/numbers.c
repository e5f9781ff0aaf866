/* Random images in any format, and comparisons of them. */
#include "numbers.h"

#include <math.h>

#include "core/pixel.h"

double some_number(Check *check, double most)
{
    return reticle_random_uniform(&check->random, -most, most);
}

double at(const ReticleImage *image, int x, int y)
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
        const int fate = check_int(check, 0, 300);
        const double value = fate == 0 && sentinel.enabled ? (double)sentinel.value
                             : is_integer                  ? at(&image, i % width, i / width)
                             : fate == 1 && has_nan        ? NAN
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

ReticleImage fetched(Check *check, ReticleImage there)
{
    there.data = check_gpu_fetch(check, there.data,
                                 (size_t)there.stride * (size_t)(there.height - 1) +
                                     (size_t)there.width * reticle_format_info(there.format)->size);
    return there;
}

void check_same(const ReticleImage *a, const ReticleImage *b)
{
    for (int i = 0; i < a->width * a->height; i++) {
        const double own = at(a, i % a->width, i / a->width),
                     other = at(b, i % a->width, i / a->width);
        CHECK_THAT(own == other || (isnan(own) && isnan(other)), "pixel %d: %g, not %g", i, own,
                   other);
    }
}
