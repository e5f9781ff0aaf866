#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

void reticle_error_set(ReticleError *error, ReticleErrorCode code, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void reticle_error_prefix(ReticleError *error, const char *format, ...)
{
    if (!error)
        return;
    /* Half the room at most, so that a long path never pushes the cause out. */
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    const ReticleError cause = *error;
    reticle_error_set(error, cause.code, "%s: %s", context, cause.message);
}
