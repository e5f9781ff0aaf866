/* Receives and forwards ZeroMQ messages without copying them, in waits that can be interrupted. */
#include "connection.h"

#include <errno.h>
#include <zmq.h>

#define DRAIN_POLL_MS 10
/* How long closing a drained socket may wait for its last bytes to reach the operating system. */
#define LINGER_MS 500
/* The seconds of silence after which TCP sends keep-alive probes. Without them, a detector that
 * has lost power would never be reconnected. */
#define KEEPALIVE_IDLE 10

#define URI_FORM "tcp://HOST:PORT"
#define FORWARD_URI_FORM "tcp://ADDRESS:PORT, with a free port of this machine"

struct Connection {
    void *context, *in, *out;
    int wake;           /* a file descriptor that becomes readable to end a wait */
    GPtrArray *pending; /* a message that was received and not yet returned */
    gint n_unsent;      /* the number of parts that `out` still holds; atomic */
};

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

/* `cause` is an errno value, and `form` shows how to write the address. */
static bool fail_address(ReticleError *error, const char *property, const char *uri, int cause,
                         const char *form)
{
    return RETICLE_FAIL(error, INVALID, "%s \"%s\" cannot be used (%s); write it as %s", property,
                        uri, zmq_strerror(cause), form);
}

/* ZeroMQ refuses an address with EINVAL unless it has the form TRANSPORT://ENDPOINT. */
static bool has_transport(const char *uri)
{
    const char *separator = strstr(uri, "://");
    return separator && separator != uri && separator[strlen("://")] != '\0';
}

bool connection_check_options(const ConnectionOptions *options, ReticleError *error)
{
    if (options->forward_uri && !has_transport(options->forward_uri))
        return fail_address(error, "forward-uri", options->forward_uri, EINVAL, FORWARD_URI_FORM);
    if (!has_transport(options->uri))
        return fail_address(error, "uri", options->uri, EINVAL, URI_FORM);
    return true;
}

