/* The table of the pixel formats that a ReticleConverter takes. */
#include "camera/formats.h"

#include <string.h>

#include "core/util.h"

#define PACKED_RGB(format_name, type, step, red, green, blue)                         \
    {                                                                                 \
        .name = (format_name), .family = CAMERA_RGB, .sample = RETICLE_FORMAT_##type, \
        .components = {{0, red, step}, {0, green, step}, {0, blue, step}},            \
    }

static const CameraFormat formats[] = {
    {"GRAY8", CAMERA_GREY, RETICLE_FORMAT_U8, {{0, 0, 1}}, false, false},
    {"GRAY16_LE", CAMERA_GREY, RETICLE_FORMAT_U16, {{0, 0, 1}}, false, false},
    PACKED_RGB("RGB", U8, 3, 0, 1, 2),
    PACKED_RGB("BGR", U8, 3, 2, 1, 0),
    PACKED_RGB("RGBx", U8, 4, 0, 1, 2),
    PACKED_RGB("RGBA", U8, 4, 0, 1, 2),
    PACKED_RGB("BGRx", U8, 4, 2, 1, 0),
    PACKED_RGB("BGRA", U8, 4, 2, 1, 0),
    PACKED_RGB("xRGB", U8, 4, 1, 2, 3),
    PACKED_RGB("ARGB", U8, 4, 1, 2, 3),
    PACKED_RGB("xBGR", U8, 4, 3, 2, 1),
    PACKED_RGB("ABGR", U8, 4, 3, 2, 1),
    PACKED_RGB("RGBA64_LE", U16, 4, 0, 1, 2),
    {"GBR", CAMERA_RGB, RETICLE_FORMAT_U8, {{2, 0, 1}, {0, 0, 1}, {1, 0, 1}}, false, false},
    {"GBR_16LE", CAMERA_RGB, RETICLE_FORMAT_U16, {{2, 0, 1}, {0, 0, 1}, {1, 0, 1}}, false, false},
    {"YUY2", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}, true, false},
    {"UYVY", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}, true, false},
    {"YVYU", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 2}, {0, 3, 4}, {0, 1, 4}}, true, false},
    {"I420", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}, true, true},
    {"YV12", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {2, 0, 1}, {1, 0, 1}}, true, true},
    {"NV12", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}, true, true},
    {"NV21", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}, true, true},
    {"NV16", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}, true, false},
    {"NV61", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}, true, false},
    {"NV24", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}, false, false},
    {"Y42B", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}, true, false},
    {"Y444", CAMERA_YUV, RETICLE_FORMAT_U8, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}, false, false},
};

/* Samples of 10 to 14 bits lie in the low bits of 16, so all those depths are read alike. */
static bool find_bayer(const char *name, CameraFormat *format)
{
    static const char *const patterns[] = {"rggb", "bggr", "grbg", "gbrg"};
    static const char *const depths[] = {"", "10le", "12le", "14le", "16le"};
    for (size_t p = 0; p < N_ELEMENTS(patterns); p++) {
        for (size_t d = 0; d < N_ELEMENTS(depths); d++) {
            if (strncmp(name, patterns[p], 4) != 0 || strcmp(name + 4, depths[d]) != 0)
                continue;
            *format = (CameraFormat){.name = patterns[p],
                                     .family = CAMERA_BAYER,
                                     .sample = d == 0 ? RETICLE_FORMAT_U8 : RETICLE_FORMAT_U16,
                                     .components = {{0, 0, 1}}};
            return true;
        }
    }
    return false;
}

bool camera_format_find(const char *name, CameraFormat *format, ReticleError *error)
{
    if (!name)
        return RETICLE_FAIL(error, INVALID, "the pixel format has no name");
    for (size_t i = 0; i < N_ELEMENTS(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *format = formats[i];
            return true;
        }
    }
    if (find_bayer(name, format))
        return true;
    return RETICLE_FAIL(error, UNSUPPORTED,
                        "frames of the pixel format \"%s\" cannot be converted to grey", name);
}
