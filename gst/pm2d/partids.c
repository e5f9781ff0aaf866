#include "partids.h"

#include "meta/matchmeta.h"

/* The tracker numbers its parts from 1, and so does that of every other matcher. The ids in results
 * come from a counter that the matchers in a row share instead. For a single matcher, the two
 * numbers are equal. */
struct Pm2dPartIds {
    ReticlePm2dTracker *tracker;
    GArray *sightings; /* ReticlePm2dSighting: the current frame's, by match */
    GHashTable *parts; /* Part, by its first member */
    guint64 *last_id;  /* the shared counter (see GstReticleOutlineMeta) */

    double time; /* in frames of the camera */
    guint64 n_searched, last_frame, last_frame_id;
};

typedef struct {
    guint64 tracker_id, id;
    guint64 last_seen; /* the value of `n_searched` then */
} Part;

Pm2dPartIds *pm2d_part_ids_new(ReticleError *error)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(error);
    if (!tracker)
        return NULL;
    Pm2dPartIds *ids = g_new0(Pm2dPartIds, 1);
    ids->tracker = tracker;
    ids->sightings = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dSighting));
    ids->parts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    ids->last_id = g_atomic_rc_box_new0(guint64);
    return ids;
}

void pm2d_part_ids_free(Pm2dPartIds *ids)
{
    reticle_pm2d_tracker_free(ids->tracker);
    g_array_unref(ids->sightings);
    g_hash_table_unref(ids->parts);
    g_atomic_rc_box_release(ids->last_id);
    g_free(ids);
}

void pm2d_part_ids_forget(Pm2dPartIds *ids)
{
    reticle_pm2d_tracker_forget(ids->tracker);
    g_hash_table_remove_all(ids->parts);
}

/* The belt has moved on during frames that were dropped, here or upstream, so those count too. */
static void advance_time(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched)
{
    guint64 elapsed = 1;
    if (searched->frame_id != GST_BUFFER_OFFSET_NONE && searched->frame_id > ids->last_frame_id)
        elapsed = searched->frame_id - ids->last_frame_id;
    else if (searched->frame > ids->last_frame)
        elapsed = searched->frame - ids->last_frame;
    ids->time += (double)elapsed;
    ids->last_frame = searched->frame;
    ids->last_frame_id = searched->frame_id;
}

/* Takes over the counter of a tracking matcher upstream, if there is one. */
static void share_counter(Pm2dPartIds *ids, GstBuffer *buffer)
{
    const GstReticleOutlineMeta *upstream = gst_reticle_outlines_get(buffer);
    if (!upstream || !upstream->last_id || upstream->last_id == ids->last_id)
        return;
    /* If that matcher began to track later than this one, our ids so far may be its ids too. They
     * are skipped from now on, and the parts in view get new ones. */
    __atomic_add_fetch(upstream->last_id, __atomic_load_n(ids->last_id, __ATOMIC_RELAXED),
                       __ATOMIC_RELAXED);
    g_hash_table_remove_all(ids->parts);
    g_atomic_rc_box_release(ids->last_id);
    ids->last_id = g_atomic_rc_box_acquire(upstream->last_id);
}

static gboolean is_seen_before(gpointer part, gpointer unused, gpointer limit)
{
    return ((const Part *)part)->last_seen < *(const guint64 *)limit;
}

/* Replaces the tracker's ids in the sightings by ids from the shared counter. `n_known` is how many
 * ids the tracker had given before this frame. */
static void renumber(Pm2dPartIds *ids, guint64 n_known, guint64 memory)
{
    const guint64 n_new = reticle_pm2d_tracker_count(ids->tracker) - n_known;
    const guint64 before_new = __atomic_fetch_add(ids->last_id, n_new, __ATOMIC_RELAXED);
    ids->n_searched++;
    for (guint i = 0; i < ids->sightings->len; i++) {
        ReticlePm2dSighting *sighting = &g_array_index(ids->sightings, ReticlePm2dSighting, i);
        Part *part = g_hash_table_lookup(ids->parts, &sighting->id);
        if (!part) {
            part = g_new(Part, 1);
            part->tracker_id = sighting->id;
            part->id = sighting->id > n_known
                           ? before_new + (sighting->id - n_known)
                           : __atomic_add_fetch(ids->last_id, 1, __ATOMIC_RELAXED);
            g_hash_table_add(ids->parts, part);
        }
        part->last_seen = ids->n_searched;
        sighting->id = part->id;
    }
    /* The tracker has forgotten a part that it missed in more than `memory` frames. */
    guint64 limit = ids->n_searched - MIN(ids->n_searched, memory + 1);
    g_hash_table_foreach_remove(ids->parts, is_seen_before, &limit);
}

static bool track(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                  ReticleError *error)
{
    const Pm2dSettings *settings = searched->settings;
    g_array_set_size(ids->sightings, (guint)searched->found.n_matches);
    ReticlePm2dSighting *sightings = (ReticlePm2dSighting *)ids->sightings->data;
    for (size_t i = 0; i < searched->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &searched->found.matches[i];
        const Pm2dEntry *entry = pm2d_model_set_entry(settings->model_set, match->model);
        sightings[i] = (ReticlePm2dSighting){
            .kind = entry->quark,
            .x = match->x,
            .y = match->y,
            .angle = match->angle,
            .size = MAX(entry->info.part_width, entry->info.part_height) * match->scale,
            .period =
                entry->info.symmetry == RETICLE_PM2D_ROUND ? 0 : 360.0 / entry->info.symmetry};
    }
    const guint64 n_known = reticle_pm2d_tracker_count(ids->tracker);
    if (!reticle_pm2d_tracker_update(ids->tracker, ids->time, sightings, searched->found.n_matches,
                                     settings->tracking, error))
        return false;
    share_counter(ids, buffer);
    renumber(ids, n_known, settings->tracking.memory);
    return true;
}

bool pm2d_part_ids_update(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                          ReticleError *error)
{
    advance_time(ids, searched);
    if (searched->settings->track)
        return track(ids, searched, buffer, error);
    pm2d_part_ids_forget(ids);
    return true;
}

static const ReticlePm2dSighting *sighting_at(const Pm2dPartIds *ids, size_t index)
{
    return &g_array_index(ids->sightings, ReticlePm2dSighting, index);
}

guint64 pm2d_part_ids_get(const Pm2dPartIds *ids, size_t match)
{
    return sighting_at(ids, match)->id;
}

guint64 *pm2d_part_ids_counter(const Pm2dPartIds *ids)
{
    return ids->last_id;
}

void pm2d_part_ids_describe_match(const Pm2dPartIds *ids, size_t match, GstStructure *entry)
{
    gst_structure_set(entry, "id", G_TYPE_UINT64, sighting_at(ids, match)->id, "age", G_TYPE_UINT64,
                      sighting_at(ids, match)->age, NULL);
}

void pm2d_part_ids_describe_frame(const Pm2dPartIds *ids, GstStructure *result)
{
    gst_structure_set(result, "count", G_TYPE_UINT64, reticle_pm2d_tracker_count(ids->tracker),
                      NULL);
}
