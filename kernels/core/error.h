/* The one error domain. A function that can fail takes a ReticleError, which may be NULL, as its
 * last argument, and returns false or NULL after filling it. */
#pragma once

#include <stdbool.h>

#include "api.h"

typedef enum {
    RETICLE_ERROR_NONE,
    RETICLE_ERROR_INVALID,     /* a setting or argument makes no sense */
    RETICLE_ERROR_TOO_LARGE,   /* a size is past a stated limit */
    RETICLE_ERROR_NO_MEMORY,   /* an allocation failed */
    RETICLE_ERROR_DAMAGED,     /* data is cut off, corrupt, or not what it was announced to be */
    RETICLE_ERROR_UNSUPPORTED, /* data or a request is sound, but this build cannot serve it */
    RETICLE_ERROR_NOT_FOUND,   /* a file or a dataset is not there */
    RETICLE_ERROR_READ,
    RETICLE_ERROR_WRITE,
    RETICLE_ERROR_DEVICE, /* a GPU or its driver failed */
} ReticleErrorCode;

typedef struct {
    ReticleErrorCode code;
    char message[2048];
} ReticleError;

RETICLE_API RETICLE_PRINTF(3) void reticle_error_set(ReticleError *error, ReticleErrorCode code,
                                                     const char *format, ...);

/* Puts context, such as a file name or a frame number, and ": " in front of the message. */
RETICLE_API RETICLE_PRINTF(2) void reticle_error_prefix(ReticleError *error, const char *format,
                                                        ...);

/* Both as expressions that are false, for `return RETICLE_FAIL(error, INVALID, "...")`. */
#define RETICLE_FAIL(error, code, ...) \
    (reticle_error_set(error, RETICLE_ERROR_##code, __VA_ARGS__), false)
#define RETICLE_FAIL_IN(error, ...) (reticle_error_prefix(error, __VA_ARGS__), false)
