/* Prints results, messages and the progress bar, and handles Ctrl-C. */
#include "terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"

#define BAR_WIDTH 30 /* characters */
#define REDRAW_INTERVAL (100 * GST_MSECOND)
#define STOP_SECONDS 4
/* How long a write waits for its reader between two looks at whether a signal has come. */
#define READER_PATIENCE_MS 1000

/* The lock keeps lines whole, and guards the state of the progress bar. */
static GMutex lock;
static bool has_terminal, bar_is_shown;
static uint64_t start_time, draw_time; /* of the first and the last bar, in nanoseconds */

static atomic_int first_signal;
static _Atomic uint64_t signal_time;
static atomic_bool may_stop_slowly;
static bool output_is_unread;

/* Returns 0, the error's number, or ETIMEDOUT if a stop was requested and the reader takes nothing.
 * A pipe that is ready takes PIPE_BUF bytes without blocking. */
static int write_all(int descriptor, const char *text, size_t size)
{
    while (size > 0) {
        const bool is_stopping = first_signal != 0;
        const int n_ready = poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, READER_PATIENCE_MS);
        if (n_ready == 0 && is_stopping)
            return ETIMEDOUT;
        const ssize_t n = n_ready > 0 ? write(descriptor, text, MIN(size, PIPE_BUF)) : n_ready;
        if (n < 0 && errno != EINTR && errno != EAGAIN)
            return errno;
        text += MAX(n, 0);
        size -= (size_t)MAX(n, 0);
    }
    return 0;
}

/* This allocates nothing and takes no lock, so a signal handler may call it. */
G_NORETURN static void exit_now(Status status, const char *message)
{
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0)
        write_all(STDERR_FILENO, message, strlen(message));
    _exit((int)status);
}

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
    g_autofree char *line = g_strconcat("reticle: ", text, "\n", NULL);
    write_all(STDERR_FILENO, line, strlen(line));
    return status;
}

Status terminal_fail(const ReticleError *error)
{
    return terminal_report(STATUS_FAILED, "%s", error->message);
}

bool terminal_write(const char *text, size_t size, ReticleError *error)
{
    g_mutex_lock(&lock);
    if (bar_is_shown && isatty(STDOUT_FILENO))
        erase_bar();
    const int cause = output_is_unread ? 0 : write_all(STDOUT_FILENO, text, size);
    output_is_unread |= cause == ETIMEDOUT;
    g_mutex_unlock(&lock);
    if (cause == ETIMEDOUT)
        terminal_report(STATUS_OK, "warning: nothing reads standard output, so it is cut off");
    else if (cause)
        return RETICLE_FAIL(error, WRITE, "standard output: %s", g_strerror(cause));
    return true;
}

bool terminal_print(json_t *object, size_t style, ReticleError *error)
{
    g_autofree char *text = gst_reticle_json_dump(object, style);
    json_decref(object);
    if (!text)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory for a line of results");
    const size_t length = strlen(text);
    text[length] = '\n';
    return terminal_write(text, length + 1, error);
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
        alarm(STOP_SECONDS);
    } else if (reticle_clock_now() - signal_time > GST_SECOND) {
        _exit(STATUS_SIGNAL + number);
    }
}

static void on_alarm(int number)
{
    if (!may_stop_slowly)
        exit_now(terminal_interruption(),
                 "reticle: interrupted while waiting for an input or a search\n");
}

void terminal_allow_slow_stop(void)
{
    may_stop_slowly = true;
}

void terminal_catch_signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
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

G_NORETURN static void exit_for_memory(void)
{
    exit_now(STATUS_FAILED, "reticle: out of memory\n");
}

/* GLib's own fatal errors are failures to get memory, a thread or a descriptor. */
static void on_fatal_error(const char *domain, GLogLevelFlags level, const char *message,
                           gpointer data)
{
    if (strstr(message, "failed to allocate"))
        exit_for_memory();
    char line[256];
    g_snprintf(line, sizeof line, "reticle: out of memory or another resource (%.200s)\n", message);
    exit_now(STATUS_FAILED, line);
}

/* GStreamer only warns if it cannot start a streaming thread, and the pipeline then hangs. */
static void on_warning(const char *domain, GLogLevelFlags level, const char *message, gpointer data)
{
    if (strstr(message, "failed to create thread"))
        on_fatal_error(domain, level, message, data);
    g_log_default_handler(domain, level, message, data);
}

/* A library that has no memory even for its message aborts at once. Any other abort goes on. */
static void on_abort(int number)
{
    if (errno == ENOMEM)
        exit_for_memory();
    raise(number);
}

static void *allocate_or_exit(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        exit_for_memory();
    return memory;
}

void terminal_catch_memory_shortage(void)
{
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_error, NULL);
    g_log_set_handler("GStreamer", G_LOG_LEVEL_WARNING, on_warning, NULL);
    const struct sigaction action = {.sa_handler = on_abort, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    json_set_alloc_funcs(allocate_or_exit, free);
}
