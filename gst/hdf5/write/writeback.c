/* A thread that syncs a file each time that it has grown by a step. */
#include "writeback.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

/* In bytes. A smaller file is left to its final sync. */
#define STEP ((off_t)8 << 20)

struct Writeback {
    int descriptor;
    GThread *thread; /* NULL until the file has grown by one step */
    GMutex lock;
    GCond changed;
    off_t size;
    bool stopping;
};

/* Waits until the file has passed the next step after `*synced`, and sets that to its size. Returns
 * false if the thread must stop. */
static bool wait_for_growth(Writeback *writeback, off_t *synced)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writeback->lock);
    while (!writeback->stopping && writeback->size / STEP == *synced / STEP)
        g_cond_wait(&writeback->changed, &writeback->lock);
    *synced = writeback->size;
    return !writeback->stopping;
}

/* Linux reports a disk error once for each opening of a file, and the final sync must get it. The
 * thread therefore syncs an opening of its own, and leaves all errors to that sync. */
static gpointer sync_while_growing(gpointer data)
{
    Writeback *writeback = data;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", writeback->descriptor);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    for (off_t synced = 0; wait_for_growth(writeback, &synced);)
        fdatasync(descriptor);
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
    const bool passes_step = size / STEP > writeback->size / STEP;
    writeback->size = size;
    if (!passes_step)
        return;
    if (!writeback->thread)
        writeback->thread = g_thread_try_new("writeback", sync_while_growing, writeback, NULL);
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
