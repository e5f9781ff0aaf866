/* The command's contact with the user: JSON on standard output, messages and progress on standard
 * error, and Ctrl-C. Any thread may call these functions. */
#pragma once

#include "command.h"
#include "core/error.h"
#include "meta/json.h"

void terminal_init(void);

/* Prints a line on standard error, and returns `status`. */
G_GNUC_PRINTF(2, 3) Status terminal_report(Status status, const char *format, ...);
/* Prints the error's message, and returns STATUS_FAILED. */
Status terminal_fail(const ReticleError *error);

/* Prints the object on standard output, and takes ownership of it. Fails if the write fails. */
bool terminal_print(json_t *object, size_t style, ReticleError *error);

/* Draws a progress bar if standard error is a terminal. `total` is 0 if it is not known. */
void terminal_progress(guint64 done, guint64 total, const char *unit);
void terminal_end_progress(void);

/* After this call, SIGINT, SIGTERM and SIGHUP only request a stop. A second signal, more than a
 * second after the first, ends the process at once. */
void terminal_catch_signals(void);
/* Returns the exit code for the signal that requested a stop, or STATUS_OK if none has come. */
Status terminal_interruption(void);
