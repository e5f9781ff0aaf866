/* The table of a command's options, and the values that a command line gives them. */
#pragma once

#include <gst/gst.h>
#include <stdbool.h>

#include "command.h"
#include "core/error.h"

/* A row of the table. */
typedef struct {
    const char *name;
    const OwnOption *own;          /* NULL for a property */
    const ElementOptions *element; /* the first that has the property; NULL for an own option */
    GParamSpec *spec;              /* the value's type, range and default */
    GPtrArray *texts;              /* the values as they were typed, and then NULL */
    GValue value;                  /* the last value; unset unless the option was given */
} Option;

/* Makes the table. An element that is not installed gives no options. */
Options *options_new(const Command *command);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* The rows, each an Option: the command's own, and then each element's. */
const GPtrArray *options_table(const Options *options);

/* Describes the values that an option takes, such as "a number from 0 to 1". */
char *option_describe_values(const Option *option);

/* `words` starts with the command's name, and ends with NULL. On failure, it prints the reason. */
bool options_parse(Options *options, char **words);

/* Prints a mistake in the command line with a pointer to --help, and returns STATUS_USAGE. */
G_GNUC_PRINTF(1, 2) Status options_refuse(const char *format, ...);

/* Prints an error that came before any work, and returns its exit code. That is STATUS_USAGE for an
 * invalid setting whose message names a given option, unless the option names a file. */
Status options_fail(const Options *options, const ReticleError *error);

/* Warns if one of the space-separated options is given without any of those in `needed`. */
void options_warn_without(const Options *options, const char *names, const char *needed);

/* The results below belong to `options`. An option that was not given is false, 0 or NULL, and a
 * list is then empty. */

/* The arguments that are not options. */
char *const *options_arguments(const Options *options);
bool options_given(const Options *options, const char *name);
bool options_flag(const Options *options, const char *name);
guint64 options_count(const Options *options, const char *name);
double options_number(const Options *options, const char *name);
const char *options_text(const Options *options, const char *name);
char *const *options_list(const Options *options, const char *name);

/* Returns the first of the space-separated options that was given, or NULL. */
const char *options_first_given(const Options *options, const char *names);

/* Returns the first option that was given and that is a property of `factory` but not of `other`,
 * or NULL. */
const char *options_first_only_for(const Options *options, const char *factory, const char *other);

/* Sets the element's properties that the command line gives. `element` may be NULL. */
void options_apply(const Options *options, GstElement *element);
