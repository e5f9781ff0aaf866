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

/* Returns the grey frame's size and format, with packed rows and no data. The format is U16 for
 * frames of more than 8 bits, and otherwise U8. */
RETICLE_API ReticleImage reticle_converter_grey_shape(const ReticleConverter *converter);

/* Fills `grey`, which must have that size and format. `planes` are the format's planes in the order
 * of memory; only their `data` and `stride` are read. An `n_threads` of 0 means all cores.
 *
 * `mix` is NULL for luma, or the weights of red, green and blue that a trainer gives:
 *
 *     grey = black + mix[0] * R + mix[1] * G + mix[2] * B
 *
 * The result is rounded and clipped. `black` leaves room for the negative weights: it is the
 * format's largest value, times their share of the magnitudes of all three weights. */
RETICLE_API bool reticle_converter_convert(ReticleConverter *converter, const ReticleImage *planes,
                                           const double mix[3], const ReticleImage *grey,
                                           int n_threads, ReticleError *error);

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
