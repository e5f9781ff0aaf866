/* Grey frames from whatever `reticle match` is given: a picture, a video, a URI or a camera. */
#pragma once

#include "chain.h"

typedef struct {
    GstSample *still; /* until it is taken */
    Chain chain;      /* empty for a picture */
    bool is_live;
    guint64 n_taken;
} Footage;

/* The arguments, with each folder's pictures in its place, in the order of their numbers. */
GStrv footage_list(char *const *arguments, ReticleError *error);

/* A failure shows in `chain.error`, here or later. With `is_launch_line`, the name describes a
 * source.
 */
void footage_open(Footage *footage, const char *name, bool is_launch_line);
void footage_clear(Footage *footage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Footage, footage_clear)

/* NULL at the end, after a failure and after Ctrl-C. */
GstSample *footage_next(Footage *footage);

/* An estimate, or 0. */
guint64 footage_length(const Footage *footage, GstSample *sample);

GstSample *footage_read_picture(const char *path, ReticleError *error);
