/* A ReticleGpu's two streams, their events, and the host's waits for them. */
#include <pthread.h>
#include <stdatomic.h>

#include "core/cuda/driver.h"
#include "core/memory.h"

struct ReticleGpuEvent {
    ReticleGpuEvent *next;
    GpuTimeline *timeline;
    CUevent handle;
    uint64_t number;
    atomic_int n_references; /* at 0, the stream records the event again under a new number */
};

/* The events of one stream. They are numbered from 1 and fire in order, so a wait for one of them
 * settles all the earlier ones too. */
struct GpuTimeline {
    atomic_int n_references; /* the stream's, and one for each event that is in use */
    _Atomic uint64_t n_fired;
    /* Another thread reads under this lock, and closing the stream destroys the handles under it.
     */
    pthread_rwlock_t handles;
    ReticleGpuEvent *events; /* only the stream's own thread uses these two */
    uint64_t n_recorded;
};

static void timeline_unref(GpuTimeline *timeline)
{
    if (--timeline->n_references > 0)
        return;
    for (ReticleGpuEvent *event = timeline->events, *next; event; event = next) {
        next = event->next;
        reticle_free(event);
    }
    pthread_rwlock_destroy(&timeline->handles);
    reticle_free(timeline);
}

static void note_fired(GpuTimeline *timeline, uint64_t number)
{
    uint64_t known = timeline->n_fired;
    while (known < number && !atomic_compare_exchange_weak(&timeline->n_fired, &known, number))
        continue;
}

static bool is_known_fired(const ReticleGpuEvent *event)
{
    return !event || event->number <= event->timeline->n_fired;
}

ReticleGpuEvent *reticle_gpu_event_ref(ReticleGpuEvent *event)
{
    if (event)
        event->n_references++;
    return event;
}

void reticle_gpu_event_unref(ReticleGpuEvent *event)
{
    if (event && --event->n_references == 0)
        timeline_unref(event->timeline);
}

/* ---- Streams ---- */

static bool create_stream(ReticleGpu *gpu, GpuStream *stream, CUstream_flags flags)
{
    CUstream handle;
    if (!stream->handle && GPU_CALL(gpu, cuStreamCreate, &handle, flags))
        stream->handle = handle;
    return stream->handle != NULL;
}

/* The stream is a blocking one, because GStreamer copies on the default stream when the host maps a
 * device buffer. */
bool reticle_gpu_use_own_stream(ReticleGpu *gpu, ReticleError *error)
{
    if (gpu_enter(gpu)) {
        create_stream(gpu, &gpu->work, CU_STREAM_DEFAULT);
        gpu_leave(gpu);
    }
    return reticle_gpu_is_sound(gpu, error);
}

bool gpu_ensure_upload_stream(ReticleGpu *gpu)
{
    return create_stream(gpu, &gpu->uploads, CU_STREAM_NON_BLOCKING);
}

CUstream gpu_stream_use(ReticleGpu *gpu, GpuStream *stream)
{
    if (stream == &gpu->work)
        gpu_flush(gpu);
    gpu_stream_note_work(stream);
    return stream->handle;
}

/* Other code may have queued work on the default stream, so that one is never known to be idle. */
static bool may_be_busy(const ReticleGpu *gpu, const GpuStream *stream)
{
    return stream->is_busy || (stream == &gpu->work && !stream->handle);
}

static void synchronize(ReticleGpu *gpu, GpuStream *stream)
{
    if (stream == &gpu->work)
        gpu_flush(gpu);
    if (!may_be_busy(gpu, stream) || !GPU_ALWAYS(gpu, cuStreamSynchronize, stream->handle))
        return;
    stream->is_busy = false;
    if (stream->timeline)
        note_fired(stream->timeline, stream->timeline->n_recorded);
    for (int i = 0; stream == &gpu->work && i < GPU_MAX_AWAITED; i++) {
        if (gpu->awaited[i])
            note_fired(gpu->awaited[i]->timeline, gpu->awaited[i]->number);
        reticle_gpu_event_unref(gpu->awaited[i]);
        gpu->awaited[i] = NULL;
    }
}

