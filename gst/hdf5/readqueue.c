/* The queue's own thread calls reticle_parallel_for(), whose tasks read frames for as long as some
 * are waiting. So the streaming thread reads nothing, and idle workers are free for other jobs. */
#include "readqueue.h"

#include "core/parallel.h"

/* Four threads copy from the page cache faster than a GPU or 16 cores fold, and each further one
 * would hold another frame in memory. */
#define MAX_THREADS 4

typedef enum {
    REQUEST_UNUSED,
    REQUEST_WAITING,
    REQUEST_READING,
    REQUEST_DONE,
} RequestState;

typedef struct {
    RequestState state;
    guint64 number;
    int rank; /* the place among the numbers of the last take; the lowest is read first */
    GstBuffer *buffer;
    GstReticleLayout layout;
} Request;

struct ReadQueue {
    ReadFunc read;
    void *context;
    int n_threads;
    GThread *thread;

    GMutex lock;
    GCond requested, finished;
    Request requests[READ_QUEUE_MAX_LENGTH];
    int n_reading;
    /* A task has found the queue idle, and has left. The others then leave too, so that the next
     * parallel-for has all of its threads again. */
    bool is_winding_down;
    bool is_stopping;
};

G_STATIC_ASSERT(MAX_THREADS + 1 <= READ_QUEUE_MAX_LENGTH);

#define LOCK_SCOPE(queue) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(queue)->lock)

static Request *end_of(ReadQueue *queue)
{
    return queue->requests + G_N_ELEMENTS(queue->requests);
}

static Request *most_urgent(ReadQueue *queue)
{
    Request *found = NULL;
    for (Request *request = queue->requests; request < end_of(queue); request++) {
        if (request->state == REQUEST_WAITING && (!found || request->rank < found->rank))
            found = request;
    }
    return found;
}

/* While another thread reads, a task waits for the next request. If it left, it could not come back
 * before that thread had finished. */
static void read_waiting(void *context, size_t task, int slot)
{
    ReadQueue *queue = context;
    LOCK_SCOPE(queue);
    while (!queue->is_winding_down) {
        Request *request = most_urgent(queue);
        if (request) {
            request->state = REQUEST_READING;
            queue->n_reading++;
            g_mutex_unlock(&queue->lock);
            request->buffer = queue->read(queue->context, request->number, &request->layout);
            g_mutex_lock(&queue->lock);
            queue->n_reading--;
            request->state = REQUEST_DONE;
            g_cond_signal(&queue->finished);
        } else if (queue->n_reading > 0) {
            g_cond_wait(&queue->requested, &queue->lock);
        } else {
            queue->is_winding_down = true;
            g_cond_broadcast(&queue->requested);
        }
    }
}

static gpointer serve_requests(gpointer data)
{
    ReadQueue *queue = data;
    LOCK_SCOPE(queue);
    while (!queue->is_stopping) {
        if (!most_urgent(queue)) {
            g_cond_wait(&queue->requested, &queue->lock);
            continue;
        }
        queue->is_winding_down = false;
        g_mutex_unlock(&queue->lock);
        reticle_parallel_for(queue->n_threads, (size_t)queue->n_threads, read_waiting, queue);
        g_mutex_lock(&queue->lock);
    }
    return NULL;
}

ReadQueue *read_queue_new(int n_threads, ReadFunc read, void *context)
{
    const int n_slots = reticle_parallel_slots(n_threads);
    if (n_slots == 1)
        return NULL;
    ReadQueue *queue = g_new0(ReadQueue, 1);
    queue->read = read;
    queue->context = context;
    queue->n_threads = MIN(n_slots, MAX_THREADS);
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->requested);
    g_cond_init(&queue->finished);
    queue->thread = g_thread_try_new("reticle-reader", serve_requests, queue, NULL);
    if (!queue->thread)
        g_clear_pointer(&queue, read_queue_free);
    return queue;
}

void read_queue_free(ReadQueue *queue)
{
    read_queue_empty(queue);
    g_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    g_cond_broadcast(&queue->requested);
    g_mutex_unlock(&queue->lock);
    g_clear_pointer(&queue->thread, g_thread_join);
    g_mutex_clear(&queue->lock);
    g_cond_clear(&queue->requested);
    g_cond_clear(&queue->finished);
    g_free(queue);
}

/* One request more than there are threads lets a thread go on while its last frame is taken. */
int read_queue_length(const ReadQueue *queue)
{
    return queue->n_threads + 1;
}

/* Drops the requests for other frames than `numbers`. The lock must be held. */
static void drop_others(ReadQueue *queue, const guint64 *numbers, int n_numbers)
{
    for (Request *request = queue->requests; request < end_of(queue); request++) {
        bool is_wanted = false;
        for (int i = 0; i < n_numbers; i++)
            is_wanted |= numbers[i] == request->number;
        if (is_wanted)
            continue;
        while (request->state == REQUEST_READING)
            g_cond_wait(&queue->finished, &queue->lock);
        gst_clear_buffer(&request->buffer);
        request->state = REQUEST_UNUSED;
    }
}

/* Returns the request for a frame, after adding one if there is none. The lock must be held. */
static Request *ensure_request(ReadQueue *queue, guint64 number)
{
    Request *unused = NULL;
    for (Request *request = queue->requests; request < end_of(queue); request++) {
        if (request->state == REQUEST_UNUSED)
            unused = request;
        else if (request->number == number)
            return request;
    }
    g_assert(unused);
    unused->state = REQUEST_WAITING;
    unused->number = number;
    return unused;
}

GstBuffer *read_queue_take(ReadQueue *queue, const guint64 *numbers, int n_numbers,
                           GstReticleLayout *layout)
{
    g_assert(n_numbers >= 1 && n_numbers <= read_queue_length(queue));
    LOCK_SCOPE(queue);
    drop_others(queue, numbers, n_numbers);
    Request *due = NULL;
    for (int i = n_numbers - 1; i >= 0; i--) {
        due = ensure_request(queue, numbers[i]);
        due->rank = i;
    }
    g_cond_broadcast(&queue->requested);
    while (due->state != REQUEST_DONE)
        g_cond_wait(&queue->finished, &queue->lock);
    due->state = REQUEST_UNUSED;
    *layout = due->layout;
    return g_steal_pointer(&due->buffer);
}

void read_queue_empty(ReadQueue *queue)
{
    LOCK_SCOPE(queue);
    drop_others(queue, NULL, 0);
}
