/* The table of pixel formats, sentinel parsing, and the checks and views of images. */
#include "core/image.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/pixel.h"

static const ReticleFormatInfo formats[RETICLE_N_FORMATS] = {
    [RETICLE_FORMAT_U8] = {"U8", 1, true, 0, UINT8_MAX},
    [RETICLE_FORMAT_U16] = {"U16", 2, true, 0, UINT16_MAX},
    [RETICLE_FORMAT_U32] = {"U32", 4, true, 0, UINT32_MAX},
    [RETICLE_FORMAT_S8] = {"S8", 1, true, INT8_MIN, INT8_MAX},
    [RETICLE_FORMAT_S16] = {"S16", 2, true, INT16_MIN, INT16_MAX},
    [RETICLE_FORMAT_S32] = {"S32", 4, true, INT32_MIN, INT32_MAX},
    [RETICLE_FORMAT_F32] = {"F32", 4, false, 0, 0},
    [RETICLE_FORMAT_F64] = {"F64", 8, false, 0, 0},
};

const ReticleFormatInfo *reticle_format_info(ReticleFormat format)
{
    return &formats[format];
}

bool pixel_check_format(ReticleFormat format, ReticleError *error)
{
    if ((unsigned)format >= RETICLE_N_FORMATS)
        return RETICLE_FAIL(error, INVALID, "%d is not a pixel format", (int)format);
    return true;
}

bool pixel_check_image(const ReticleImage *image, ReticleError *error)
{
    if (!pixel_check_format(image->format, error) ||
        !reticle_image_check_size(image->width, image->height, error))
        return false;
    if (!image->data)
        return RETICLE_FAIL(error, INVALID, "the image's data is NULL");
    return true;
}

bool reticle_format_from_name(const char *name, ReticleFormat *format)
{
    for (int i = 0; name && i < RETICLE_N_FORMATS; i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *format = (ReticleFormat)i;
            return true;
        }
    }
    return false;
}

ReticleSentinel reticle_sentinel_default(ReticleFormat format)
{
    const ReticleFormatInfo *info = &formats[format];
    return (ReticleSentinel){info->is_integer, info->lowest < 0 ? info->lowest : info->highest};
}

bool reticle_sentinel_parse(const char *text, ReticleFormat format, ReticleSentinel *sentinel,
                            ReticleError *error)
{
    if (!pixel_check_format(format, error))
        return false;
    if (strcmp(text, "none") == 0) {
        *sentinel = (ReticleSentinel){0};
        return true;
    }
    char *end;
    errno = 0;
    const long long value = strtoll(text, &end, 10);
    if (end == text || *end)
        return RETICLE_FAIL(error, INVALID,
                            "sentinel \"%s\" is neither a whole decimal number nor \"none\"", text);
    const ReticleFormatInfo *info = &formats[format];
    if (errno == ERANGE || (info->is_integer && (value < info->lowest || value > info->highest)))
        return RETICLE_FAIL(error, INVALID, "sentinel %s is outside the range of %s pixels", text,
                            info->name);
    *sentinel = (ReticleSentinel){true, value};
    return true;
}

bool reticle_image_check_size(int64_t width, int64_t height, ReticleError *error)
{
    if (width < 1 || height < 1)
        return RETICLE_FAIL(error, INVALID, "a frame of %" PRId64 "x%" PRId64 " has no pixels",
                            width, height);
    if (width > RETICLE_MAX_PIXELS / height)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "a frame of %" PRId64 "x%" PRId64 " is past the limit of %" PRId64
                            " pixels",
                            width, height, RETICLE_MAX_PIXELS);
    return true;
}

ReticleImage reticle_image_packed(void *data, int width, int height, ReticleFormat format)
{
    return (ReticleImage){data, (ptrdiff_t)formats[format].size * width, width, height, format};
}

bool reticle_image_alloc(ReticleImage *image, int width, int height, ReticleFormat format,
                         ReticleError *error)
{
    *image = (ReticleImage){0};
    if (!pixel_check_format(format, error))
        return false;
    *image = reticle_image_packed(NULL, width, height, format);
    if (reticle_image_check_size(width, height, error))
        image->data = reticle_alloc((size_t)height, (size_t)image->stride, error);
    return image->data != NULL;
}

ReticleImage reticle_image_crop(const ReticleImage *image, int x, int y, int width, int height)
{
    uint8_t *corner =
        (uint8_t *)reticle_image_row(image, y) + (size_t)x * formats[image->format].size;
    return (ReticleImage){corner, image->stride, width, height, image->format};
}
