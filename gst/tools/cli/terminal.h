/* The command's contact with the user: JSON on standard output, messages and progress on standard
 * error, and Ctrl-C. Any thread may call these functions. */
#pragma once

#include "command.h"
#include "core/error.h"
#include "meta/json.h"

void terminal_init(void);

/* GLib aborts when it gets no memory or no thread, and Jansson leaves values out. After this call,
 * both end the process with a message and STATUS_FAILED. */
void terminal_catch_memory_shortage(void);

/* Prints a line on standard error, and returns `status`. */
G_GNUC_PRINTF(2, 3) Status terminal_report(Status status, const char *format, ...);
/* Prints the error's message, and returns STATUS_FAILED. */
Status terminal_fail(const ReticleError *error);

/* Writes text to standard output. Fails if the write fails. Once a signal has asked for a stop,
 * text that nothing reads for a second is dropped, with a warning. */
bool terminal_write(const char *text, size_t size, ReticleError *error);
/* Prints the object on standard output, and takes ownership of it. Fails if the write fails. */
bool terminal_print(json_t *object, size_t style, ReticleError *error);

/* Draws a progress bar if standard error is a terminal. `total` is 0 if it is not known. */
void terminal_progress(guint64 done, guint64 total, const char *unit);
void terminal_end_progress(void);

/* After this call, SIGINT, SIGTERM and SIGHUP only request a stop. A second signal, more than a
 * second after the first, ends the process at once. So does the first after 4 seconds, because
 * the command may be blocked in a pipe or a driver. */
void terminal_catch_signals(void);
/* Lifts that limit of 4 seconds, for a command that has results to save. */
void terminal_allow_slow_stop(void);
/* Returns the exit code for the signal that requested a stop, or STATUS_OK if none has come. */
Status terminal_interruption(void);
