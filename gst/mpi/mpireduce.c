/**
 * SECTION:element-mpireduce
 *
 * Merges the projections of all ranks of an MPI job: the first of every rank, then the second of
 * every rank, and so on. Rank 0 outputs the merged projections, and the other ranks output nothing.
 * Projections that are not final are dropped. If one rank fails or is stopped, all ranks fail.
 * They also fail if two of them hold the same frame. A shard that no rank has counts as missing.
 *
 * |[
 * mpirun -n 4 gst-launch-1.0 -q hdf5src location=run_master.h5 shard=mpi ! framefold ! \
 *     mpireduce ! hdf5sink location=projection.h5
 * ]|
 */
#include "base/errors.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "elements.h"
#include "fold/variance.h"
#include "memory/pool.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "ranks.h"

G_DECLARE_FINAL_TYPE(GstMpiReduce, gst_mpi_reduce, GST, MPI_REDUCE, GstElement)

struct _GstMpiReduce {
    GstElement parent;
    GstPad *sinkpad, *srcpad;
    gint interrupted; /* atomic; ends any wait for the other ranks */

    /* These last from start() to stop(). */
    Ranks *ranks; /* NULL once this rank has finished or failed */
    GstReticleWatch watch;
    GstReticleLayout in, out;
    GstBufferPool *pool, *squares_pool;
    guint64 n_merged;
    char *provenance; /* of this rank's last projection, or NULL */
};

GST_RETICLE_ELEMENT_DEFINE(mpireduce, GstMpiReduce, gst_mpi_reduce, GST_TYPE_ELEMENT)
#define GST_CAT_DEFAULT debug_category

static void leave_job(GstMpiReduce *self, bool finished)
{
    if (!self->ranks)
        return;
    GST_INFO_OBJECT(self, "leaving the job, %s", finished ? "finished" : "unfinished");
    ranks_leave(g_steal_pointer(&self->ranks), finished);
}

/* Tells the other ranks that this one has failed, and posts `error` if `flow` is GST_FLOW_ERROR. */
static GstFlowReturn abandon_job(GstMpiReduce *self, GstFlowReturn flow, const ReticleError *error)
{
    leave_job(self, false);
    return flow == GST_FLOW_ERROR ? gst_reticle_post_error(self, error) : flow;
}

/* A rank that has no more projections takes part in the remaining rounds with an empty one. */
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

/* Takes ownership of `buffer`. If rank 0 had no input of its own, the caps and the segment have to
 * be made here. */
static GstFlowReturn push_merged(GstMpiReduce *self, GstBuffer *buffer, const Contribution *total,
                                 const GstReticleProvenance *provenance)
{
    GstReticleProjectionFacts facts = {.frames = total->n_frames, .final = TRUE};
    ReticleError warning, error;
    if (!gst_reticle_provenance_count_missing(provenance, facts.frames, &facts.missing, &warning,
                                              &error)) {
        gst_buffer_unref(buffer);
        return abandon_job(self, GST_FLOW_ERROR, &error);
    }
    if (warning.code != RETICLE_ERROR_NONE)
        gst_reticle_post_warning(self, &warning);
    g_autofree char *text = gst_reticle_provenance_to_text(provenance);
    gst_reticle_provenance_set_text(buffer, text);
    set_output_caps(self, &total->layout);
    g_autoptr(GstEvent) segment = gst_pad_get_sticky_event(self->srcpad, GST_EVENT_SEGMENT, 0);
    if (!segment) {
        GstSegment in_time;
        gst_segment_init(&in_time, GST_FORMAT_TIME);
        gst_pad_push_event(self->srcpad, gst_event_new_segment(&in_time));
    }
    GstStructure *fields = gst_reticle_projection_describe(buffer, "mpireduce", self->n_merged++,
                                                           &facts, total->n_overloads);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), fields));
    return gst_pad_push(self->srcpad, buffer);
}

