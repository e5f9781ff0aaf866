#include "follower.h"

#define POLL_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)

void follower_init(Follower *follower)
{
    g_mutex_init(&follower->lock);
    g_cond_init(&follower->wake);
}

void follower_clear(Follower *follower)
{
    g_cond_clear(&follower->wake);
    g_mutex_clear(&follower->lock);
}

/* A file that is half written looks damaged. */
static bool reopen(Follower *follower, ReticleError *error)
{
    follower->run = run_open(&follower->request, error);
    if (follower->run)
        follower->was_being_written |= follower->run->being_written;
    return follower->run || (follower->request.growing && (error->code == RETICLE_ERROR_NOT_FOUND ||
                                                           error->code == RETICLE_ERROR_DAMAGED));
}

bool follower_start(Follower *follower, RunRequest request, GstClockTime timeout,
                    ReticleError *error)
{
    follower->request = request;
    follower->timeout = timeout;
    follower->waiting_since = 0;
    follower->was_being_written = false;
    return reopen(follower, error);
}

void follower_stop(Follower *follower)
{
    g_clear_pointer(&follower->run, run_free);
}

void follower_interrupt(Follower *follower, bool interrupted)
{
    g_mutex_lock(&follower->lock);
    follower->interrupted = interrupted;
    g_cond_signal(&follower->wake);
    g_mutex_unlock(&follower->lock);
}

/* Returns false if it was interrupted. */
static bool rest(Follower *follower)
{
    g_mutex_lock(&follower->lock);
    if (!follower->interrupted)
        g_cond_wait_until(&follower->wake, &follower->lock, g_get_monotonic_time() + POLL_INTERVAL);
    const bool interrupted = follower->interrupted;
    g_mutex_unlock(&follower->lock);
    return !interrupted;
}

static bool is_complete(const Follower *follower)
{
    const Run *run = follower->run;
    if (!run || run->warning.code != RETICLE_ERROR_NONE)
        return false;
    /* With no plan, a SWMR writer's closing is the only sign. */
    return !run->may_grow || (follower->was_being_written && !run->being_written);
}

static GstFlowReturn try_reading(Follower *follower, guint64 frame, Reader *reader,
                                 GstBuffer **buffer, GstReticleLayout *layout, ReticleError *error)
{
    if (!follower->run || frame >= follower->run->n_frames)
        return GST_FLOW_EOS;
    *buffer = run_read(follower->run, frame, reader, layout, error);
    return *buffer ? GST_FLOW_OK : GST_FLOW_ERROR;
}

GstFlowReturn follower_read(Follower *follower, guint64 frame, Reader *reader, GstBuffer **buffer,
                            GstReticleLayout *layout, ReticleError *error)
{
    for (guint64 n_known = 0;;) {
        const GstFlowReturn flow = try_reading(follower, frame, reader, buffer, layout, error);
        /* A SWMR writer makes room for a frame before it writes it. */
        const bool awaited = flow == GST_FLOW_EOS ? !is_complete(follower)
                                                  : flow == GST_FLOW_ERROR &&
                                                        error->code == RETICLE_ERROR_NOT_FOUND &&
                                                        follower->run->being_written;
        if (!follower->request.growing || !awaited) {
            follower->waiting_since = 0;
            return flow;
        }
        const gint64 now = g_get_monotonic_time();
        if (!follower->waiting_since || (follower->run && follower->run->n_frames > n_known))
            follower->waiting_since = now;
        n_known = MAX(n_known, follower->run ? follower->run->n_frames : 0);
        /* From then on it is read as any other run, with its errors and its warning. */
        if (follower->timeout &&
            (GstClockTime)(now - follower->waiting_since) * GST_USECOND >= follower->timeout)
            follower->request.growing = false;
        /* An open file is locked, which would keep its writer out. */
        follower_stop(follower);
        const bool rested = rest(follower);
        if (!reopen(follower, error))
            return GST_FLOW_ERROR;
        if (!rested)
            return GST_FLOW_FLUSHING;
    }
}