static bool open_sockets(Connection *connection, const ConnectionOptions *options,
                         ReticleError *error)
{
    connection->context = zmq_ctx_new();
    connection->in = zmq_socket(connection->context, options->subscribe ? ZMQ_SUB : ZMQ_PULL);
    set_option(connection->in, ZMQ_LINGER, 0);
    set_option(connection->in, ZMQ_RCVHWM, options->queue_size);
    set_option(connection->in, ZMQ_IPV6, strchr(options->uri, '[') != NULL);
    set_option(connection->in, ZMQ_TCP_KEEPALIVE, 1);
    set_option(connection->in, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE);
    set_option(connection->in, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    if (options->subscribe)
        zmq_setsockopt(connection->in, ZMQ_SUBSCRIBE, "", 0);
    /* Bind before connecting. The detector sends each message to only one client, so connecting and
     * then failing would take frames away from the others. */
    if (options->forward_uri) {
        connection->out = zmq_socket(connection->context, ZMQ_PUSH);
        set_option(connection->out, ZMQ_LINGER, 0);
        set_option(connection->out, ZMQ_SNDHWM, options->queue_size);
        if (zmq_bind(connection->out, options->forward_uri) != 0)
            return fail_address(error, "forward-uri", options->forward_uri, zmq_errno(),
                                FORWARD_URI_FORM);
    }
    if (zmq_connect(connection->in, options->uri) != 0)
        return fail_address(error, "uri", options->uri, zmq_errno(), URI_FORM);
    return true;
}

Connection *connection_new(const ConnectionOptions *options, GstPoll *wake, ReticleError *error)
{
    GPollFD descriptor;
    gst_poll_get_read_gpollfd(wake, &descriptor);
    Connection *connection = g_new0(Connection, 1);
    connection->wake = descriptor.fd;
    if (open_sockets(connection, options, error))
        return connection;
    connection_free(connection);
    return NULL;
}

void connection_free(Connection *connection)
{
    zmq_close(connection->in);
    zmq_close(connection->out);
    while (zmq_ctx_term(connection->context) != 0 && zmq_errno() == EINTR)
        continue;
    g_clear_pointer(&connection->pending, g_ptr_array_unref);
    g_free(connection);
}

/* Waits for `event` on `socket`, which may be NULL, for at most `timeout` milliseconds, or with -1
 * for ever. Returns false if `wake` ended the wait. */
static bool wait_for(const Connection *connection, void *socket, short event, long timeout)
{
    zmq_pollitem_t items[] = {{NULL, connection->wake, ZMQ_POLLIN, 0}, {socket, 0, event, 0}};
    return zmq_poll(items, socket ? 2 : 1, timeout) < 0 || !items[0].revents;
}

static void part_free(gpointer part)
{
    zmq_msg_close(part);
    g_free(part);
}

/* Moves one message into `pending`, if one is waiting. ZeroMQ delivers all parts of a message
 * together, so only the first can be absent. */
static bool receive_parts(Connection *connection, ReticleError *error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (bool more = true; more;) {
        zmq_msg_t *part = g_new(zmq_msg_t, 1);
        zmq_msg_init(part);
        if (zmq_msg_recv(part, connection->in, ZMQ_DONTWAIT) < 0) {
            const int cause = zmq_errno();
            part_free(part);
            if (cause == EINTR)
                continue;
            if (cause == EAGAIN && parts->len == 0)
                return true;
            return RETICLE_FAIL(error, READ, "receiving failed (%s)", zmq_strerror(cause));
        }
        more = zmq_msg_more(part);
        g_ptr_array_add(parts, g_bytes_new_with_free_func(zmq_msg_data(part), zmq_msg_size(part),
                                                          part_free, part));
    }
    connection->pending = g_steal_pointer(&parts);
    return true;
}

/* Keeps a forwarded part alive until ZeroMQ has sent it. */
typedef struct {
    Connection *connection;
    GBytes *bytes;
} SentPart;

static void release_sent_part(void *data, void *hint)
{
    SentPart *sent = hint;
    g_atomic_int_add(&sent->connection->n_unsent, -1);
    g_bytes_unref(sent->bytes);
    g_free(sent);
}

/* Returns 0, or an errno value. */
static int send_part(Connection *connection, GBytes *bytes, bool more)
{
    gsize size;
    void *data = (void *)g_bytes_get_data(bytes, &size);
    zmq_msg_t part;
    g_atomic_int_inc(&connection->n_unsent);
    /* The data pointer must not be NULL, even for an empty part. */
    zmq_msg_init_data(&part, size ? data : connection, size, release_sent_part,
                      g_memdup2(&(SentPart){connection, g_bytes_ref(bytes)}, sizeof(SentPart)));
    int cause = 0;
    if (zmq_msg_send(&part, connection->out, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0)
        cause = zmq_errno();
    zmq_msg_close(&part);
    return cause;
}

/* Sends the pending message. A full socket refuses only a message's first part. */
static GstFlowReturn forward(Connection *connection, ReticleError *error)
{
    const GPtrArray *parts = connection->pending;
    for (guint i = 0; i < parts->len;) {
        const int cause = send_part(connection, parts->pdata[i], i + 1 < parts->len);
        if (cause == 0) {
            i++;
        } else if (cause == EAGAIN && i == 0) {
            if (!wait_for(connection, connection->out, ZMQ_POLLOUT, -1))
                return GST_FLOW_FLUSHING;
        } else if (cause == EAGAIN) {
            /* The receiver left in mid-message, and ZeroMQ dropped the parts so far. Start again.
             */
            i = 0;
        } else if (cause != EINTR) {
            reticle_error_set(error, RETICLE_ERROR_WRITE, "passing a message on failed (%s)",
                              zmq_strerror(cause));
            return GST_FLOW_ERROR;
        }
    }
    return GST_FLOW_OK;
}

GstFlowReturn connection_receive(Connection *connection, GPtrArray **parts, ReticleError *error)
{
    while (!connection->pending) {
        if (!wait_for(connection, connection->in, ZMQ_POLLIN, -1))
            return GST_FLOW_FLUSHING;
        if (!receive_parts(connection, error))
            return GST_FLOW_ERROR;
    }
    const GstFlowReturn flow = connection->out ? forward(connection, error) : GST_FLOW_OK;
    if (flow == GST_FLOW_OK)
        *parts = g_steal_pointer(&connection->pending);
    return flow;
}

bool connection_drain(Connection *connection)
{
    while (g_atomic_int_get(&connection->n_unsent) > 0)
        if (!wait_for(connection, NULL, 0, DRAIN_POLL_MS))
            return false;
    if (connection->out)
        set_option(connection->out, ZMQ_LINGER, LINGER_MS);
    return true;
}
