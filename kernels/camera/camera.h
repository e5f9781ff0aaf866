/* Turns a camera's frames into the grey frames with square pixels that the matcher searches.
 *
 * Results do not depend on the instruction set or on the number of threads. */
#pragma once

#include "../pm2d/matcher.h"

/* The bounds of a pixel aspect ratio, which is a pixel's width divided by its height. */
#define RETICLE_MIN_PIXEL_ASPECT 0.125
#define RETICLE_MAX_PIXEL_ASPECT 8.0
/* The most that the magnitudes of a mix's weights may add up to. */
#define RETICLE_MAX_MIX_GAIN 3.0

/* The weights by which red, green and blue make one grey value:
 *
 *     grey = black + red * R + green * G + blue * B
 *
 * The result is rounded and clipped. `black` leaves room for the negative weights: it is the
 * format's largest value, times their share of the magnitudes of all three weights. */
typedef struct {
    float red, green, blue;
} ReticleMix;

typedef enum {
    RETICLE_CHANNEL_AUTO,
    RETICLE_CHANNEL_LUMA, /* BT.601's mix, or the Y of a YUV frame */
    RETICLE_CHANNEL_RED,
    RETICLE_CHANNEL_GREEN,
    RETICLE_CHANNEL_BLUE,
} ReticleChannel;

/* Returns a channel's mix. RETICLE_CHANNEL_AUTO gives luma, since there is no picture to go by. */
RETICLE_API ReticleMix reticle_mix_of_channel(ReticleChannel channel);

RETICLE_INLINE bool reticle_mix_equal(ReticleMix a, ReticleMix b)
{
    return a.red == b.red && a.green == b.green && a.blue == b.blue;
}

/* Chooses the mix in which a picture of a part shows its edges best. That is luma, unless colour
 * shows clearly more. `planes` are red, green and blue, all U8 or all U16; a grey picture has data
 * only in the first. `mask` is NULL, or a U8 image that is 0 where the picture is to be ignored. */
RETICLE_API ReticleMix reticle_mix_choose(const ReticleImage planes[3], const ReticleImage *mask);

/* Converts such a picture as a ReticleConverter converts a frame, into a new image. The caller
 * frees `grey->data` with reticle_free(). A `pixel_aspect` of 0 stands for 1. */
RETICLE_API bool reticle_camera_picture(const ReticleImage planes[3], ReticleMix mix,
                                        double pixel_aspect, ReticleImage *grey,
                                        ReticleError *error);

/* Converts the frames of one stream. Only one thread at a time may use a converter. */
typedef struct ReticleConverter ReticleConverter;

/* `format` is a pixel format as GStreamer names it:
 *
 *     grey    GRAY8, GRAY16_LE
 *     RGB     RGB, BGR, RGBx, BGRx, xRGB, xBGR, the same with A for x, GBR, RGBA64_LE, GBR_16LE
 *     YUV     YUY2, UYVY, YVYU, I420, YV12, NV12, NV21, NV16, NV61, NV24, Y42B, Y444
 *     Bayer   rggb, bggr, grbg, gbrg, and the same followed by 10le, 12le, 14le or 16le
 *
 * Alpha is ignored. Pixels start as square, and YUV as BT.601 in the range of 16 to 235. */
RETICLE_API ReticleConverter *reticle_converter_new(const char *format, int width, int height,
                                                    ReticleError *error);
RETICLE_API void reticle_converter_free(ReticleConverter *converter);

/* Has rows resampled so that the grey frame's pixels are square. The height stays. */
RETICLE_API bool reticle_converter_set_pixel_aspect(ReticleConverter *converter, double aspect,
                                                    ReticleError *error);

/* Describes YUV frames: the shares of red and blue in Y, whether Y spans 0 to 255, and whether a
 * chroma sample lies on its first pixel of a row instead of between its two. */
RETICLE_API bool reticle_converter_set_yuv(ReticleConverter *converter, double kr, double kb,
                                           bool is_full_range, bool is_cosited,
                                           ReticleError *error);

/* Returns whether the frames have colour. If not, every mix gives the same grey frame. */
RETICLE_API bool reticle_converter_has_colour(const ReticleConverter *converter);

/* Returns whether a frame's first plane already is the grey frame of this mix. */
RETICLE_API bool reticle_converter_is_identity(const ReticleConverter *converter, ReticleMix mix);

/* Returns the grey frame's size and format, with packed rows and no data. The format is U16 for
 * frames of more than 8 bits, and otherwise U8. */
RETICLE_API ReticleImage reticle_converter_grey_shape(const ReticleConverter *converter);

/* Fills `grey`, which must have that size and format. `planes` are the format's planes in the order
 * of memory; only their `data` and `stride` are read. An `n_threads` of 0 means all cores. */
RETICLE_API bool reticle_converter_run(ReticleConverter *converter, const ReticleImage *planes,
                                       ReticleMix mix, const ReticleImage *grey, int n_threads,
                                       ReticleError *error);

/* These move a point from the grey frame's pixels to the camera frame's, and back. */
RETICLE_API void reticle_converter_to_frame(const ReticleConverter *converter, double *x,
                                            double *y);
RETICLE_API void reticle_converter_to_grey(const ReticleConverter *converter, double *x, double *y);

/* Moves a match from the grey frame to the camera's. Its position, its corners and the direction of
 * its x axis are then in the camera's pixels. Its scale and other lengths stay as they are. */
RETICLE_API void reticle_converter_match_to_frame(const ReticleConverter *converter,
                                                  ReticlePm2dMatch *match);

/* Does the same for a match's transform. `picture_aspect` is that of the model's picture, or 0 for
 * square pixels. The transform then leads from that picture's own pixels to the camera's. */
RETICLE_API void reticle_converter_transform_to_frame(const ReticleConverter *converter,
                                                      double picture_aspect, double transform[9]);
