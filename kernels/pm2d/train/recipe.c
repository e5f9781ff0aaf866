/* Crops and masks recipes, and reads and writes them as model files. */
#include "pm2d/recipe.h"

#include <string.h>

#include "core/convert.h"
#include "core/memory.h"
#include "core/util.h"

/* As with PNG's signature, a transfer that changes line ends or drops the top bit alters these
 * bytes. */
#define MAGIC "\x89RPM2D\r\n"
#define MAGIC_SIZE 8
/* The bytes before the line end identify a model file even after its line ends were changed. */
#define MAGIC_PREFIX_SIZE 6

/* The header of a model file. It is little-endian, like every machine that the project builds on.
 * The picture, the mask and a checksum follow it. */
typedef struct {
    char magic[MAGIC_SIZE];
    uint32_t version;
    uint32_t width, height, pixel_size, has_mask, has_origin;
    int32_t levels, features, symmetry, unused;
    double min_contrast, origin_x, origin_y;
} Header;

_Static_assert(sizeof(Header) == 72, "the header has no padding");

void reticle_pm2d_recipe_clear(ReticlePm2dRecipe *recipe)
{
    reticle_free(recipe->picture.data);
    reticle_free(recipe->mask.data);
    *recipe = (ReticlePm2dRecipe){0};
}

static bool copy_part(const ReticleImage *whole, ReticleRect rect, ReticleImage *part,
                      ReticleError *error)
{
    if (!reticle_image_alloc(part, rect.width, rect.height, whole->format, error))
        return false;
    const ReticleImage view = reticle_image_crop(whole, rect.x, rect.y, rect.width, rect.height);
    reticle_convert_copy(&view, part);
    return true;
}

bool reticle_pm2d_recipe_crop(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              ReticlePm2dRecipe *part, ReticleError *error)
{
    *part = (ReticlePm2dRecipe){.training = whole->training};
    const ReticleRect inside = reticle_rect_intersect(rect, reticle_image_bounds(&whole->picture));
    if (reticle_rect_is_empty(rect) || inside.width != rect.width || inside.height != rect.height)
        return RETICLE_FAIL(
            error, INVALID,
            "the rectangle <%d,%d,%d,%d> is not x, y, width and height within the picture of %dx%d",
            rect.x, rect.y, rect.width, rect.height, whole->picture.width, whole->picture.height);
    if (part->training.has_origin) {
        part->training.origin_x -= rect.x;
        part->training.origin_y -= rect.y;
    }
    if (copy_part(&whole->picture, rect, &part->picture, error) &&
        (!whole->mask.data || copy_part(&whole->mask, rect, &part->mask, error)))
        return true;
    reticle_pm2d_recipe_clear(part);
    return false;
}

static int shade_at(const ReticleImage *shades, int x, int y)
{
    const void *row = reticle_image_row(shades, y);
    return shades->format == RETICLE_FORMAT_U16 ? ((const UnalignedU16 *)row)[x]
                                                : ((const uint8_t *)row)[x];
}

bool reticle_pm2d_recipe_mask(ReticlePm2dRecipe *recipe, const ReticleImage *shades,
                              ReticleError *error)
{
    const int width = recipe->picture.width, height = recipe->picture.height;
    if (shades->width != width || shades->height != height)
        return RETICLE_FAIL(error, INVALID, "it is %dx%d, and must have the picture's size, %dx%d",
                            shades->width, shades->height, width, height);
    if (!recipe->mask.data) {
        if (!reticle_image_alloc(&recipe->mask, width, height, RETICLE_FORMAT_U8, error))
            return false;
        memset(recipe->mask.data, 1, (size_t)width * (size_t)height);
    }
    int brightest = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            brightest = max_int(brightest, shade_at(shades, x, y));
    for (int y = 0; y < height; y++) {
        uint8_t *row = reticle_image_row(&recipe->mask, y);
        for (int x = 0; x < width; x++)
            row[x] = row[x] && 2 * shade_at(shades, x, y) > brightest;
    }
    return true;
}

ReticlePm2dModel *reticle_pm2d_recipe_train(const ReticlePm2dRecipe *recipe, ReticleError *error)
{
    return reticle_pm2d_model_train(&recipe->picture, recipe->mask.data ? &recipe->mask : NULL,
                                    &recipe->training, error);
}

bool reticle_pm2d_is_model_file(const void *bytes, size_t size)
{
    return size >= MAGIC_PREFIX_SIZE && memcmp(bytes, MAGIC, MAGIC_PREFIX_SIZE) == 0;
}