void gpu_drain(ReticleGpu *gpu)
{
    synchronize(gpu, &gpu->uploads);
    synchronize(gpu, &gpu->work);
}

bool reticle_gpu_wait(ReticleGpu *gpu, ReticleError *error)
{
    if ((may_be_busy(gpu, &gpu->work) || gpu_has_recorded(gpu)) && gpu_enter(gpu)) {
        synchronize(gpu, &gpu->work);
        gpu_leave(gpu);
    }
    return reticle_gpu_is_sound(gpu, error);
}

static void close_stream(GpuStream *stream)
{
    GpuTimeline *timeline = stream->timeline;
    reticle_gpu_event_unref(stream->last_event);
    if (timeline) {
        pthread_rwlock_wrlock(&timeline->handles);
        note_fired(timeline, timeline->n_recorded);
        for (ReticleGpuEvent *event = timeline->events; event; event = event->next)
            gpu_driver.cuEventDestroy(event->handle);
        pthread_rwlock_unlock(&timeline->handles);
        timeline_unref(timeline);
    }
    if (stream->handle)
        gpu_driver.cuStreamDestroy(stream->handle);
}

void gpu_close_streams(ReticleGpu *gpu)
{
    for (int i = 0; i < GPU_MAX_AWAITED; i++)
        reticle_gpu_event_unref(gpu->awaited[i]);
    if (gpu->default_stream_event)
        gpu_driver.cuEventDestroy(gpu->default_stream_event);
    close_stream(&gpu->uploads);
    close_stream(&gpu->work);
}

/* ---- Recording events ---- */

static ReticleGpuEvent *unused_event(ReticleGpu *gpu, GpuStream *stream)
{
    if (!stream->timeline) {
        stream->timeline = reticle_alloc_zeroed(1, sizeof *stream->timeline, NULL);
        if (!stream->timeline)
            return NULL;
        stream->timeline->n_references = 1;
        pthread_rwlock_init(&stream->timeline->handles, NULL);
    }
    GpuTimeline *timeline = stream->timeline;
    for (ReticleGpuEvent *event = timeline->events; event; event = event->next)
        if (event->n_references == 0)
            return event;
    ReticleGpuEvent *event = reticle_alloc_zeroed(1, sizeof *event, NULL);
    if (!event || !GPU_ALWAYS(gpu, cuEventCreate, &event->handle, CU_EVENT_DISABLE_TIMING)) {
        reticle_free(event);
        return NULL;
    }
    event->timeline = timeline;
    event->next = timeline->events;
    timeline->events = event;
    return event;
}

ReticleGpuEvent *gpu_stream_mark(ReticleGpu *gpu, GpuStream *stream)
{
    ReticleGpuEvent *event = unused_event(gpu, stream);
    if (!event || !GPU_ALWAYS(gpu, cuEventRecord, event->handle, gpu_stream_use(gpu, stream))) {
        /* NULL promises that the work has ended. */
        synchronize(gpu, stream);
        return NULL;
    }
    event->number = ++event->timeline->n_recorded;
    event->timeline->n_references++;
    reticle_gpu_event_unref(stream->last_event);
    stream->last_event = reticle_gpu_event_ref(event);
    stream->is_marked = stream->handle != NULL;
    return reticle_gpu_event_ref(event);
}

static ReticleGpuEvent *event_after(ReticleGpu *gpu, GpuStream *stream)
{
    const bool has_recorded = stream == &gpu->work && gpu_has_recorded(gpu);
    if (!has_recorded && !may_be_busy(gpu, stream))
        return NULL;
    if (!has_recorded && stream->is_marked)
        return is_known_fired(stream->last_event) ? NULL
                                                  : reticle_gpu_event_ref(stream->last_event);
    if (!gpu_enter_always(gpu))
        return NULL;
    ReticleGpuEvent *event = gpu_stream_mark(gpu, stream);
    gpu_leave(gpu);
    return event;
}

ReticleGpuEvent *reticle_gpu_event_after_work(ReticleGpu *gpu)
{
    return event_after(gpu, &gpu->work);
}

