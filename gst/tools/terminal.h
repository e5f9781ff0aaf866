/* The user's end: JSON on stdout, all else on stderr, and Ctrl-C. Any thread may call these. */
#pragma once

#include "command.h"
#include "core/error.h"
#include "results/json.h"

void terminal_init(void);

/* A line on stderr. It returns `status`. */
G_GNUC_PRINTF(2, 3) Status terminal_say(Status status, const char *format, ...);
Status terminal_fail(const ReticleError *error);

/* Takes the object. Fails if stdout does. */
bool terminal_print(json_t *object, size_t style, ReticleError *error);

/* Draws a bar if stderr is a terminal. `total` is 0 if it is not known. */
void terminal_progress(guint64 done, guint64 total, const char *unit);
void terminal_end_progress(void);

/* From here on, SIGINT and SIGTERM only ask to stop. A further one a second later ends the process.
 */
void terminal_catch_signals(void);
/* The exit code for that signal, or STATUS_OK if none came. */
Status terminal_interruption(void);
