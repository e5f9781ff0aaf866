/* One body for every pixel format, on the CPU and the GPU. */
#pragma once

#include "core/image.h"
#include "core/util.h"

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
#define WITH_FORMAT(format, ...)                \
    switch (format) {                           \
        FORMAT_CASE(U8, uint8_t, __VA_ARGS__)   \
        FORMAT_CASE(U16, LooseU16, __VA_ARGS__) \
        FORMAT_CASE(U32, LooseU32, __VA_ARGS__) \
        FORMAT_CASE(S8, int8_t, __VA_ARGS__)    \
        FORMAT_CASE(S16, LooseS16, __VA_ARGS__) \
        FORMAT_CASE(S32, LooseS32, __VA_ARGS__) \
        FORMAT_CASE(F32, LooseF32, __VA_ARGS__) \
        FORMAT_CASE(F64, LooseF64, __VA_ARGS__) \
    default:                                    \
        __builtin_unreachable();                \
    }

/* Exact for every format. */
ALWAYS_INLINE double pixel_read(ReticleFormat format, const void *row, ptrdiff_t x)
{
    WITH_FORMAT(format, return (double)((const Pixel *)row)[x])
}
