/* Tells ThreadSanitizer about the synchronisation inside GLib and GStreamer. They are not built
 * with the sanitizer and lock with futexes, which it cannot see, so it would report correctly
 * locked data as races. Each function here replaces the library's in the whole process, and calls
 * it. */
#include <dlfcn.h>
#include <gst/gst.h>
#include <sanitizer/tsan_interface.h>

#define REAL(name) ((__typeof__(name) *)real(#name, &(cache)))
#define WRAPPER(...) __attribute__((visibility("default"), no_sanitize("thread"))) __VA_ARGS__
#define CACHE static void *cache

__attribute__((no_sanitize("thread"))) static void *real(const char *name, void **cache)
{
    if (!*cache)
        *cache = dlsym(RTLD_NEXT, name);
    return *cache;
}

WRAPPER(void g_mutex_lock(GMutex *mutex))
{
    CACHE;
    REAL(g_mutex_lock)(mutex);
    __tsan_acquire(mutex);
}

WRAPPER(gboolean g_mutex_trylock(GMutex *mutex))
{
    CACHE;
    const gboolean locked = REAL(g_mutex_trylock)(mutex);
    if (locked)
        __tsan_acquire(mutex);
    return locked;
}

WRAPPER(void g_mutex_unlock(GMutex *mutex))
{
    CACHE;
    __tsan_release(mutex);
    REAL(g_mutex_unlock)(mutex);
}

WRAPPER(void g_cond_wait(GCond *cond, GMutex *mutex))
{
    CACHE;
    __tsan_release(mutex);
    REAL(g_cond_wait)(cond, mutex);
    __tsan_acquire(mutex);
}

WRAPPER(gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end))
{
    CACHE;
    __tsan_release(mutex);
    const gboolean woken = REAL(g_cond_wait_until)(cond, mutex, end);
    __tsan_acquire(mutex);
    return woken;
}

#undef g_once_init_leave
WRAPPER(void g_once_init_leave(volatile void *location, gsize result))
{
    CACHE;
    __tsan_release((void *)location);
    REAL(g_once_init_leave)(location, result);
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(gpointer box)
{
    __tsan_acquire(box);
    clear_box(box);
}

WRAPPER(void g_atomic_rc_box_release_full(gpointer box, GDestroyNotify clear))
{
    CACHE;
    __tsan_release(box);
    clear_box = clear;
    REAL(g_atomic_rc_box_release_full)(box, clear ? acquire_and_clear : NULL);
}

/* The last unref of a buffer returns it to its pool through a lock-free queue. */
WRAPPER(void gst_mini_object_unref(GstMiniObject *object))
{
    CACHE;
    __tsan_release(object);
    __tsan_acquire(object);
    REAL(gst_mini_object_unref)(object);
}

WRAPPER(GstFlowReturn gst_buffer_pool_acquire_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                                     GstBufferPoolAcquireParams *params))
{
    CACHE;
    const GstFlowReturn flow = REAL(gst_buffer_pool_acquire_buffer)(pool, buffer, params);
    if (flow == GST_FLOW_OK)
        __tsan_acquire(*buffer);
    return flow;
}
