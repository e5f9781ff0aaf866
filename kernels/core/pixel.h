/* Lets one piece of code serve every pixel format, on the CPU and on the GPU. */
#pragma once

#include "core/image.h"
#include "core/util.h"

/* Fails unless `format` is one of the ReticleFormat values. Public functions call it before they
 * index a table with a format that came from an application. */
bool pixel_check_format(ReticleFormat format, ReticleError *error);

/* Checks an application's image: its format, its size, and that it has pixel data. */
bool pixel_check_image(const ReticleImage *image, ReticleError *error);

#define FORMAT_CASE(name, Type, ...)                        \
    case RETICLE_FORMAT_##name: {                           \
        typedef Type Pixel;                                 \
        const ReticleFormat FORMAT = RETICLE_FORMAT_##name; \
        (void)FORMAT;                                       \
        (void)sizeof(Pixel);                                \
        __VA_ARGS__;                                        \
        break;                                              \
    }

/* Runs the statement with the format as the constant FORMAT, and its type as Pixel. */
#define WITH_FORMAT(format, ...)                    \
    switch (format) {                               \
        FORMAT_CASE(U8, uint8_t, __VA_ARGS__)       \
        FORMAT_CASE(U16, UnalignedU16, __VA_ARGS__) \
        FORMAT_CASE(U32, UnalignedU32, __VA_ARGS__) \
        FORMAT_CASE(S8, int8_t, __VA_ARGS__)        \
        FORMAT_CASE(S16, UnalignedS16, __VA_ARGS__) \
        FORMAT_CASE(S32, UnalignedS32, __VA_ARGS__) \
        FORMAT_CASE(F32, UnalignedF32, __VA_ARGS__) \
        FORMAT_CASE(F64, UnalignedF64, __VA_ARGS__) \
    default:                                        \
        __builtin_unreachable();                    \
    }

/* Returns pixel `x` of a row. A double holds every format exactly. */
ALWAYS_INLINE double pixel_read(ReticleFormat format, const void *row, ptrdiff_t x)
{
    WITH_FORMAT(format, return (double)((const Pixel *)row)[x])
}
