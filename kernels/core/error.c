/* Fills a ReticleError, and stores and reads the place in the source that raised it. */
#include "core/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* ReticleError's size is part of the released interface, so the origin is stored in the last bytes
 * of `message`. It holds copies of the names: the code that raised an error may be unloaded. */
typedef struct {
    char marker[4]; /* ORIGIN_MARKER; an application may have filled `message` by itself */
    int line;
    char file[64];
    char function[56];
} Origin;

#define ORIGIN_MARKER "\0@\1@"
/* The bytes of `message` that hold text, with its NUL. */
#define TEXT_SIZE (sizeof((ReticleError *)0)->message - sizeof(Origin))

/* Returns `path` without the compiler's leading "../", and cut to its last `size` - 1 bytes. */
static const char *short_path(const char *path, size_t size)
{
    while (strncmp(path, "../", 3) == 0)
        path += 3;
    const size_t length = strlen(path);
    return length < size ? path : path + length - (size - 1);
}

__attribute__((format(printf, 4, 0))) static void fill(ReticleError *error, ReticleErrorCode code,
                                                       const Origin *origin, const char *format,
                                                       va_list arguments)
{
    error->code = code;
    vsnprintf(error->message, TEXT_SIZE, format, arguments);
    memcpy(error->message + TEXT_SIZE, origin, sizeof *origin);
}

void reticle_error_set_at(ReticleError *error, const char *file, int line, const char *function,
                          ReticleErrorCode code, const char *format, ...)
{
    if (!error)
        return;
    Origin origin = {.marker = ORIGIN_MARKER, .line = line};
    snprintf(origin.file, sizeof origin.file, "%s", short_path(file, sizeof origin.file));
    snprintf(origin.function, sizeof origin.function, "%s", function);
    va_list arguments;
    va_start(arguments, format);
    fill(error, code, &origin, format, arguments);
    va_end(arguments);
}

/* The parentheses keep the macro of the same name from expanding. */
void(reticle_error_set)(ReticleError *error, ReticleErrorCode code, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    fill(error, code, &(Origin){0}, format, arguments);
    va_end(arguments);
}

int reticle_error_origin(const ReticleError *error, const char **file, const char **function)
{
    const char *stored = error->message + TEXT_SIZE;
    Origin origin;
    memcpy(&origin, stored, sizeof origin);
    if (memcmp(origin.marker, ORIGIN_MARKER, sizeof origin.marker) != 0)
        return 0;
    *file = stored + offsetof(Origin, file);
    *function = stored + offsetof(Origin, function);
    return origin.line;
}

void reticle_error_prefix(ReticleError *error, const char *format, ...)
{
    if (!error)
        return;
    /* The context gets at most half of the room, so that a long path never pushes the cause out. */
    char context[TEXT_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    char text[sizeof context + sizeof ": " + sizeof error->message];
    const size_t length = (size_t)snprintf(text, sizeof text, "%s: %s", context, error->message);
    const size_t kept = length < TEXT_SIZE ? length : TEXT_SIZE - 1;
    memcpy(error->message, text, kept);
    error->message[kept] = '\0';
}
