/* Masks against their definitions, and the test for a PILATUS's marks. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "core/marks.h"
#include "fold/fold.h"
#include "fold/variance.h"
#include "mask/mask.h"

static ReticleImage filled(Check *check, int width, int height, int32_t value)
{
    const ReticleImage frame = check_image(check, width, height, RETICLE_FORMAT_S32);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            PIXEL(&frame, UnalignedS32, x, y) = value;
    return frame;
}

static void add_noise(Check *check, const ReticleImage *frame, float sigma)
{
    for (int y = 0; y < frame->height; y++)
        for (int x = 0; x < frame->width; x++)
            PIXEL(frame, UnalignedS32, x, y) +=
                (int32_t)lrintf(sigma * reticle_random_normal(&check->random));
}

static ReticleProjection fold_frames(Check *check, const ReticleImage *frames, int n, void *squares)
{
    const int width = frames->width, height = frames->height;
    void *memory =
        check_alloc(check, round_up(reticle_projection_size(width, height, frames->format), 8));
    ReticleFold *fold = reticle_fold_new(memory, width, height, frames->format, NULL);
    CHECK(reticle_fold_keep_squares(fold, squares, NULL));
    CHECK(reticle_fold_add(fold, frames, n, reticle_sentinel_default(frames->format), 1, NULL));
    reticle_fold_finish(fold);
    return reticle_projection_view(memory, width, height, frames->format);
}

static uint8_t *random_marks(Check *check, size_t n, int rarity)
{
    uint8_t *marks = check_alloc(check, n);
    for (size_t i = 0; i < n; i++)
        marks[i] = check_int(check, 1, rarity) == 1;
    return marks;
}

static void the_margin_is_a_disc_round_each_shadow_pixel(Check *check)
{
    const int width = check_awkward(check, 50), height = check_awkward(check, 40),
              margin = check_int(check, 0, 12);
    const size_t n_pixels = (size_t)width * (size_t)height;
    const ReticleImage frame = filled(check, width, height, 5);
    const ReticleProjection projection = fold_frames(check, &frame, 1, NULL);
    const uint8_t *shadow = random_marks(check, n_pixels, 150);
    uint8_t *mask = check_alloc(check, n_pixels);
    ReticleMaskMaker *maker = reticle_mask_maker_new(NULL);
    CHECK(!reticle_mask_maker_set_shadow(maker, shadow, RETICLE_MASK_MAX_MARGIN + 1, NULL));
    CHECK(reticle_mask_maker_set_shadow(maker, shadow, margin, NULL));
    CHECK(reticle_mask_make(maker, &projection, mask, check->n_threads, NULL));
    uint64_t n_left = reticle_mask_count(maker, RETICLE_MASKED_SHADOW);
    reticle_mask_maker_free(maker);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            bool is_near = false;
            for (int v = max_int(y - margin, 0); v <= min_int(y + margin, height - 1); v++)
                for (int u = max_int(x - margin, 0); u <= min_int(x + margin, width - 1); u++)
                    is_near |= shadow[v * width + u] &&
                               (u - x) * (u - x) + (v - y) * (v - y) <= margin * margin;
            CHECK_THAT(mask[y * width + x] == is_near, "pixel (%d, %d)", x, y);
            n_left -= is_near;
        }
    }
    CHECK(n_left == 0);
}

static void each_defect_is_counted_for_its_own_cause(Check *check)
{
    enum {
        WIDTH = 45,
        HEIGHT = 50,
        N_FRAMES = 30
    };
    ReticleImage frames[N_FRAMES];
    for (int i = 0; i < N_FRAMES; i++) {
        frames[i] = filled(check, WIDTH, HEIGHT, 25);
        add_noise(check, &frames[i], 5);
        PIXEL(&frames[i], UnalignedS32, 0, 15) += 300;
        PIXEL(&frames[i], UnalignedS32, 20, 16) = 25;
        PIXEL(&frames[i], UnalignedS32, 30, HEIGHT - 1) += i % 2 ? 60 : -60;
        PIXEL(&frames[i], UnalignedS32, 10, 30) = INT32_MIN;
        PIXEL(&frames[i], UnalignedS32, 30, 30) += i == 7 ? 9000 : 0;
        memset(reticle_image_row(&frames[i], 40), 0, WIDTH * sizeof(int32_t));
    }
    void *squares = check_alloc(check, reticle_squares_size(WIDTH, HEIGHT, RETICLE_FORMAT_S32));
    const ReticleProjection projection = fold_frames(check, frames, N_FRAMES, squares);
    uint8_t mask[HEIGHT][WIDTH];
    ReticleMaskMaker *maker = reticle_mask_maker_new(NULL);
    reticle_mask_maker_set_squares(maker, squares);
    CHECK(reticle_mask_make(maker, &projection, mask[0], check->n_threads, NULL));
    CHECK(mask[15][0] && mask[16][20] && mask[HEIGHT - 1][30] && mask[30][10] && mask[40][3]);
    CHECK(reticle_mask_count(maker, RETICLE_MASKED_BAD) == WIDTH + 1);
    for (ReticleMaskCause cause = RETICLE_MASKED_STUCK; cause <= RETICLE_MASKED_NOISY; cause++)
        CHECK_THAT(reticle_mask_count(maker, cause) == 1, "cause %d", cause);
    reticle_mask_maker_free(maker);
    check_record(mask, sizeof mask);
}

static void the_empty_lines_of_a_weak_exposure_are_no_gaps(Check *check)
{
    const ReticleImage frame = filled(check, 200, 200, 0);
    for (int i = 0; i < 400; i++)
        PIXEL(&frame, UnalignedS32, check_int(check, 0, 199), check_int(check, 0, 199))++;
    const ReticleProjection projection = fold_frames(check, &frame, 1, NULL);
    ReticleMaskMaker *maker = reticle_mask_maker_new(NULL);
    CHECK(reticle_mask_make(maker, &projection, check_alloc(check, 40000), 1, NULL));
    CHECK(reticle_mask_count(maker, RETICLE_MASKED_BAD) == 0);
    reticle_mask_maker_free(maker);
}

static void add_rectangle(void *image, ReticleRect rectangle)
{
    for (int y = rectangle.y; y < rectangle.y + rectangle.height; y++)
        for (int x = rectangle.x; x < rectangle.x + rectangle.width; x++)
            PIXEL(image, uint8_t, x, y)++;
}

static void the_rectangles_cover_each_masked_pixel_once(Check *check)
{
    const int width = check_awkward(check, 20), height = check_awkward(check, 20);
    const size_t n_pixels = (size_t)width * (size_t)height;
    const uint8_t *mask = random_marks(check, n_pixels, check_int(check, 1, 3));
    ReticleImage covered = reticle_image_packed(memset(check_alloc(check, n_pixels), 0, n_pixels),
                                                width, height, RETICLE_FORMAT_U8);
    CHECK(reticle_mask_to_rectangles(mask, width, height, add_rectangle, &covered, NULL));
    CHECK(memcmp(covered.data, mask, n_pixels) == 0);
}

static bool has_marks(const ReticleImage *frame)
{
    return reticle_has_negative_marks(frame, reticle_sentinel_default(frame->format));
}

static void gaps_and_bad_pixels_are_marks(Check *check)
{
    const ReticleImage blank = filled(check, 60, 50, 0), bright = filled(check, 60, 50, 40);
    CHECK(!has_marks(&blank));
    PIXEL(&blank, UnalignedS32, 3, 3) = -2;
    CHECK(has_marks(&blank));
    for (int y = 0; y < 50; y++)
        PIXEL(&blank, UnalignedS32, 20, y) = -1;
    PIXEL(&blank, UnalignedS32, 4, 4) = INT32_MIN;
    CHECK(has_marks(&blank));
    PIXEL(&bright, UnalignedS32, 5, 5) = -1;
    CHECK(has_marks(&bright));
    PIXEL(&bright, UnalignedS32, 6, 6) = -3;
    CHECK(!has_marks(&bright));
}

static void read_noise_is_no_mark(Check *check)
{
    for (int mean = -1; mean <= 1; mean++) {
        for (int tenths = 2; tenths < 20; tenths++) {
            const ReticleImage frame = filled(check, 60, 50, mean);
            add_noise(check, &frame, (float)tenths / 10);
            CHECK_THAT(!has_marks(&frame), "a mean of %d, and %d tenths of noise", mean, tenths);
        }
    }
}

static const CheckCase mask_cases[] = {
    {"mask: the margin is a disc round each shadow pixel",
     the_margin_is_a_disc_round_each_shadow_pixel, 12},
    {"mask: each defect is counted for its own cause", each_defect_is_counted_for_its_own_cause, 2},
    {"mask: the empty lines of a weak exposure are no gaps",
     the_empty_lines_of_a_weak_exposure_are_no_gaps, 0},
    {"mask: the rectangles cover each masked pixel once",
     the_rectangles_cover_each_masked_pixel_once, 20},
    {"mask: gaps and bad pixels are marks", gaps_and_bad_pixels_are_marks, 0},
    {"mask: read noise is no mark", read_noise_is_no_mark, 0},
    {0},
};
CHECK_REGISTER(mask_cases)
