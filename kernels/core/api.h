/* Symbol visibility: both libraries hide everything that is not marked RETICLE_API. */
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

/* Marks C that the CUDA kernels compile too, so that both back ends have one definition. The second
 * form keeps a large function from being copied into each of its callers there. */
#ifdef RETICLE_ON_GPU
#define RETICLE_PORTABLE __device__
#define RETICLE_PORTABLE_CALL __device__ __noinline__
#else
#define RETICLE_PORTABLE
#define RETICLE_PORTABLE_CALL
#endif
#define RETICLE_INLINE static inline RETICLE_PORTABLE
