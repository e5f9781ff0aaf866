/* The trainer and its model files, as an application in C uses them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "pm2d/recipe.h"
#include "pm2d/trainer.h"
#include "shapes.h"

static const Wheel keyed_gear = {
    .radius = 40, .n_teeth = 5, .tooth_height = 8, .hole_radius = 12, .key_radius = 5};

static ReticlePm2dTrainer *trainer_of(const ReticleImage *pictures, int n)
{
    ReticleError error;
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(&error);
    for (int i = 0; i < n; i++)
        CHECK_THAT(reticle_pm2d_trainer_add_picture(trainer, &pictures[i], 1, NULL, NULL, &error),
                   "%s", error.message);
    return trainer;
}

static ReticlePm2dModelInfo train(ReticlePm2dTrainer *trainer)
{
    ReticleError error;
    ReticlePm2dModel *model = reticle_pm2d_trainer_train(trainer, &error);
    CHECK_THAT(model, "%s", error.message);
    const ReticlePm2dModelInfo info = reticle_pm2d_model_info(model);
    reticle_pm2d_model_free(model);
    return info;
}

static int grey_near(const ReticleImage *image, double x, double y)
{
    return ((const uint8_t *)reticle_image_row(image, (int)lrint(y)))[lrint(x)];
}

static void the_alignment_takes_the_first_picture_onto_another(Check *check)
{
    const WheelScene scene = wheel_scene(check, &keyed_gear, 1, 1);
    const ReticleImage pictures[] = {wheel_picture(check, &keyed_gear), scene.frame};
    ReticlePm2dTrainer *trainer = trainer_of(pictures, 2);
    double m[6];
    CHECK(!reticle_pm2d_trainer_alignment(trainer, 1, m));
    train(trainer);
    /* A crop moves the first picture's pixels, and the alignment must follow. */
    const ReticleRect rect = {3, 2, pictures->width - 5, pictures->height - 4};
    CHECK(reticle_pm2d_trainer_crop(trainer, rect, NULL));
    CHECK(reticle_pm2d_trainer_alignment(trainer, 1, m));
    CHECK(fabs(remainder(atan2(m[1], m[0]) * 180 / M_PI - scene.poses[0].angle, 360)) < 0.2);

    ReticleImage first[3], second[3];
    CHECK(reticle_pm2d_trainer_picture(trainer, 0, first) == 1);
    CHECK(reticle_pm2d_trainer_picture(trainer, 1, second) == 1);
    int n = 0, difference = 0;
    for (int y = 0; y < rect.height; y++) {
        for (int x = 0; x < rect.width; x++) {
            if (hypot(x - rect.width / 2.0, y - rect.height / 2.0) > keyed_gear.radius)
                continue;
            n++;
            difference += abs(grey_near(first, x, y) - grey_near(second, m[0] * x + m[1] * y + m[2],
                                                                 m[3] * x + m[4] * y + m[5]));
        }
    }
    CHECK_THAT(difference < 5 * n, "the pictures differ by %g", (double)difference / n);
    reticle_pm2d_trainer_free(trainer);
}

/* Returns a trainer that has a random choice of everything that a file can hold. */
static ReticlePm2dTrainer *random_trainer(Check *check)
{
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(NULL);
    const int n_pictures = check_int(check, 0, 3);
    if (n_pictures == 0)
        CHECK(reticle_pm2d_trainer_set_shape(trainer, (ReticlePm2dShape)check_int(check, 1, 3),
                                             check_int(check, 30, 60), 10.5, NULL));
    for (int i = 0; i < n_pictures; i++) {
        uint16_t pixels[4][9 * 9];
        for (size_t k = 0; k < sizeof pixels; k++)
            ((uint8_t *)pixels)[k] = (uint8_t)check_int(check, 0, UINT8_MAX);
        const int width = check_int(check, 1, 9), height = check_int(check, 1, 9);
        const ReticleFormat format =
            check_int(check, 0, 1) ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8;
        ReticleImage planes[3];
        for (int k = 0; k < 3; k++)
            planes[k] = reticle_image_packed(pixels[k], width, height, format);
        const ReticleImage alpha =
            reticle_image_packed(pixels[3], width, height, RETICLE_FORMAT_U8);
        CHECK(reticle_pm2d_trainer_add_picture(trainer, planes, check_int(check, 0, 1) ? 3 : 1,
                                               check_int(check, 0, 1) ? &alpha : NULL, NULL, NULL));
        if (i == 0 && check_int(check, 0, 1))
            CHECK(reticle_pm2d_trainer_mask(trainer, planes, NULL));
    }
    if (check_int(check, 0, 1))
        CHECK(reticle_pm2d_trainer_set_channel_mix(trainer, (double[]){0.5, -0.25, -0.25}, NULL));
    CHECK(reticle_pm2d_trainer_set_pixel_aspect(trainer, 0.9 * check_int(check, 0, 2), NULL));
    for (int i = check_int(check, 0, 3); i > 0; i--)
        CHECK(reticle_pm2d_trainer_set_search_setting(trainer, i == 1 ? "min-score" : "scale-min",
                                                      "0.75", NULL));
    reticle_pm2d_trainer_set_training(
        trainer, &(ReticlePm2dTraining){.symmetry = 2, .has_origin = true, .origin_y = -1.5});
    return trainer;
}

