/* Uses the kernels without GStreamer: trains a model on a drawn part, and finds a rotated copy of
 * the part in a scene. The file compiles as C and as C++.
 *
 *     cc kernels.c $(pkg-config --cflags --libs reticle) -lm && ./a.out
 */
#include <math.h>
#include <reticle/reticle.h>
#include <stdio.h>

/* Draws a bright bar with a hole near one end, centred on (x, y). */
static void draw_part(const ReticleImage *image, double x, double y, double degrees)
{
    const double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    for (int row = 0; row < image->height; row++) {
        uint8_t *pixels = (uint8_t *)reticle_image_row(image, row);
        for (int column = 0; column < image->width; column++) {
            const double u = (column - x) * cosine - (row - y) * sine,
                         v = (column - x) * sine + (row - y) * cosine;
            const double depth = fmin(fmin(50 - fabs(u), 25 - fabs(v)), hypot(u - 25, v) - 12);
            pixels[column] = (uint8_t)(120 + 80 * tanh(depth));
        }
    }
}

int main(void)
{
    static uint8_t model_pixels[81][131], scene_pixels[480][640];
    const ReticleImage picture = reticle_image_packed(model_pixels, 131, 81, RETICLE_FORMAT_U8),
                       scene = reticle_image_packed(scene_pixels, 640, 480, RETICLE_FORMAT_U8);
    draw_part(&picture, 65, 40, 0);
    draw_part(&scene, 412.3, 220.7, 31.5);

    ReticleError error;
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, &error);
    const ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    ReticlePm2dMatcher *matcher = model ? reticle_pm2d_matcher_new(&target, 1, &error) : NULL;
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dResult result;
    const bool searched =
        matcher && reticle_pm2d_matcher_find(matcher, &scene, NULL, &options, &result, 0, &error);
    if (!searched)
        fprintf(stderr, "%s\n", error.message);
    for (size_t i = 0; searched && i < result.n_matches; i++)
        printf("x=%.1f y=%.1f angle=%.1f\n", result.matches[i].x, result.matches[i].y,
               result.matches[i].angle);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    return !searched;
}
