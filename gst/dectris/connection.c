/* Receives and forwards ZeroMQ messages without copying them, and watches the sockets' peers. */
#include "connection.h"

#include <errno.h>
#include <zmq.h>

/* ZeroMQ reconnects within a tenth of a second, except after a protocol error, when it gives up. If
 * it has not tried after this many microseconds, the connection is made anew. */
#define REDIAL_DELAY G_USEC_PER_SEC
/* The seconds of silence after which TCP sends keep-alive probes. Without them, a detector that
 * has lost power would never be reconnected. */
#define KEEPALIVE_IDLE 10

#define URI_FORM "tcp://HOST:PORT"
#define FORWARD_URI_FORM "tcp://ADDRESS:PORT, with a free port of this machine"

struct Connection {
    void *context, *in, *out;
    void *in_monitor, *out_monitor; /* PAIR sockets that receive the events of `in` and `out` */
    char *uri;

    bool in_handshake, handshake_reported;
    gint64 disconnect_time; /* in microseconds; 0 once ZeroMQ has tried to reconnect */

    zmq_msg_t last_part; /* a reference to the first part of the last message */
    guint number;        /* of the TCP connection over which that message came */

    guint n_greeting;   /* the peers of `out` that have connected and not finished the handshake */
    bool receiver_left; /* and ZeroMQ has yet to free the messages that were queued for it */
    gint n_unsent;      /* the number of messages that `out` still holds; atomic */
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

static void *open_monitor(void *context, void *socket, const char *address, int events)
{
    if (!socket || zmq_socket_monitor(socket, address, events) != 0)
        return NULL;
    void *monitor = zmq_socket(context, ZMQ_PAIR);
    set_option(monitor, ZMQ_LINGER, 0);
    zmq_connect(monitor, address);
    return monitor;
}

static bool fail_socket(ReticleError *error)
{
    return RETICLE_FAIL(error, READ, "ZeroMQ cannot make a socket (%s)", zmq_strerror(zmq_errno()));
}

/* ZeroMQ reads an IPv6 address only with this option. It is not always on, because a host name
 * would then resolve to an IPv6 address, on which a detector may not listen. */
static void allow_ipv6(void *socket, const char *uri)
{
    set_option(socket, ZMQ_IPV6, strchr(uri, '[') != NULL);
}

static bool open_output(Connection *connection, const ConnectionOptions *options,
                        ReticleError *error)
{
    void *out = connection->out = zmq_socket(connection->context, ZMQ_PUSH);
    connection->out_monitor =
        open_monitor(connection->context, out, "inproc://out",
                     ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    if (!connection->out_monitor)
        return fail_socket(error);
    set_option(out, ZMQ_SNDHWM, options->queue_size);
    allow_ipv6(out, options->forward_uri);
    if (zmq_bind(out, options->forward_uri) != 0)
        return fail_address(error, "forward-uri", options->forward_uri, zmq_errno(),
                            FORWARD_URI_FORM);
    return true;
}

static bool open_input(Connection *connection, const ConnectionOptions *options,
                       ReticleError *error)
{
    void *in = connection->in =
        zmq_socket(connection->context, options->subscribe ? ZMQ_SUB : ZMQ_PULL);
    connection->in_monitor =
        open_monitor(connection->context, in, "inproc://in",
                     ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                         ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    if (!connection->in_monitor)
        return fail_socket(error);
    set_option(in, ZMQ_LINGER, 0);
    set_option(in, ZMQ_RCVHWM, options->queue_size);
    allow_ipv6(in, options->uri);
    set_option(in, ZMQ_TCP_KEEPALIVE, 1);
    set_option(in, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE);
    set_option(in, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    if (options->subscribe)
        zmq_setsockopt(in, ZMQ_SUBSCRIBE, "", 0);
    if (zmq_connect(in, options->uri) != 0)
        return fail_address(error, "uri", options->uri, zmq_errno(), URI_FORM);
    return true;
}

Connection *connection_new(const ConnectionOptions *options, ReticleError *error)
{
    Connection *connection = g_new0(Connection, 1);
    connection->context = zmq_ctx_new();
    connection->uri = g_strdup(options->uri);
    zmq_msg_init(&connection->last_part);
    /* Bind before connecting. The detector sends each message to only one client, so connecting and
     * then failing would take frames away from the others. */
    if ((!options->forward_uri || open_output(connection, options, error)) &&
        open_input(connection, options, error))
        return connection;
    connection_free(connection, 0);
    return NULL;
}

/* The monitor stops first, because ZeroMQ would block on an event that nobody can receive. */
static void close_socket(void **socket, void **monitor)
{
    if (!*socket)
        return;
    zmq_socket_monitor(*socket, NULL, 0);
    g_clear_pointer(monitor, zmq_close);
    g_clear_pointer(socket, zmq_close);
}

void connection_close_input(Connection *connection)
{
    close_socket(&connection->in, &connection->in_monitor);
}

bool connection_free(Connection *connection, int linger_ms)
{
    const gint64 start = g_get_monotonic_time();
    const bool forwards = connection->out != NULL;
    if (forwards)
        set_option(connection->out, ZMQ_LINGER, linger_ms);
    connection_close_input(connection);
    close_socket(&connection->out, &connection->out_monitor);
    zmq_msg_close(&connection->last_part);
    while (connection->context && zmq_ctx_term(connection->context) != 0 && zmq_errno() == EINTR)
        continue;
    g_free(connection->uri);
    g_free(connection);
    /* ZeroMQ does not say whether the linger time ran out. Its timers count whole milliseconds. */
    return !forwards || (g_get_monotonic_time() - start) / 1000 + 1 < linger_ms;
}

/* Events */

/* Returns a monitor's next ZMQ_EVENT value, or 0. An event's first part begins with that value in
 * 16 bits, and its second part is an address. */
static int next_event(void *monitor)
{
    guint16 event = 0;
    if (!monitor || zmq_recv(monitor, &event, sizeof event, ZMQ_DONTWAIT) < 0)
        return 0;
    char address;
    while (zmq_recv(monitor, &address, sizeof address, ZMQ_DONTWAIT) < 0 && zmq_errno() == EINTR)
        continue;
    return event;
}

/* Returns whether a failed handshake is to be reported. ZeroMQ has no event of its own for a peer
 * of the wrong socket type: the connection only ends before the handshake has succeeded. */
static bool read_input_events(Connection *connection)
{
    bool failed = false;
    for (int event; (event = next_event(connection->in_monitor));) {
        if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
            connection->handshake_reported = false;
        if (event == ZMQ_EVENT_DISCONNECTED && connection->in_handshake &&
            !connection->handshake_reported)
            failed = connection->handshake_reported = true;
        connection->in_handshake = event == ZMQ_EVENT_CONNECTED;
        connection->disconnect_time = event == ZMQ_EVENT_DISCONNECTED ? g_get_monotonic_time() : 0;
    }
    return failed;
}

/* Returns whether a receiver has disconnected. A peer that leaves before its handshake has
 * finished, such as a check that the port is open, was never given a message. */
static bool read_output_events(Connection *connection)
{
    bool receiver_left = false;
    for (int event; (event = next_event(connection->out_monitor));) {
        if (event == ZMQ_EVENT_ACCEPTED)
            connection->n_greeting++;
        else if (connection->n_greeting > 0)
            connection->n_greeting--;
        else if (event == ZMQ_EVENT_DISCONNECTED)
            receiver_left = true;
    }
    return receiver_left;
}

/* Makes the socket handle the commands of ZeroMQ's own thread, and returns its ZMQ_POLL flags. */
static int socket_state(void *socket)
{
    int state = 0;
    zmq_getsockopt(socket, ZMQ_EVENTS, &state, &(size_t){sizeof state});
    return state;
}

/* Disconnecting discards the queued messages, so it waits until they have all been received. */
static void redial_if_abandoned(Connection *connection)
{
    if (!connection->in || connection->disconnect_time == 0 ||
        g_get_monotonic_time() - connection->disconnect_time < REDIAL_DELAY ||
        socket_state(connection->in) & ZMQ_POLLIN)
        return;
    connection->disconnect_time = 0;
    zmq_disconnect(connection->in, connection->uri);
    zmq_connect(connection->in, connection->uri);
}

ConnectionEvents connection_poll(Connection *connection, int wake, bool to_receive, bool to_forward,
                                 int timeout_ms)
{
    zmq_pollitem_t items[5] = {{NULL, wake, ZMQ_POLLIN, 0}};
    int n_items = 1;
    if (connection->in)
        items[n_items++] = (zmq_pollitem_t){connection->in_monitor, 0, ZMQ_POLLIN, 0};
    if (connection->in && to_receive)
        items[n_items++] = (zmq_pollitem_t){connection->in, 0, ZMQ_POLLIN, 0};
    if (connection->out)
        items[n_items++] = (zmq_pollitem_t){connection->out_monitor, 0, ZMQ_POLLIN, 0};
    if (connection->out && to_forward)
        items[n_items++] = (zmq_pollitem_t){connection->out, 0, ZMQ_POLLOUT, 0};
    /* ZeroMQ frees the queue of a receiver that has left at the next use of `out`, and polling is
     * such a use. The queue's length is then only known from before the poll. */
    const guint n_queued = to_forward ? connection_n_unsent(connection) : 0;
    zmq_poll(items, n_items, timeout_ms);

    ConnectionEvents events = {.handshake_failed = read_input_events(connection)};
    redial_if_abandoned(connection);
    if (read_output_events(connection)) {
        const guint n_left = connection_n_unsent(connection);
        events.n_dropped = MAX(n_queued, n_left);
        connection->receiver_left = n_left > 0;
    }
    if (connection->receiver_left) {
        socket_state(connection->out);
        connection->receiver_left = connection_n_unsent(connection) > 0;
    }
    return events;
}

/* Receiving */

static void part_free(gpointer part)
{
    zmq_msg_close(part);
    g_free(part);
}

/* The messages of one TCP connection share the properties of its handshake, which live as long as
 * any of those messages. While the last message is kept, the address of a property therefore tells
 * whether `part` came over the same connection. The monitor cannot tell that, because its events
 * are not in order with the messages. */
static void update_connection_number(Connection *connection, zmq_msg_t *part)
{
    if (zmq_msg_gets(part, "Socket-Type") != zmq_msg_gets(&connection->last_part, "Socket-Type"))
        connection->number++;
    zmq_msg_copy(&connection->last_part, part);
}

GPtrArray *connection_receive(Connection *connection, guint *number)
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
            /* ZeroMQ delivers all parts of a message together, so only the first can be absent. */
            return NULL;
        }
        if (parts->len == 0)
            update_connection_number(connection, part);
        more = zmq_msg_more(part);
        g_ptr_array_add(parts, g_bytes_new_with_free_func(zmq_msg_data(part), zmq_msg_size(part),
                                                          part_free, part));
    }
    *number = connection->number;
    return g_steal_pointer(&parts);
}

/* Forwarding */

/* Keeps a forwarded part alive until ZeroMQ has sent it. */
typedef struct {
    gint *n_unsent; /* NULL unless the part is the last of its message */
    GBytes *bytes;
} SentPart;

static void release_sent_part(void *data, void *hint)
{
    SentPart *sent = hint;
    if (sent->n_unsent)
        g_atomic_int_add(sent->n_unsent, -1);
    g_bytes_unref(sent->bytes);
    g_free(sent);
}

static bool send_part(Connection *connection, GBytes *bytes, bool more)
{
    gsize size;
    void *data = (void *)g_bytes_get_data(bytes, &size);
    const SentPart sent = {more ? NULL : &connection->n_unsent, g_bytes_ref(bytes)};
    zmq_msg_t part;
    /* The data pointer must not be NULL, even for an empty part. */
    zmq_msg_init_data(&part, size ? data : connection, size, release_sent_part,
                      g_memdup2(&sent, sizeof sent));
    if (!more)
        g_atomic_int_inc(&connection->n_unsent);
    int result;
    do
        result = zmq_msg_send(&part, connection->out, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (result < 0 && zmq_errno() == EINTR);
    zmq_msg_close(&part);
    return result >= 0;
}

bool connection_forward(Connection *connection, const GPtrArray *parts)
{
    if (!(socket_state(connection->out) & ZMQ_POLLOUT) ||
        !send_part(connection, parts->pdata[0], parts->len > 1))
        return false;
    /* A later part fails only if the receiver has left. ZeroMQ then discards all parts up to the
     * last of a message, so those must follow before the message can be sent again. */
    bool sent = true;
    for (guint i = 1; i < parts->len; i++)
        sent &= send_part(connection, parts->pdata[i], i + 1 < parts->len);
    return sent;
}

guint connection_n_unsent(const Connection *connection)
{
    return (guint)g_atomic_int_get(&connection->n_unsent);
}
