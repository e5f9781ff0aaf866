/* Macros that every public header needs. Both libraries export only the symbols that are marked
 * RETICLE_API. RETICLE_VALUE builds a struct value in either C or C++. */
#pragma once

#ifdef __cplusplus
#define RETICLE_API extern "C" __attribute__((visibility("default")))
#define RETICLE_VALUE(Type, ...) (Type{__VA_ARGS__})
#else
#define RETICLE_API __attribute__((visibility("default")))
#define RETICLE_VALUE(Type, ...) ((Type){__VA_ARGS__})
#endif
#define RETICLE_PRINTF(format_index) \
    __attribute__((format(printf, format_index, (format_index) + 1)))

/* RETICLE_PORTABLE marks a C function that CUDA compiles too, so that the CPU and the GPU share one
 * definition. RETICLE_PORTABLE_CALL does the same, and stops CUDA from inlining a large
 * function. */
#ifdef RETICLE_ON_GPU
#define RETICLE_PORTABLE __device__
#define RETICLE_PORTABLE_CALL __device__ __noinline__
#else
#define RETICLE_PORTABLE
#define RETICLE_PORTABLE_CALL
#endif
#define RETICLE_INLINE static inline RETICLE_PORTABLE
