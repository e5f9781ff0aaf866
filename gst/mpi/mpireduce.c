/**
 * SECTION:element-mpireduce
 *
 * Merges the projections of all ranks of an MPI job, each rank's first with the others' first and
 * so on. They leave it on rank 0, and the other ranks' streams end empty. Running projections are
 * dropped. If one rank fails or is stopped, all fail.
 *
 * |[
 * mpirun -n 4 gst-launch-1.0 -q hdf5src location=run_master.h5 shard=mpi ! framefold ! \
 *     mpireduce ! hdf5sink location=projection.h5
 * ]|
 */
#include "base/errors.h"
#include "base/plugin.h"
#include "elements.h"
#include "memory/pool.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "ranks.h"

G_DECLARE_FINAL_TYPE(GstMpiReduce, gst_mpi_reduce, GST, MPI_REDUCE, GstElement)

struct _GstMpiReduce {
    GstElement parent;
    GstPad *sinkpad, *srcpad;
    gint interrupted; /* atomic */

    /* From PAUSED on. */
    Ranks *ranks; /* NULL once this rank has finished or given up */
    GstReticleWatch watch;
    GstReticleLayout in, out;
    GstBufferPool *pool;
    guint64 n_merged;
};

G_DEFINE_TYPE(GstMpiReduce, gst_mpi_reduce, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(mpireduce, "mpireduce", GST_RANK_NONE, gst_mpi_reduce_get_type())

static void leave(GstMpiReduce *self, bool finished)
{
    if (self->ranks)
        ranks_leave(g_steal_pointer(&self->ranks), finished);
}

static GstFlowReturn give_up(GstMpiReduce *self, GstFlowReturn flow, const ReticleError *error)
{
    leave(self, false);
    return flow == GST_FLOW_ERROR ? gst_reticle_post_error(self, error) : flow;
}

/* What a rank with nothing more to give brings. */
static GstBuffer *empty_projection(GstMpiReduce *self, const GstReticleLayout *layout,
                                   ReticleError *error)
{
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(&self->pool, gst_reticle_layout_size(layout), error);
    g_auto(GstReticleFrame) frame = {0};
    if (!buffer || !gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    reticle_projection_clear(&frame.projection);
    return g_steal_pointer(&buffer);
}

static void set_output_caps(GstMpiReduce *self, const GstReticleLayout *layout)
{
    if (gst_reticle_layout_same_shape(layout, &self->out))
        return;
    g_autoptr(GstCaps) caps = gst_reticle_layout_to_caps(layout);
    gst_pad_set_caps(self->srcpad, caps);
    self->out = *layout;
}

static GstFlowReturn push_merged(GstMpiReduce *self, GstBuffer *buffer, const Offer *total)
{
    set_output_caps(self, &total->layout);
    g_autoptr(GstEvent) segment = gst_pad_get_sticky_event(self->srcpad, GST_EVENT_SEGMENT, 0);
    if (!segment) {
        GstSegment in_time;
        gst_segment_init(&in_time, GST_FORMAT_TIME);
        gst_pad_push_event(self->srcpad, gst_event_new_segment(&in_time));
    }
    /* A shadow of one rank's frames is not that of all. */
    GstCustomMeta *shadow = gst_buffer_get_custom_meta(buffer, "GstReticleShadowMeta");
    if (shadow)
        gst_buffer_remove_meta(buffer, &shadow->meta);
    GstStructure *fields =
        gst_reticle_projection_describe(buffer, "mpireduce", self->n_merged++, &total->facts);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), fields));
    return gst_pad_push(self->srcpad, buffer);
}

