/* The stand-in's streams and events. By default, queued work runs only when something waits for
 * it. */
#include <stdlib.h>
#include <string.h>

#include "standin.h"

struct CUstream_st {
    CUcontext context; /* NULL for a free slot */
    bool blocks;       /* the stream synchronises with the default stream */
    Clock clock;       /* that of its newest work */
};

struct CUevent_st {
    CUcontext context;
    bool is_timed;
    uint64_t work;
    Clock clock;
};

typedef struct Work {
    struct Work *older;
    uint64_t number;
    int slot;
    CUcontext context;
    Clock clock;
    void (*run)(CUcontext context, void *data);
    max_align_t data[];
} Work;

static struct CUstream_st streams[MAX_STREAMS];
static Work *newest;
static uint64_t n_works;
/* What the host has waited for, on any thread. All later work follows it. */
static Clock host_clock;

static void merge(Clock *clock, const Clock *other)
{
    for (int slot = 0; slot < MAX_STREAMS; slot++)
        if (clock->numbers[slot] < other->numbers[slot])
            clock->numbers[slot] = other->numbers[slot];
}

static bool covers(const Clock *clock, const Work *work)
{
    return clock->numbers[work->slot] >= work->number;
}

/* Runs `work` after everything that must precede it. That runs newest first, so work that nothing
 * orders runs out of order. */
static void run_work(Work *work)
{
    for (Work *other = work->older; other;) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): work leaves the list before it is freed
        if (covers(&work->clock, other)) {
            run_work(other);
            other = work->older;
        } else {
            other = other->older;
        }
    }
    races_begin(work->slot, &work->clock);
    if (work->run)
        work->run(work->context, work->data);
    Work **link = &newest;
    while (*link != work)
        link = &(*link)->older;
    *link = work->older;
    free(work);
}

static Work *find_pending(uint64_t number)
{
    Work *work = newest;
    while (work && work->number != number)
        work = work->older;
    return work;
}

static void wait_for(uint64_t number, const Clock *clock)
{
    Work *work = find_pending(number);
    if (work)
        run_work(work);
    merge(&host_clock, clock);
    counts.waits++;
}

void queue_wait(CUstream stream)
{
    wait_for(queue_work(stream, NULL), &stream->clock);
}

/* This orders nothing for races.c, since the driver does not promise to wait when it frees. */
void queue_finish_all(CUcontext context)
{
    for (Work *work = newest; work;) {
        if (work->context == context) {
            run_work(work);
            work = newest;
        } else {
            work = work->older;
        }
    }
}

uint64_t queue_work(CUstream stream, const Operation *operation)
{
    CUstream default_stream = stream->context->default_stream;
    merge(&stream->clock, &host_clock);
    if (stream == default_stream) {
        for (CUstream other = streams; other < streams + MAX_STREAMS; other++)
            if (other->context == stream->context && other->blocks)
                merge(&stream->clock, &other->clock);
    } else if (stream->blocks && default_stream) {
        merge(&stream->clock, &default_stream->clock);
    }
    const int slot = (int)(stream - streams);
    stream->clock.numbers[slot] = ++n_works;

    Work *work = malloc(sizeof *work + (operation ? operation->size : 0));
    *work = (Work){newest, n_works, slot, stream->context, stream->clock, NULL};
    newest = work;
    if (operation) {
        work->run = operation->run;
        memcpy(work->data, operation->data, operation->size);
        operation->count(work->data);
    }
    if (is_set("RETICLE_STANDIN_SCHEDULE", "eager"))
        run_work(work);
    return n_works;
}

/* Slots are taken in turn, so that a destroyed stream's slot rests for as long as it can. */
static CUstream create_stream(bool blocks)
{
    static unsigned next_slot;
    for (int n_tried = 0; n_tried < MAX_STREAMS; n_tried++) {
        CUstream stream = &streams[next_slot++ % MAX_STREAMS];
        if (!stream->context) {
            stream->context = current_context();
            stream->blocks = blocks;
            return stream;
        }
    }
    die("more than %d streams are alive", MAX_STREAMS);
}

CUstream stream_of(CUstream handle)
{
    if (handle && handle != CU_STREAM_LEGACY) {
        if (!handle->context)
            die("a stream is used after its end");
        require_current(handle->context, "a stream");
        return handle;
    }
    counts.null_stream_calls++;
    CUcontext context = current_context();
    if (!context->default_stream)
        context->default_stream = create_stream(true);
    return context->default_stream;
}

void queue_end_context(CUcontext context)
{
    if (context->default_stream)
        context->default_stream->context = NULL;
    context->default_stream = NULL;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    CALL(true);
    *phStream = create_stream(!(Flags & CU_STREAM_NON_BLOCKING));
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    RELEASING_CALL();
    if (!hStream->context)
        die("a stream is destroyed twice");
    hStream->context = NULL;
    counts.alive--;
    return call.result;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    CALL(true);
    queue_wait(stream_of(hStream));
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    CALL(true);
    queue_finish_all(current_context());
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (stream->context == current_context())
            merge(&host_clock, &stream->clock);
    counts.waits++;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    CALL(true);
    CUstream stream = stream_of(hStream);
    merge(&stream->clock, &hEvent->clock);
    queue_work(stream, NULL);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    CALL(true);
    *phEvent = malloc(sizeof **phEvent);
    **phEvent = (struct CUevent_st){.context = current_context(),
                                    .is_timed = !(Flags & CU_EVENT_DISABLE_TIMING)};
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
    CUstream stream = stream_of(hStream);
    hEvent->work = queue_work(stream, NULL);
    hEvent->clock = stream->clock;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    CALL(false);
    wait_for(hEvent->work, &hEvent->clock);
    return CUDA_SUCCESS;
}

/* Asking does not make work run, so a caller that only polls never sees it end. */
CUresult cuEventQuery(CUevent hEvent)
{
    CALL(false);
    if (find_pending(hEvent->work))
        return CUDA_ERROR_NOT_READY;
    merge(&host_clock, &hEvent->clock);
    return CUDA_SUCCESS;
}

/* Emulation says nothing about a GPU's speed, so no time passes. */
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    CALL(false);
    if (!hStart->is_timed || !hEnd->is_timed || !hStart->work || !hEnd->work)
        return CUDA_ERROR_INVALID_HANDLE;
    *pMilliseconds = 0;
    return find_pending(hStart->work) || find_pending(hEnd->work) ? CUDA_ERROR_NOT_READY
                                                                  : CUDA_SUCCESS;
}
