/* The pictures of frames and projections: their automatic range, and pixels with no reading. */
#include <math.h>

#include "check.h"
#include "view/view.h"

#define BLACK 0xff000000
#define WHITE 0xffffffff

static const ReticleViewSettings automatic = {-INFINITY, INFINITY, RETICLE_VIEW_LINEAR,
                                              RETICLE_COLORMAP_GRAY, false};

static bool is_grey(uint32_t colour)
{
    return (colour & 0xff) == (colour >> 16 & 0xff);
}

static void the_automatic_range_ignores_hot_pixels(Check *check)
{
    const ReticleImage frame = check_image(check, 101, 50, RETICLE_FORMAT_U32),
                       picture = check_image(check, 101, 50, RETICLE_FORMAT_U32);
    for (int y = 0; y < 50; y++)
        for (int x = 0; x <= 100; x++)
            PIXEL(&frame, uint32_t, x, y) = (uint32_t)x;
    PIXEL(&frame, uint32_t, 7, 7) = 4000000000;
    PIXEL(&frame, uint32_t, 8, 7) = UINT32_MAX;
    reticle_view_frame(&frame, reticle_sentinel_default(RETICLE_FORMAT_U32), &automatic, &picture,
                       0);
    CHECK(PIXEL(&picture, uint32_t, 0, 0) == BLACK &&
          PIXEL(&picture, uint32_t, 50, 0) == 0xff808080 &&
          PIXEL(&picture, uint32_t, 100, 0) == WHITE);
    CHECK(PIXEL(&picture, uint32_t, 7, 7) == WHITE && !is_grey(PIXEL(&picture, uint32_t, 8, 7)));
}

static void nan_and_infinities_are_drawn(Check *check)
{
    float values[5] = {NAN, -INFINITY, INFINITY, 1, 100};
    uint32_t colours[5];
    const ReticleImage frame = reticle_image_packed(values, 5, 1, RETICLE_FORMAT_F32),
                       picture = reticle_image_packed(colours, 5, 1, RETICLE_FORMAT_U32);
    reticle_view_frame(
        &frame, (ReticleSentinel){0},
        &(ReticleViewSettings){0, 1000, RETICLE_VIEW_LOG, RETICLE_COLORMAP_GRAY, false}, &picture,
        1);
    CHECK(!is_grey(colours[0]) && colours[1] == BLACK && colours[2] == WHITE);
    CHECK((colours[4] & 0xff) > 160 && (colours[4] & 0xff) < 180);
}

static void each_plane_of_a_projection_is_shown(Check *check)
{
    int64_t sum[3] = {0, 40, 20};
    uint32_t count[3] = {0, 4, 1}, colours[3];
    uint8_t max[3] = {0, 30, 20};
    const ReticleProjection projection = {sum, count, max, 3, 1, RETICLE_FORMAT_U8};
    const ReticleImage picture = reticle_image_packed(colours, 3, 1, RETICLE_FORMAT_U32);
    const uint32_t expected[] = {[RETICLE_VIEW_MEAN] = 10,
                                 [RETICLE_VIEW_SUM] = 40,
                                 [RETICLE_VIEW_MAX] = 30,
                                 [RETICLE_VIEW_COUNT] = 4};
    for (size_t plane = 0; plane < N_ELEMENTS(expected); plane++) {
        reticle_view_projection(&projection, (ReticleViewPlane)plane,
                                &(ReticleViewSettings){.min = 0, .max = 256}, &picture, 1);
        CHECK((colours[1] & 0xff) == expected[plane] &&
              is_grey(colours[0]) == (plane == RETICLE_VIEW_COUNT));
    }
}

static const CheckCase view_cases[] = {
    {"view: the automatic range ignores hot pixels", the_automatic_range_ignores_hot_pixels, 0},
    {"view: NaN and infinities are drawn", nan_and_infinities_are_drawn, 0},
    {"view: each plane of a projection is shown", each_plane_of_a_projection_is_shown, 0},
    {0},
};
CHECK_REGISTER(view_cases)
