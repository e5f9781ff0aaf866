/* Where the samples of each pixel format lie in memory. */
#pragma once

#include "core/image.h"

typedef enum {
    CAMERA_GREY,
    CAMERA_RGB,
    CAMERA_YUV,
    CAMERA_BAYER,
} CameraFamily;

/* One of R, G and B, or of Y, U and V. Its sample k of a row lies at `offset + k * step`, counted
 * in samples. */
typedef struct {
    int plane, offset, step;
} CameraComponent;

typedef struct {
    const char *name; /* of a Bayer format, the colours of its first two rows */
    CameraFamily family;
    ReticleFormat sample; /* U8 or U16 */
    CameraComponent components[3];
    bool halves_columns, halves_rows; /* U and V have one sample for two pixels */
} CameraFormat;

/* Looks a format up by the name that camera.h lists. */
bool camera_format_find(const char *name, CameraFormat *format, ReticleError *error);