/* One exchange. It takes `own`, which may be NULL. Returns GST_FLOW_EOS if no rank had anything. */
static GstFlowReturn run_round(GstMpiReduce *self, GstBuffer *own, Offer offer)
{
    g_autoptr(GstBuffer) buffer = own;
    ReticleError error;
    GstFlowReturn flow = ranks_agree(self->ranks, &offer, &error);
    if (flow != GST_FLOW_OK)
        return give_up(self, flow, &error);
    if (!offer.present) {
        leave(self, true);
        return GST_FLOW_EOS;
    }
    const bool is_root = ranks_own(self->ranks) == 0;
    buffer = !buffer   ? empty_projection(self, &offer.layout, &error)
             : is_root ? gst_buffer_make_writable(buffer)
                       : buffer;
    GstReticleFrame frame;
    if (!buffer || !gst_reticle_frame_map(&frame, &offer.layout, buffer,
                                          is_root ? GST_MAP_READWRITE : GST_MAP_READ, NULL, &error))
        return give_up(self, GST_FLOW_ERROR, &error);
    flow = ranks_reduce(self->ranks, &frame.projection, &error);
    if (flow != GST_FLOW_OK) {
        /* MPI cannot take back a reduction, so its memory has to stay. */
        gst_buffer_ref(buffer);
        return give_up(self, flow, &error);
    }
    gst_reticle_frame_unmap(&frame);
    flow = is_root ? push_merged(self, g_steal_pointer(&buffer), &offer) : GST_FLOW_OK;
    /* The others still wait for this rank, whatever downstream has had enough of. */
    return flow == GST_FLOW_EOS ? GST_FLOW_OK : flow;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *given)
{
    GstMpiReduce *self = GST_MPI_REDUCE(parent);
    g_autoptr(GstBuffer) buffer = given;
    GstReticleFrame frame;
    ReticleError error = {
        RETICLE_ERROR_INVALID,
        "the ranks have parted; it takes no projection after the stream's end or a flush"};
    if (!self->ranks ||
        !gst_reticle_frame_map(&frame, &self->in, buffer, GST_MAP_READ, NULL, &error))
        return give_up(self, GST_FLOW_ERROR, &error);
    const Offer offer = {true, self->in, gst_reticle_projection_facts(buffer, &frame.projection)};
    gst_reticle_frame_unmap(&frame);
    return offer.facts.final ? run_round(self, g_steal_pointer(&buffer), offer) : GST_FLOW_OK;
}

static void end_stream(GstMpiReduce *self)
{
    if (self->ranks && ranks_own(self->ranks) != 0)
        gst_pad_push_event(self->srcpad,
                           gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                                gst_structure_new_empty(GST_RETICLE_ELSEWHERE)));
    while (self->ranks && !gst_reticle_watch_failed(&self->watch) &&
           run_round(self, NULL, (Offer){0}) == GST_FLOW_OK) {
    }
    leave(self, false);
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    GstMpiReduce *self = GST_MPI_REDUCE(parent);
    const GstEventType type = GST_EVENT_TYPE(event);
    gst_reticle_watch_event(&self->watch, event);
    if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
        g_atomic_int_set(&self->interrupted, type == GST_EVENT_FLUSH_START);
    } else if (type == GST_EVENT_EOS) {
        end_stream(self);
    } else if (type == GST_EVENT_CAPS) {
        GstCaps *caps;
        ReticleError error;
        gst_event_parse_caps(event, &caps);
        if (!gst_reticle_layout_from_caps(&self->in, caps, &error)) {
            gst_event_unref(event);
            give_up(self, GST_FLOW_ERROR, &error);
            return FALSE;
        }
        self->out = self->in;
    }
    return gst_pad_event_default(pad, parent, event);
}

static bool start(GstMpiReduce *self)
{
    ReticleError error;
    g_atomic_int_set(&self->interrupted, FALSE);
    self->in = self->out = (GstReticleLayout){0};
    self->n_merged = 0;
    self->ranks = ranks_join(&self->interrupted, &error);
    if (self->ranks)
        gst_reticle_watch_start(&self->watch, self->sinkpad);
    else
        gst_reticle_post_error(self, &error);
    return self->ranks != NULL;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstMpiReduce *self = GST_MPI_REDUCE(element);
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self))
        return GST_STATE_CHANGE_FAILURE;
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        g_atomic_int_set(&self->interrupted, TRUE);
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_mpi_reduce_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
        leave(self, false);
        gst_reticle_watch_stop(&self->watch);
        gst_reticle_pool_clear(&self->pool);
    }
    return result;
}

static void gst_mpi_reduce_class_init(GstMpiReduceClass *klass)
{
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "MPI reducer", "Filter/Network/Video",
        "Merges the projections of all MPI ranks onto rank 0", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, GST_RETICLE_PROJECTION_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS);
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    gst_reticle_metas_init();
}

static GstPad *add_pad(GstMpiReduce *self, const char *name)
{
    GstPad *pad =
        gst_pad_new_from_template(gst_element_get_pad_template(GST_ELEMENT(self), name), name);
    GST_PAD_SET_PROXY_CAPS(pad);
    gst_element_add_pad(GST_ELEMENT(self), pad);
    return pad;
}

static void gst_mpi_reduce_init(GstMpiReduce *self)
{
    self->sinkpad = add_pad(self, "sink");
    self->srcpad = add_pad(self, "src");
    gst_pad_set_chain_function(self->sinkpad, chain);
    gst_pad_set_event_function(self->sinkpad, sink_event);
}
