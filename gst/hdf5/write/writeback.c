/* A thread that sends a file to the disk each time that it has grown by a step. */
#include "writeback.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <sys/vfs.h>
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

/* Waits until the file has passed the next step after `*known`, and sets that to its size. Returns
 * false if the thread must stop. */
static bool wait_for_growth(Writeback *writeback, off_t *known)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writeback->lock);
    while (!writeback->stopping && writeback->size / STEP == *known / STEP)
        g_cond_wait(&writeback->changed, &writeback->lock);
    *known = writeback->size;
    return !writeback->stopping;
}

/* sync_file_range() starts the writes and does not wait for them, which keeps the disk busy. On
 * some file systems, such as overlayfs, it does nothing. */
static bool can_start_writes(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 &&
           (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC);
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
    const bool only_starts = can_start_writes(descriptor);
    for (off_t start = 0, size = 0; wait_for_growth(writeback, &size);) {
        const off_t end = size / STEP * STEP;
        if (!only_starts ||
            sync_file_range(descriptor, start, end - start, SYNC_FILE_RANGE_WRITE) != 0)
            fdatasync(descriptor);
        start = end;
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
