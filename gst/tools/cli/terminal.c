/* Prints results, messages and the progress bar, and handles Ctrl-C. */
#include "terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"

#define BAR_WIDTH 30 /* characters */
#define REDRAW_INTERVAL (100 * GST_MSECOND)

/* The lock keeps lines whole, and guards the state of the progress bar. */
static GMutex lock;
static bool has_terminal, bar_is_shown;
static uint64_t start_time, draw_time; /* of the first and the last bar, in nanoseconds */

static atomic_int first_signal;
static _Atomic uint64_t signal_time;

void terminal_init(void)
{
    has_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    /* If the reader of our output exits, as head(1) does, the output file must still be completed.
     */
    signal(SIGPIPE, SIG_IGN);
}

static void erase_bar(void)
{
    if (bar_is_shown)
        fputs("\r\033[K", stderr);
    bar_is_shown = false;
}

Status terminal_report(Status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    erase_bar();
    fprintf(stderr, "reticle: %s\n", text);
    return status;
}

Status terminal_fail(const ReticleError *error)
{
    return terminal_report(STATUS_FAILED, "%s", error->message);
}

bool terminal_print(json_t *object, size_t style, ReticleError *error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (isatty(STDOUT_FILENO))
        erase_bar();
    char *text = gst_reticle_json_dump(object, style);
    const bool printed = text && puts(text) != EOF && fflush(stdout) == 0;
    const int cause = errno;
    free(text);
    json_decref(object);
    if (!printed)
        return RETICLE_FAIL(error, WRITE, "standard output: %s", g_strerror(cause));
    return true;
}

void terminal_progress(guint64 done, guint64 total, const char *unit)
{
    if (!has_terminal)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const uint64_t now = reticle_clock_now();
    if (!start_time)
        start_time = now;
    if (bar_is_shown && now - draw_time < REDRAW_INTERVAL)
        return;
    draw_time = now;
    bar_is_shown = true;
    fputc('\r', stderr);
    if (total > 0) {
        char bar[BAR_WIDTH + 1] = "";
        for (guint64 i = 0; i < BAR_WIDTH; i++)
            bar[i] = i < gst_util_uint64_scale(done, BAR_WIDTH, total) ? '#' : '-';
        fprintf(stderr, "[%s] %3d%%  ", bar,
                (int)gst_util_uint64_scale(MIN(done, total), 100, total));
    }
    fprintf(stderr, "%" G_GUINT64_FORMAT " %s", done, unit);
    if (now - start_time > GST_SECOND)
        fprintf(stderr, ", %.0f/s", (double)done * GST_SECOND / (double)(now - start_time));
    fputs("\033[K", stderr);
}

void terminal_end_progress(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    erase_bar();
}

/* A repeat within a second is ignored, because timeout(1) and some shells deliver a signal twice.
 */
static void on_signal(int number)
{
    if (!first_signal) {
        signal_time = reticle_clock_now();
        first_signal = number;
    } else if (reticle_clock_now() - signal_time > GST_SECOND) {
        _exit(STATUS_SIGNAL + number);
    }
}

void terminal_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup(1), a hang-up stays ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

Status terminal_interruption(void)
{
    return first_signal ? STATUS_SIGNAL + first_signal : STATUS_OK;
}
