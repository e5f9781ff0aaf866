/* Command lines. Most options are the elements' properties, under the same names. */
#pragma once

#include <gst/gst.h>
#include <stdbool.h>

typedef struct Options Options;

Options *options_new(const char *synopsis, const char *summary, const char *examples,
                     const GOptionEntry *own);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* Offers the properties in the space-separated list. An element that is not installed has none. */
void options_offer(Options *options, const char *factory, const char *names);

/* Leaves the other arguments in `*rest`, to be freed. On failure it has said why. */
bool options_parse(Options *options, char **arguments, GStrv *rest);

bool options_given(const Options *options, const char *name);

/* Sets those of the given properties that the element has. */
void options_apply(const Options *options, GstElement *element);