/* Returns a writable copy of a projection's squares, which are zeros if it has none. */
static GstBuffer *copy_squares(GstMpiReduce *self, GstBuffer *projection,
                               const GstReticleLayout *layout, ReticleError *error)
{
    const gsize size = reticle_squares_size(layout->width, layout->height, layout->format);
    GstBuffer *copy = gst_reticle_pool_acquire(&self->squares_pool, size, error);
    g_auto(GstReticleBytes) mapped = {0};
    const void *own =
        gst_reticle_bytes_map(&mapped, gst_reticle_squares_get(projection, layout), GST_MAP_READ);
    if (copy && own)
        gst_buffer_fill(copy, 0, own, size);
    else if (copy)
        gst_buffer_memset(copy, 0, 0, size);
    return copy;
}

/* Merges the planes of all ranks. On rank 0, `*buffer` then has the total. */
static GstFlowReturn merge_planes(GstMpiReduce *self, GstBuffer **buffer, const Contribution *total,
                                  ReticleError *error)
{
    const bool is_changed = ranks_own(self->ranks) == 0 || ranks_reduce_in_place(total);
    if (is_changed)
        *buffer = gst_buffer_make_writable(*buffer);
    g_autoptr(GstBuffer) squares =
        total->has_variance ? copy_squares(self, *buffer, &total->layout, error) : NULL;
    g_auto(GstReticleBytes) mapped = {0};
    GstReticleFrame frame;
    if ((total->has_variance && (!squares || !gst_reticle_bytes_map_or_fail(
                                                 &mapped, squares, GST_MAP_READWRITE, error))) ||
        !gst_reticle_frame_map(&frame, &total->layout, *buffer,
                               is_changed ? GST_MAP_READWRITE : GST_MAP_READ, NULL, error))
        return GST_FLOW_ERROR;
    const GstFlowReturn flow =
        ranks_reduce(self->ranks, total, &frame.projection, mapped.map.data, error);
    if (flow != GST_FLOW_OK) {
        /* MPI cannot cancel a reduction and may still use the buffers, so they are leaked on
         * purpose. */
        gst_buffer_ref(*buffer);
        if (squares)
            gst_buffer_ref(squares);
        return flow;
    }
    gst_reticle_frame_unmap(&frame);
    /* A shadow that was found in this rank's frames alone does not describe the merged projection.
     */
    if (is_changed)
        gst_reticle_projection_remove_planes(*buffer);
    if (squares)
        gst_reticle_squares_set(*buffer, squares);
    return GST_FLOW_OK;
}

/* Merges one projection from every rank. Takes ownership of `own`, this rank's projection, which is
 * NULL if it has no more. Returns GST_FLOW_EOS if no rank had one. */
