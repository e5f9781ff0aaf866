/* Reads a command's detector frames, from runs on disk or from a stream: the options, the source
 * element, the progress bar and the end of the run. `reticle fold` and `reticle scan` share it.
 *
 * Call the functions in the order in which they are declared. */
#pragma once

#include "tools/cli/options.h"
#include "tools/cli/pipeline.h"

/* The rows of a command's ElementOptions for the sources. */
/* clang-format off */
#define READER_ELEMENTS                                                   \
    {"hdf5src", .title = "Files", .omitted = "location"},                 \
    {"framesrc", .title = "Frame files", .omitted = "location locations"}, \
    {"dectrissrc", .title = "A stream", .omitted = "uri"}

/* The row of a command's own options for a stream. */
#define READER_OPTIONS \
    {"num-series", 0, OPTION_COUNT, "N", "End a stream after N series (default: 1; 0 = never)"}
/* clang-format on */

/* To initialise one, zero it. */
typedef struct {
    /* From the command line, set by reader_check_usage(). */
    GStrv inputs;   /* with files in place of templates and globs */
    guint n_series; /* after which a stream ends; 0 is never */

    /* Set by the command: several inputs reach the consumer as one series. */
    bool joins_inputs;

    bool is_stream; /* set by reader_check_usage() */
    bool is_mpi;    /* set by reader_add_source() */
    Pipeline pipeline;
    bool is_ending; /* the inputs are read, and EOS is on its way through the pipeline */

    /* Private. */
    GStrv locations; /* of frame files, as they were given; NULL for other inputs */
    guint n_inputs;  /* all frame files together are one */
    guint current; /* the index of the input being read; changed only while the source is stopped */
    GstPad *consumer;

    /* Private, for the source's thread while the source runs, and the main thread after that. */
    int width, height; /* of the frames so far; 0 before the first */
    bool is_refused;   /* the current input has another size */
    guint64 n_read, n_series_started;
    gint64 n_planned, n_remaining; /* frames of the current series; the first is 0 if unknown */
} Reader;

void reader_clear(Reader *reader);

/* `command` is the subcommand's name, for the messages. */
bool reader_check_usage(Reader *reader, const Options *options, const char *command,
                        ReticleError *error);

/* Checks that each file is there and is not an output, so that a mistake in the last name does not
 * waste the work on the others. */
bool reader_check_files(const Reader *reader, const Options *options, ReticleError *error);

/* Starts the pipeline with the source. The command then adds its own elements. */
void reader_add_source(Reader *reader, const Options *options);

/* Plays the pipeline until the inputs end, an error occurs or Ctrl-C comes, and then lets EOS
 * through. Returns STATUS_OK, also after Ctrl-C, or else prints the error. */
Status reader_run(Reader *reader, const Options *options);
