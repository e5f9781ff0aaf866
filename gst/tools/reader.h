/* Reads a command's detector frames, from runs on disk or from a stream: the options, the source
 * element, the progress bar and the end of the run. `reticle fold` and `reticle scan` share it.
 *
 * Call the functions in the order in which they are declared. */
#pragma once

#include "arguments.h"
#include "command.h"
#include "pipeline.h"

/* To initialise one, zero it and set `n_series` to 1. */
typedef struct {
    /* From the command line. */
    GStrv inputs; /* reader_check_usage() puts files in place of templates and globs */
    int n_series; /* after which a stream ends; 0 is never */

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
    guint64 n_read, n_series_started;
    gint64 n_planned, n_remaining; /* frames of the current series; the first is 0 if unknown */
} Reader;

void reader_clear(Reader *reader);

/* The entry for --num-series, among the command's own options. */
GOptionEntry reader_series_option(Reader *reader);

/* Adds the options that are properties of the sources. */
void reader_add_options(Options *options);

/* `command` is the subcommand's name, for the messages. */
bool reader_check_usage(Reader *reader, const Options *options, const char *command,
                        ReticleError *error);

/* Starts the pipeline with the source. The command then adds its own elements. */
void reader_add_source(Reader *reader, const Options *options);

/* Plays the pipeline until the inputs end, an error occurs or Ctrl-C comes, and then lets EOS
 * through. Returns STATUS_OK, also after Ctrl-C, or else prints the error. */
Status reader_run(Reader *reader);