ReticleGpuEvent *reticle_gpu_event_after_uploads(ReticleGpu *gpu)
{
    return event_after(gpu, &gpu->uploads);
}

/* ---- Waiting for events ---- */

/* Makes the context current, and keeps the event's handle alive until unlock_event(). Returns false
 * instead if the event is known to have fired, or the context cannot be entered. */
static bool lock_event(ReticleGpu *gpu, ReticleGpuEvent *event)
{
    if (is_known_fired(event))
        return false;
    pthread_rwlock_rdlock(&event->timeline->handles);
    if (!is_known_fired(event) && gpu_enter_always(gpu))
        return true;
    pthread_rwlock_unlock(&event->timeline->handles);
    return false;
}

static void unlock_event(ReticleGpu *gpu, ReticleGpuEvent *event)
{
    gpu_leave(gpu);
    pthread_rwlock_unlock(&event->timeline->handles);
}

/* Notes that the next wait for the work stream covers the event. An event for which there is no
 * slot only costs a driver call when somebody asks about it. */
static void note_awaited(ReticleGpu *gpu, ReticleGpuEvent *event)
{
    for (int i = 0; i < GPU_MAX_AWAITED; i++) {
        ReticleGpuEvent *older = gpu->awaited[i];
        if (is_known_fired(older) ||
            (older->timeline == event->timeline && older->number <= event->number)) {
            gpu->awaited[i] = reticle_gpu_event_ref(event);
            reticle_gpu_event_unref(older);
            return;
        }
    }
}

static bool is_awaited(const ReticleGpu *gpu, const ReticleGpuEvent *event)
{
    for (int i = 0; i < GPU_MAX_AWAITED; i++)
        if (gpu->awaited[i] && gpu->awaited[i]->timeline == event->timeline &&
            gpu->awaited[i]->number >= event->number)
            return true;
    return event->timeline == gpu->work.timeline;
}

void reticle_gpu_await(ReticleGpu *gpu, ReticleGpuEvent *event)
{
    if (!event || is_awaited(gpu, event) || !lock_event(gpu, event))
        return;
    if (GPU_ALWAYS(gpu, cuStreamWaitEvent, gpu_stream_use(gpu, &gpu->work), event->handle, 0))
        note_awaited(gpu, event);
    unlock_event(gpu, event);
}

void reticle_gpu_await_default_stream(ReticleGpu *gpu)
{
    if (!gpu_enter(gpu))
        return;
    CUevent event = gpu->default_stream_event;
    if (event || GPU_CALL(gpu, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING)) {
        gpu->default_stream_event = event;
        if (GPU_CALL(gpu, cuEventRecord, event, NULL))
            GPU_ALWAYS(gpu, cuStreamWaitEvent, gpu_stream_use(gpu, &gpu->work), event, 0);
    }
    gpu_leave(gpu);
}

void gpu_join_uploads(ReticleGpu *gpu)
{
    reticle_gpu_hold(gpu);
    ReticleGpuEvent *event = reticle_gpu_event_after_uploads(gpu);
    reticle_gpu_await(gpu, event);
    reticle_gpu_event_unref(event);
    reticle_gpu_unhold(gpu);
}

bool reticle_gpu_event_has_fired(ReticleGpu *gpu, ReticleGpuEvent *event)
{
    if (gpu && lock_event(gpu, event)) {
        const CUresult result = gpu_driver.cuEventQuery(event->handle);
        if (result == CUDA_SUCCESS)
            note_fired(event->timeline, event->number);
        else if (result != CUDA_ERROR_NOT_READY && reticle_gpu_is_sound(gpu, NULL))
            gpu_succeeded(result, "cuEventQuery", &gpu->failure);
        unlock_event(gpu, event);
    }
    return is_known_fired(event);
}

bool reticle_gpu_event_wait(ReticleGpu *gpu, ReticleGpuEvent *event, ReticleError *error)
{
    if (lock_event(gpu, event)) {
        if (GPU_ALWAYS(gpu, cuEventSynchronize, event->handle))
            note_fired(event->timeline, event->number);
        unlock_event(gpu, event);
    }
    return reticle_gpu_is_sound(gpu, error);
}
