/* Runs reticle-opencv. */
#include "opencv.h"

#include <errno.h>
#include <gio/gio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"

#define PROGRAM "reticle-opencv"
#define EXIT_NOT_LOADED 127 /* the dynamic linker's exit code */
#define MISSING "finding a board needs OpenCV; "

/* A file in memory, unlike a pipe, raises no SIGPIPE if the program ends without reading it. */
static int open_input(const void *input, size_t size, ReticleError *error)
{
    g_autoptr(FILE) file = fdopen(memfd_create(PROGRAM, MFD_CLOEXEC), "w");
    const bool is_written =
        file && fwrite(input, 1, size, file) == size && fseek(file, 0, SEEK_SET) == 0;
    const int descriptor = is_written ? dup(fileno(file)) : -1;
    if (descriptor < 0)
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY, "cannot pass data to " PROGRAM ": %s",
                          g_strerror(errno));
    return descriptor;
}

static void explain_failure(GSubprocess *process, GBytes *complaint, ReticleError *error)
{
    gsize size;
    const char *bytes = g_bytes_get_data(complaint, &size);
    g_autofree char *text = g_strstrip(g_strdelimit(g_strndup(size ? bytes : "", size), "\n", ' '));
    if (g_subprocess_get_if_signaled(process))
        reticle_error_set(error, RETICLE_ERROR_READ, PROGRAM " ended with: %s",
                          g_strsignal(g_subprocess_get_term_sig(process)));
    else if (g_subprocess_get_exit_status(process) == EXIT_NOT_LOADED)
        reticle_error_set(error, RETICLE_ERROR_UNSUPPORTED, MISSING "install its libraries. %s",
                          text);
    else
        reticle_error_set(error, RETICLE_ERROR_INVALID, "OpenCV failed: %s", text);
}

static GSubprocess *start(const char *words, int input, ReticleError *error)
{
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
    g_subprocess_launcher_take_stdin_fd(launcher, input);
    /* OpenCV logs to standard output. */
    g_subprocess_launcher_setenv(launcher, "OPENCV_LOG_LEVEL", "SILENT", TRUE);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/usr/bin/reticle");
    g_autofree char *program = g_build_filename(folder, PROGRAM, NULL);
    g_auto(GStrv) arguments = g_strsplit(words, " ", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autoptr(GError) cause = NULL;
    GSubprocess *process =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)command, &cause);
    if (!process)
        reticle_error_set(error, RETICLE_ERROR_UNSUPPORTED,
                          MISSING "build with -Dopencv=enabled, or use --points. %s",
                          cause->message);
    return process;
}

/* Runs the program with the formatted arguments and with `input` as its standard input. Returns the
 * doubles that it wrote. */
G_GNUC_PRINTF(4, 5)
static GArray *run(const void *input, size_t size, ReticleError *error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *words = g_strdup_vprintf(format, values);
    va_end(values);
    const int descriptor = open_input(input, size, error);
    g_autoptr(GSubprocess) process = descriptor >= 0 ? start(words, descriptor, error) : NULL;
    if (!process)
        return NULL;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GBytes) complaint = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_subprocess_communicate(process, NULL, NULL, &output, &complaint, &cause)) {
        reticle_error_set(error, RETICLE_ERROR_READ, PROGRAM ": %s", cause->message);
        return NULL;
    }
    if (!g_subprocess_get_successful(process)) {
        explain_failure(process, complaint, error);
        return NULL;
    }
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(double)),
                               g_bytes_get_data(output, NULL),
                               (guint)(g_bytes_get_size(output) / sizeof(double)));
}

bool opencv_find(void *data, const ReticleImage *grey, int longer_side, int grid[2],
                 double *corners, ReticleError *error)
{
    g_autoptr(GArray) found =
        run(grey->data, (size_t)grey->stride * (size_t)grey->height, error,
            "find %d %d %zu %d %d %d", grey->width, grey->height,
            reticle_format_info(grey->format)->size, grid[0], grid[1], longer_side);
    if (!found)
        return false;
    const double *numbers = (const double *)found->data;
    grid[0] = grid[1] = 0;
    if (found->len < 2 || found->len != 2 + 2 * numbers[0] * numbers[1] ||
        MAX(numbers[0], numbers[1]) > RETICLE_BOARD_MAX_SIDE)
        return true;
    grid[0] = (int)numbers[0];
    grid[1] = (int)numbers[1];
    memcpy(corners, numbers + 2, (found->len - 2) * sizeof *corners);
    return true;
}

bool opencv_fit(void *data, ReticleNumbers views, int width, int height, int n_terms,
                bool has_square_pixels, double *answer, size_t n_answer, ReticleError *error)
{
    g_autoptr(GArray) numbers = run(views.values, views.n * sizeof(double), error,
                                    "fit %d %d %d %d", width, height, n_terms, has_square_pixels);
    if (!numbers)
        return false;
    if (numbers->len != n_answer)
        return RETICLE_FAIL(error, DAMAGED, PROGRAM " is of another version than reticle");
    memcpy(answer, numbers->data, n_answer * sizeof *answer);
    return true;
}

bool opencv_is_missing(const ReticleError *error)
{
    return g_str_has_prefix(error->message, MISSING);
}