/* Returns the 64-bit FNV-1a hash. */
static uint64_t checksum_of(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ bytes[i]) * 0x100000001b3;
    return sum;
}

/* Returns the size of the whole file that a header describes, in bytes. */
static size_t size_of(const Header *header)
{
    return sizeof *header +
           (size_t)header->width * header->height * (header->pixel_size + header->has_mask) +
           sizeof(uint64_t);
}

/* Returns a recipe whose images are views into the file's bytes. */
static ReticlePm2dRecipe stored_in(const uint8_t *bytes, const Header *header)
{
    const int width = (int)header->width, height = (int)header->height;
    ReticlePm2dRecipe stored = {
        .picture =
            reticle_image_packed((void *)(bytes + sizeof *header), width, height,
                                 header->pixel_size == 2 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8),
        .training = {header->min_contrast, header->levels, header->features, header->symmetry,
                     header->has_origin, header->origin_x, header->origin_y}};
    if (header->has_mask)
        stored.mask = reticle_image_packed(reticle_image_row(&stored.picture, height), width,
                                           height, RETICLE_FORMAT_U8);
    return stored;
}

void *reticle_pm2d_recipe_write(const ReticlePm2dRecipe *recipe, size_t *size, ReticleError *error)
{
    const ReticlePm2dTraining *training = &recipe->training;
    Header header = {
        .version = RETICLE_PM2D_FILE_VERSION,
        .width = (uint32_t)recipe->picture.width,
        .height = (uint32_t)recipe->picture.height,
        .pixel_size = recipe->picture.format == RETICLE_FORMAT_U16 ? 2 : 1,
        .has_mask = recipe->mask.data != NULL,
        .has_origin = training->has_origin,
        .levels = training->levels,
        .features = training->features,
        .symmetry = training->symmetry,
        .min_contrast = training->min_contrast,
        .origin_x = training->origin_x,
        .origin_y = training->origin_y,
    };
    memcpy(header.magic, MAGIC, sizeof header.magic);
    *size = size_of(&header);
    uint8_t *bytes = reticle_alloc(*size, 1, error);
    if (!bytes)
        return NULL;
    memcpy(bytes, &header, sizeof header);
    const ReticlePm2dRecipe stored = stored_in(bytes, &header);
    reticle_convert_copy(&recipe->picture, &stored.picture);
    if (header.has_mask)
        reticle_convert_copy(&recipe->mask, &stored.mask);
    *(UnalignedU64 *)(bytes + *size - sizeof(uint64_t)) =
        checksum_of(bytes, *size - sizeof(uint64_t));
    return bytes;
}

static bool damaged(const char *how, ReticleError *error)
{
    return RETICLE_FAIL(
        error, DAMAGED,
        "the model file is damaged: %s; copy it again, or save it anew from the picture", how);
}

bool reticle_pm2d_recipe_read(const void *bytes, size_t size, ReticlePm2dRecipe *recipe,
                              ReticleError *error)
{
    Header header = {0};
    *recipe = (ReticlePm2dRecipe){0};
    memcpy(&header, bytes, min_size(size, sizeof header));
    if (size >= MAGIC_SIZE && memcmp(header.magic, MAGIC, MAGIC_SIZE) != 0)
        return damaged("its signature is wrong, as after a transfer in text mode", error);
    if (header.version > RETICLE_PM2D_FILE_VERSION)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "the model file has format version %u, and this release reads up to %d; "
            "upgrade gst-reticle, or save the model anew from the picture",
            header.version, RETICLE_PM2D_FILE_VERSION);
    if (size < sizeof header)
        return damaged("it is cut off", error);
    if (header.version == 0 || header.width - 1 >= RETICLE_PM2D_MAX_MODEL_SIDE ||
        header.height - 1 >= RETICLE_PM2D_MAX_MODEL_SIDE || header.pixel_size - 1 > 1 ||
        header.has_mask > 1 || header.has_origin > 1)
        return damaged("its header makes no sense", error);
    if (size != size_of(&header))
        return damaged(
            size < size_of(&header) ? "it is cut off" : "it is longer than its header says", error);
    const size_t summed = size - sizeof(uint64_t);
    if (*(const UnalignedU64 *)((const uint8_t *)bytes + summed) != checksum_of(bytes, summed))
        return damaged("its checksum is wrong", error);
    const ReticlePm2dRecipe stored = stored_in(bytes, &header);
    return reticle_pm2d_recipe_crop(&stored, reticle_image_bounds(&stored.picture), recipe, error);
}
