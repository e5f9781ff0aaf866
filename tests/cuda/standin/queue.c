/* The stand-in's streams and events. By default, queued work runs only when something waits for
 * it. */
#include <stdlib.h>
#include <string.h>

#include "standin.h"

struct CUstream_st {
    CUcontext context;
    uint64_t number;
    bool blocks; /* the stream synchronises with the default stream */
};

struct CUevent_st {
    CUcontext context;
    uint64_t work;
};

typedef struct Work {
    struct Work *older;
    uint64_t number, awaited;
    struct CUstream_st stream;
    void (*run)(CUcontext context, void *data);
    max_align_t data[];
} Work;

static Work *newest;
static uint64_t n_works, n_streams;

static bool must_precede(const Work *early, const Work *late)
{
    const struct CUstream_st a = early->stream, b = late->stream;
    return early->number == late->awaited ||
           (a.context == b.context &&
            (a.number == b.number || (a.blocks && b.blocks && (!a.number || !b.number))));
}

/* Runs `work` after everything that must precede it. That runs newest first, so work that nothing
 * orders runs out of order. */
static void run_work(Work *work)
{
    for (Work *other = work->older; other;) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): work leaves the list before it is freed
        if (must_precede(other, work)) {
            run_work(other);
            other = work->older;
        } else {
            other = other->older;
        }
    }
    if (work->run)
        work->run(work->stream.context, work->data);
    Work **link = &newest;
    while (*link != work)
        link = &(*link)->older;
    *link = work->older;
    free(work);
}

void queue_finish(uint64_t number)
{
    Work *work = newest;
    while (work && work->number != number)
        work = work->older;
    if (work)
        run_work(work);
}

void queue_finish_all(CUcontext context)
{
    for (Work *work = newest; work;) {
        if (work->stream.context == context) {
            run_work(work);
            work = newest;
        } else {
            work = work->older;
        }
    }
}

uint64_t queue_work(CUstream stream, void (*run)(CUcontext context, void *data), const void *data,
                    size_t size)
{
    Work *work = malloc(sizeof *work + size);
    *work = (Work){newest, ++n_works, 0, {current_context(), 0, true}, run};
    if (stream && stream != CU_STREAM_LEGACY) {
        require_current(stream->context, "a stream");
        work->stream = *stream;
    }
    if (size > 0)
        memcpy(work->data, data, size);
    newest = work;
    if (run && is_set("RETICLE_STANDIN_SCHEDULE", "eager"))
        run_work(work);
    return n_works;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    CALL(true);
    *phStream = malloc(sizeof **phStream);
    **phStream =
        (struct CUstream_st){current_context(), ++n_streams, !(Flags & CU_STREAM_NON_BLOCKING)};
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    RELEASING_CALL();
    free(hStream);
    counts.alive--;
    return call.result;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    CALL(true);
    queue_finish(queue_work(hStream, NULL, NULL, 0));
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    CALL(true);
    queue_work(hStream, NULL, NULL, 0);
    newest->awaited = hEvent->work;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    CALL(true);
    *phEvent = malloc(sizeof **phEvent);
    **phEvent = (struct CUevent_st){current_context(), 0};
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    RELEASING_CALL();
    free(hEvent);
    counts.alive--;
    return call.result;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    CALL(true);
    require_current(hEvent->context, "an event");
    hEvent->work = queue_work(hStream, NULL, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    CALL(false);
    queue_finish(hEvent->work);
    return CUDA_SUCCESS;
}
