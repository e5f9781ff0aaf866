/* A pipeline of elements in a row. It is built from calls and never from a launch line, so that a
 * file's name is only ever a name. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* All zeros is an empty one. Its first failure stays in `error`, and later calls do nothing. */
typedef struct {
    GstElement *pipeline, *first, *last;
    bool ended; /* at EOS */
    ReticleError error;
} Chain;

void chain_clear(Chain *chain);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Chain, chain_clear)

static inline bool chain_failed(const Chain *chain)
{
    return chain->error.code != RETICLE_ERROR_NONE;
}

/* Appends an element with these properties, which end in NULL, and returns it or NULL. */
GstElement *chain_add(Chain *chain, const char *factory, const char *property, ...);
/* Takes the element. */
GstElement *chain_append(Chain *chain, GstElement *element);

bool chain_play(Chain *chain);

/* Prints the warnings so far, and takes note of an error or the end. It waits a moment if `wait`.
 * Returns whether an application message came. */
bool chain_poll(Chain *chain, bool wait);

/* From the appsink at its end. NULL at EOS, after a failure and, if `heeds_signals`, after Ctrl-C.
 */
GstSample *chain_pull(Chain *chain, bool heeds_signals);

/* Sends a sample in at the appsrc, and pulls what it becomes. */
GstSample *chain_convert(Chain *chain, GstSample *sample);
