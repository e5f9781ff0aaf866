/* A thread that calls sync_file_range() on each window of a file once that is written. */
#include "writeback.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

/* The bytes that are sent at once. At most two windows are in the disk's queue, so that a commit
 * does not wait long behind them. */
#define WINDOW ((off_t)8 << 20)

struct Writeback {
    int descriptor;
    GThread *thread; /* NULL until the first window is full */
    GMutex lock;
    GCond changed;
    off_t size;
    bool stopping;
};

/* Returns false if the thread must stop before the file has that size. */
static bool wait_for_size(Writeback *writeback, off_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writeback->lock);
    while (!writeback->stopping && writeback->size < size)
        g_cond_wait(&writeback->changed, &writeback->lock);
    return !writeback->stopping;
}

/* Linux reports a disk error once for each opening of a file, and the final sync must get it. The
 * thread therefore waits on an opening of its own, and leaves all errors to that sync. */
static gpointer send_windows(gpointer data)
{
    Writeback *writeback = data;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", writeback->descriptor);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    for (off_t start = 0; wait_for_size(writeback, start + WINDOW); start += WINDOW) {
        sync_file_range(descriptor, start, WINDOW, SYNC_FILE_RANGE_WRITE);
        if (start > 0)
            sync_file_range(descriptor, start - WINDOW, WINDOW, SYNC_FILE_RANGE_WAIT_BEFORE);
    }
    close(descriptor);
    return NULL;
}

Writeback *writeback_new(int descriptor)
{
    Writeback *writeback = g_new0(Writeback, 1);
    writeback->descriptor = descriptor;
    g_mutex_init(&writeback->lock);
    g_cond_init(&writeback->changed);
    return writeback;
}

void writeback_extend(Writeback *writeback, off_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writeback->lock);
    const bool fills_window = size / WINDOW > writeback->size / WINDOW;
    writeback->size = size;
    if (!fills_window)
        return;
    if (!writeback->thread)
        writeback->thread = g_thread_try_new("writeback", send_windows, writeback, NULL);
    g_cond_signal(&writeback->changed);
}

void writeback_free(Writeback *writeback)
{
    g_mutex_lock(&writeback->lock);
    writeback->stopping = true;
    g_cond_signal(&writeback->changed);
    g_mutex_unlock(&writeback->lock);
    if (writeback->thread)
        g_thread_join(writeback->thread);
    g_mutex_clear(&writeback->lock);
    g_cond_clear(&writeback->changed);
    g_free(writeback);
}