static GstFlowReturn run_round(GstMpiReduce *self, GstBuffer *own, Contribution contribution)
{
    g_autoptr(GstBuffer) buffer = own;
    ReticleError error;
    GST_LOG_OBJECT(self, "waiting for the other ranks, with %" G_GUINT64_FORMAT " frames",
                   contribution.n_frames);
    contribution.provenance = self->provenance;
    GstFlowReturn flow = ranks_gather(self->ranks, &contribution, &error);
    if (flow != GST_FLOW_OK)
        return abandon_job(self, flow, &error);
    if (!contribution.present) {
        leave_job(self, true);
        return GST_FLOW_EOS;
    }
    g_autoptr(GstReticleProvenance) provenance = gst_reticle_provenance_new();
    flow = ranks_merge_provenance(self->ranks, self->provenance, provenance, &error);
    if (flow != GST_FLOW_OK)
        return abandon_job(self, flow, &error);
    const bool is_root = ranks_own(self->ranks) == 0;
    GST_DEBUG_OBJECT(self, "merging a projection of %dx%d and %" G_GUINT64_FORMAT " frames",
                     contribution.layout.width, contribution.layout.height, contribution.n_frames);
    if (!buffer)
        buffer = empty_projection(self, &contribution.layout, &error);
    flow = buffer ? merge_planes(self, &buffer, &contribution, &error) : GST_FLOW_ERROR;
    if (flow != GST_FLOW_OK)
        return abandon_job(self, flow, &error);
    if (is_root)
        flow = push_merged(self, g_steal_pointer(&buffer), &contribution, provenance);
    /* Even if downstream wants no more, the other ranks need this one in every later round. */
    return flow == GST_FLOW_EOS ? GST_FLOW_OK : flow;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *given)
{
    GstMpiReduce *self = GST_MPI_REDUCE(parent);
    g_autoptr(GstBuffer) buffer = given;
    ReticleError error;
    if (!self->ranks) {
        reticle_error_set(&error, RETICLE_ERROR_INVALID,
                          "this rank has left the MPI job, so it takes no projection after the "
                          "stream's end or a flush");
        return gst_reticle_post_error(self, &error);
    }
    GstReticleFrame frame;
    if (!gst_reticle_frame_map(&frame, &self->in, buffer, GST_MAP_READ, NULL, &error))
        return abandon_job(self, GST_FLOW_ERROR, &error);
    const GstReticleProjectionFacts facts = gst_reticle_projection_facts(buffer, &frame.projection);
    gst_reticle_frame_unmap(&frame);
    if (!facts.final)
        return GST_FLOW_OK;
    g_autoptr(GstReticleProvenance) provenance =
        gst_reticle_provenance_from_buffer(buffer, facts.frames, facts.missing, &error);
    if (!provenance)
        return abandon_job(self, GST_FLOW_ERROR, &error);
    g_free(self->provenance);
    self->provenance = gst_reticle_provenance_to_text(provenance);
    const Contribution contribution = {.present = true,
                                       .layout = self->in,
                                       .n_frames = facts.frames,
                                       .n_overloads = gst_reticle_projection_overloads(buffer),
                                       .has_variance =
                                           gst_reticle_squares_get(buffer, &self->in) != NULL};
    return run_round(self, g_steal_pointer(&buffer), contribution);
}

/* Takes part in rounds until every rank has ended, unless this rank's stream ended in an error. */
static void end_stream(GstMpiReduce *self)
{
    if (self->ranks && ranks_own(self->ranks) != 0)
        gst_pad_push_event(self->srcpad,
                           gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                                gst_structure_new_empty(GST_RETICLE_ELSEWHERE)));
    while (self->ranks && !gst_reticle_watch_failed(&self->watch) &&
           run_round(self, NULL, (Contribution){0}) == GST_FLOW_OK)
        continue;
    leave_job(self, false);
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
            abandon_job(self, GST_FLOW_ERROR, &error);
            return FALSE;
        }
        self->out = self->in;
    }
    return gst_pad_event_default(pad, parent, event);
}

static bool start(GstMpiReduce *self, ReticleError *error)
{
    g_atomic_int_set(&self->interrupted, FALSE);
    self->in = self->out = (GstReticleLayout){0};
    self->n_merged = 0;
    if (!gst_reticle_settings_start(self, error))
        return false;
    self->ranks = ranks_join(&self->interrupted, error);
    if (!self->ranks)
        return false;
    GST_INFO_OBJECT(self, "joined the job as rank %d of %d", ranks_own(self->ranks),
                    ranks_count(self->ranks));
    gst_reticle_watch_start(&self->watch, self->sinkpad);
    return true;
}

static void stop(GstMpiReduce *self)
{
    leave_job(self, false);
    gst_reticle_watch_stop(&self->watch);
    gst_reticle_pool_clear(&self->pool);
    gst_reticle_pool_clear(&self->squares_pool);
    g_clear_pointer(&self->provenance, g_free);
    gst_reticle_settings_stop(self);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstMpiReduce *self = GST_MPI_REDUCE(element);
    ReticleError error;
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    /* The parent class waits for the streaming thread, which may be waiting for other ranks. */
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        g_atomic_int_set(&self->interrupted, TRUE);
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_mpi_reduce_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        stop(self);
    return result;
}

static void gst_mpi_reduce_class_init(GstMpiReduceClass *klass)
{
    /* The element has no properties, but starts and stops through the table like every other. */
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){0});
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
