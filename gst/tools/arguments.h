/* Parses the command line, and checks the file names in it. Most options set the element property
 * of the same name, and take their type, range and help text from that property. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct Options Options;

/* The three texts go into --help. `own` lists the options that are not properties. */
Options *options_new(const char *synopsis, const char *summary, const char *examples,
                     const GOptionEntry *own);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* Adds an option for each property in the space-separated list. If the element is not installed, no
 * option is added. */
void options_add_properties(Options *options, const char *factory, const char *names);

/* Stores the arguments that are not options in `*rest`, which the caller frees. On failure, it
 * prints the reason. */
bool options_parse(Options *options, char **arguments, GStrv *rest);

/* Whether the command line sets this property. */
bool options_given(const Options *options, const char *name);

/* Sets each property that the command line gives and that the element has. */
void options_apply(const Options *options, GstElement *element);

/* Whether the path ends in one of the space-separated extensions, in upper or lower case. */
bool path_has_extension(const char *path, const char *extensions);

/* Fails if writing to `path` would overwrite one of the inputs, even through a link. `inputs` may
 * be NULL. */
bool path_check_output(const char *path, char *const *inputs, ReticleError *error);

/* Fails if a path is not UTF-8, which an element's property must be. `paths` may be NULL. */
bool path_check_utf8(char *const *paths, ReticleError *error);