static void a_file_gives_back_its_trainer_and_no_damage_goes_unseen(Check *check)
{
    ReticlePm2dTrainer *trainer = random_trainer(check);
    size_t size, size_again;
    uint8_t *bytes = reticle_pm2d_trainer_write(trainer, &size, NULL);
    ReticlePm2dTrainer *read = reticle_pm2d_trainer_read(bytes, size, NULL);
    CHECK(read);
    ReticlePm2dTrainer *copy = reticle_pm2d_trainer_copy(read, NULL);
    uint8_t *again = reticle_pm2d_trainer_write(copy, &size_again, NULL);
    CHECK(size == size_again && memcmp(bytes, again, size) == 0);
    for (size_t i = 0; i < size; i++) {
        CHECK_THAT(!reticle_pm2d_trainer_read(bytes, i, NULL), "a file cut at %zu is read", i);
        bytes[i] ^= (uint8_t)check_int(check, 1, UINT8_MAX);
        CHECK_THAT(!reticle_pm2d_trainer_read(bytes, size, NULL), "byte %zu may change", i);
        bytes[i] = again[i];
    }
    reticle_free(bytes);
    reticle_free(again);
    reticle_pm2d_trainer_free(trainer);
    reticle_pm2d_trainer_free(read);
    reticle_pm2d_trainer_free(copy);
}

static void recipes_and_trainers_read_each_others_files(Check *check)
{
    const ReticleImage picture = wheel_picture(check, &keyed_gear);
    const ReticlePm2dRecipe recipe = {.picture = picture, .training = {.levels = 2}};
    size_t size;
    void *bytes = reticle_pm2d_recipe_write(&recipe, &size, NULL);
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_read(bytes, size, NULL);
    reticle_free(bytes);
    CHECK(trainer && train(trainer).levels == 2);

    ReticlePm2dRecipe read;
    bytes = reticle_pm2d_trainer_write(trainer, &size, NULL);
    CHECK(reticle_pm2d_recipe_read(bytes, size, &read, NULL));
    CHECK(read.training.levels == 2 && !read.mask.data && read.picture.width == picture.width);
    for (int y = 0; y < picture.height; y++)
        CHECK(memcmp(reticle_image_row(&read.picture, y), reticle_image_row(&picture, y),
                     (size_t)picture.width) == 0);
    reticle_free(bytes);
    reticle_pm2d_recipe_clear(&read);
    reticle_pm2d_trainer_free(trainer);
}

static void a_search_setting_that_no_file_could_hold_is_refused(Check *check)
{
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(NULL);
    CHECK(!reticle_pm2d_trainer_set_search_setting(trainer, "min-score", "0.5\n", NULL));
    const char *name, *value;
    CHECK(!reticle_pm2d_trainer_search_setting(trainer, 0, &name, &value));
    reticle_pm2d_trainer_free(trainer);
}

static const CheckCase trainer_cases[] = {
    {"pm2d: the alignment takes the first picture onto another",
     the_alignment_takes_the_first_picture_onto_another, 0},
    {"pm2d: a model file gives back its trainer, and no damage goes unseen",
     a_file_gives_back_its_trainer_and_no_damage_goes_unseen, 8},
    {"pm2d: recipes and trainers read each other's files",
     recipes_and_trainers_read_each_others_files, 0},
    {"pm2d: a search setting that no file could hold is refused",
     a_search_setting_that_no_file_could_hold_is_refused, 0},
    {0},
};
CHECK_REGISTER(trainer_cases)
