/* Error reporting for the whole library. A function that can fail takes a ReticleError, which may
 * be NULL, as its last argument, and returns false or NULL after filling it. */
#pragma once

#include <stdbool.h>

#include "api.h"

typedef enum {
    RETICLE_ERROR_NONE,
    RETICLE_ERROR_INVALID,     /* a setting or an argument is not valid */
    RETICLE_ERROR_TOO_LARGE,   /* a size is past a stated limit */
    RETICLE_ERROR_NO_MEMORY,   /* an allocation failed */
    RETICLE_ERROR_DAMAGED,     /* data is cut off, corrupt, or not what it was announced to be */
    RETICLE_ERROR_UNSUPPORTED, /* the data or request is valid, but this build cannot handle it */
    RETICLE_ERROR_NOT_FOUND,   /* a file or a dataset is not there */
    RETICLE_ERROR_READ,
    RETICLE_ERROR_WRITE,
    RETICLE_ERROR_DEVICE, /* a GPU or its driver failed */
} ReticleErrorCode;

typedef struct {
    ReticleErrorCode code;
    /* NUL-terminated text. The last bytes of the array hold the error's origin, so copy the whole
     * struct and not the text alone. */
    char message[2048];
} ReticleError;

/* Fills `error`, and records the source file, line and function that raised it. */
RETICLE_API RETICLE_PRINTF(6) void reticle_error_set_at(ReticleError *error, const char *file,
                                                        int line, const char *function,
                                                        ReticleErrorCode code, const char *format,
                                                        ...);

/* Fills `error`. The macro records the caller as the origin; the function of the same name, which
 * bindings call, records none. */
RETICLE_API RETICLE_PRINTF(3) void reticle_error_set(ReticleError *error, ReticleErrorCode code,
                                                     const char *format, ...);
#define reticle_error_set(error, ...) \
    reticle_error_set_at(error, __FILE__, __LINE__, __func__, __VA_ARGS__)

/* Returns the line that raised the error, and points `*file` and `*function` at text inside
 * `error`. Returns 0, and leaves both unchanged, if no origin was recorded. */
RETICLE_API int reticle_error_origin(const ReticleError *error, const char **file,
                                     const char **function);

/* Puts context, such as a file name or a frame number, and ": " in front of the message. The code
 * and the origin stay. */
RETICLE_API RETICLE_PRINTF(2) void reticle_error_prefix(ReticleError *error, const char *format,
                                                        ...);

/* reticle_error_set() and reticle_error_prefix() as expressions whose value is false, for `return
 * RETICLE_FAIL(error, INVALID, "...")`. */
#define RETICLE_FAIL(error, code, ...) \
    (reticle_error_set(error, RETICLE_ERROR_##code, __VA_ARGS__), false)
#define RETICLE_FAIL_IN(error, ...) (reticle_error_prefix(error, __VA_ARGS__), false)
