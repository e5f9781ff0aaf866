#include "link.h"

#include <errno.h>
#include <zmq.h>

#define DRAIN_POLL_MS 10
/* For the last bytes of a drained socket to reach the system. */
#define LINGER_MS 500
/* Seconds of silence after which TCP looks for a sender that lost its power. */
#define KEEPALIVE_IDLE 10

struct Link {
    void *context, *in, *out;
    int wake;
    GPtrArray *pending; /* received, and not yet passed on */
    gint n_unsent;      /* parts that `out` still holds; atomic */
};

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static bool fail(ReticleError *error, const char *property, const char *uri, const char *example)
{
    return RETICLE_FAIL(error, INVALID, "%s \"%s\" cannot be used (%s); write it as %s", property,
                        uri, zmq_strerror(zmq_errno()), example);
}

static bool open_sockets(Link *link, const LinkSettings *settings, ReticleError *error)
{
    link->context = zmq_ctx_new();
    link->in = zmq_socket(link->context, settings->subscribe ? ZMQ_SUB : ZMQ_PULL);
    set_option(link->in, ZMQ_LINGER, 0);
    set_option(link->in, ZMQ_RCVHWM, settings->queue_size);
    set_option(link->in, ZMQ_IPV6, strchr(settings->uri, '[') != NULL);
    set_option(link->in, ZMQ_TCP_KEEPALIVE, 1);
    set_option(link->in, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE);
    set_option(link->in, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    if (settings->subscribe)
        zmq_setsockopt(link->in, ZMQ_SUBSCRIBE, "", 0);
    /* This comes first, so that a failure takes no frames away from anyone. */
    if (settings->forward_uri) {
        link->out = zmq_socket(link->context, ZMQ_PUSH);
        set_option(link->out, ZMQ_LINGER, 0);
        set_option(link->out, ZMQ_SNDHWM, settings->queue_size);
        if (zmq_bind(link->out, settings->forward_uri) != 0)
            return fail(error, "forward-uri", settings->forward_uri,
                        "tcp://ADDRESS:PORT, with a free port of this machine");
    }
    return zmq_connect(link->in, settings->uri) == 0 ||
           fail(error, "uri", settings->uri, "tcp://HOST:PORT");
}

Link *link_new(const LinkSettings *settings, GstPoll *wake, ReticleError *error)
{
    GPollFD descriptor;
    gst_poll_get_read_gpollfd(wake, &descriptor);
    Link *link = g_new0(Link, 1);
    link->wake = descriptor.fd;
    if (open_sockets(link, settings, error))
        return link;
    link_free(link);
    return NULL;
}

void link_free(Link *link)
{
    zmq_close(link->in);
    zmq_close(link->out);
    while (zmq_ctx_term(link->context) != 0 && zmq_errno() == EINTR) {
    }
    g_clear_pointer(&link->pending, g_ptr_array_unref);
    g_free(link);
}

/* For the socket, unless it is NULL, or for `timeout` ms. Returns false if it was woken. */
static bool wait_for(const Link *link, void *socket, short event, long timeout)
{
    zmq_pollitem_t items[] = {{NULL, link->wake, ZMQ_POLLIN, 0}, {socket, 0, event, 0}};
    return zmq_poll(items, socket ? 2 : 1, timeout) < 0 || !items[0].revents;
}

static void part_free(gpointer part)
{
    zmq_msg_close(part);
    g_free(part);
}

/* Leaves `pending` NULL if no message is there. The parts of one arrive together. */
static bool receive_parts(Link *link, ReticleError *error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (bool more = true; more;) {
        zmq_msg_t *part = g_new(zmq_msg_t, 1);
        zmq_msg_init(part);
        if (zmq_msg_recv(part, link->in, ZMQ_DONTWAIT) < 0) {
            const int cause = zmq_errno();
            part_free(part);
            if (cause == EINTR)
                continue;
            return (cause == EAGAIN && parts->len == 0) ||
                   RETICLE_FAIL(error, READ, "receiving failed (%s)", zmq_strerror(cause));
        }
        more = zmq_msg_more(part);
        g_ptr_array_add(parts, g_bytes_new_with_free_func(zmq_msg_data(part), zmq_msg_size(part),
                                                          part_free, part));
    }
    link->pending = g_steal_pointer(&parts);
    return true;
}

typedef struct {
    Link *link;
    GBytes *bytes;
} Loan;

static void end_loan(void *data, void *hint)
{
    Loan *loan = hint;
    g_atomic_int_add(&loan->link->n_unsent, -1);
    g_bytes_unref(loan->bytes);
    g_free(loan);
}

/* Returns 0, or the cause. */
static int send_part(Link *link, GBytes *bytes, bool more)
{
    gsize size;
    void *data = (void *)g_bytes_get_data(bytes, &size);
    zmq_msg_t part;
    g_atomic_int_inc(&link->n_unsent);
    zmq_msg_init_data(&part, size ? data : link, size, end_loan,
                      g_memdup2(&(Loan){link, g_bytes_ref(bytes)}, sizeof(Loan)));
    const int cause = zmq_msg_send(&part, link->out, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0
                          ? zmq_errno()
                          : 0;
    zmq_msg_close(&part);
    return cause;
}

/* A socket that takes a message's first part takes them all. */
static GstFlowReturn forward(Link *link, ReticleError *error)
{
    for (guint i = 0; i < link->pending->len;) {
        const int cause = send_part(link, link->pending->pdata[i], i + 1 < link->pending->len);
        if (cause == EAGAIN && i == 0 && !wait_for(link, link->out, ZMQ_POLLOUT, -1))
            return GST_FLOW_FLUSHING;
        /* The reader went away in mid-message, and ZeroMQ dropped that: send it again. */
        if (cause == EAGAIN)
            i = 0;
        else if (cause != 0 && cause != EINTR) {
            reticle_error_set(error, RETICLE_ERROR_WRITE, "passing a message on failed (%s)",
                              zmq_strerror(cause));
            return GST_FLOW_ERROR;
        }
        i += cause == 0;
    }
    return GST_FLOW_OK;
}

GstFlowReturn link_receive(Link *link, GPtrArray **parts, ReticleError *error)
{
    while (!link->pending) {
        if (!wait_for(link, link->in, ZMQ_POLLIN, -1))
            return GST_FLOW_FLUSHING;
        if (!receive_parts(link, error))
            return GST_FLOW_ERROR;
    }
    const GstFlowReturn flow = link->out ? forward(link, error) : GST_FLOW_OK;
    if (flow == GST_FLOW_OK)
        *parts = g_steal_pointer(&link->pending);
    return flow;
}

bool link_drain(Link *link)
{
    while (g_atomic_int_get(&link->n_unsent) > 0)
        if (!wait_for(link, NULL, 0, DRAIN_POLL_MS))
            return false;
    if (link->out)
        set_option(link->out, ZMQ_LINGER, LINGER_MS);
    return true;
}
