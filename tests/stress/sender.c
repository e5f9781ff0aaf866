/* The simulated detector of the stress tests. */
#include "sender.h"

#include <errno.h>
#include <zmq.h>

#include "bslz4/bslz4.h"

#define N_PIXELS ((size_t)SENDER_SIDE * SENDER_SIDE)
#define SHORT_SERIES 5

struct Sender {
    SenderPlan plan;
    void *context, *socket;
    char uri[64];
    GThread *thread;
    gint stopping;
    guint8 chunk[4 * N_PIXELS];
    size_t chunk_size;
};

static void send_bytes(Sender *sender, const void *bytes, size_t size, bool more)
{
    while (zmq_send(sender->socket, bytes, size, more ? ZMQ_SNDMORE : 0) < 0 &&
           !g_atomic_int_get(&sender->stopping))
        g_assert_true(zmq_errno() == EAGAIN || zmq_errno() == EINTR);
}

G_GNUC_PRINTF(3, 4) static void send_text(Sender *sender, bool more, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    send_bytes(sender, text, strlen(text), more);
}

static void send_series(Sender *sender, int series, int n_frames)
{
    const SenderPlan *plan = &sender->plan;
    send_text(sender, true, "{\"htype\":\"dheader-1.0\",\"series\":%d,\"header_detail\":\"basic\"}",
              series);
    send_text(sender, false, "{\"nimages\":%d}", n_frames);
    const gint64 start = g_get_monotonic_time();
    for (int frame = 0; frame < n_frames; frame++) {
        g_usleep((gulong)MAX(start + (gint64)frame * plan->period - g_get_monotonic_time(), 0));
        if (plan->times)
            plan->times[frame] = g_get_monotonic_time();
        send_text(sender, true, "{\"htype\":\"dimage-1.0\",\"series\":%d,\"frame\":%d}", series,
                  frame);
        send_text(sender, true,
                  "{\"shape\":[%d,%d],\"type\":\"uint16\",\"encoding\":\"bs16-lz4<\"}", SENDER_SIDE,
                  SENDER_SIDE);
        send_bytes(sender, sender->chunk, sender->chunk_size, false);
    }
    if (!plan->crashes)
        send_text(sender, false, "{\"htype\":\"dseries_end-1.0\",\"series\":%d}", series);
}

static gpointer run(gpointer data)
{
    Sender *sender = data;
    if (sender->plan.n_frames > 0)
        send_series(sender, sender->plan.series, sender->plan.n_frames);
    for (int series = 1; sender->plan.n_frames == 0 && !g_atomic_int_get(&sender->stopping);
         series++)
        send_series(sender, series, SHORT_SERIES);
    return NULL;
}

Sender *sender_start(const char *uri, SenderPlan plan)
{
    Sender *sender = g_new0(Sender, 1);
    guint16 pixels[N_PIXELS];
    for (size_t i = 0; i < N_PIXELS; i++)
        pixels[i] = 1;
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    sender->chunk_size =
        reticle_bslz4_encode(codec, pixels, N_PIXELS, sizeof *pixels, 0, sender->chunk, 1, NULL);
    reticle_bslz4_free(codec);

    sender->plan = plan;
    sender->context = zmq_ctx_new();
    sender->socket = zmq_socket(sender->context, ZMQ_PUSH);
    zmq_setsockopt(sender->socket, ZMQ_SNDTIMEO, &(int){50}, sizeof(int));
    zmq_setsockopt(sender->socket, ZMQ_LINGER, &(int){plan.n_frames > 0 ? -1 : 0}, sizeof(int));
    g_assert_cmpint(zmq_bind(sender->socket, uri ? uri : "tcp://127.0.0.1:*"), ==, 0);
    zmq_getsockopt(sender->socket, ZMQ_LAST_ENDPOINT, sender->uri, &(size_t){sizeof sender->uri});
    sender->thread = g_thread_new("sender", run, sender);
    return sender;
}

const char *sender_uri(const Sender *sender)
{
    return sender->uri;
}

void sender_finish(Sender *sender)
{
    g_atomic_int_set(&sender->stopping, sender->plan.n_frames == 0);
    g_thread_join(sender->thread);
    zmq_close(sender->socket);
    zmq_ctx_term(sender->context);
    g_free(sender);
}
