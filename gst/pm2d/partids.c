#include "partids.h"

#include "base/errors.h"
#include "finder.h"
#include "meta/matchmeta.h"
#include "meta/resultmeta.h"

/* The tracker sees one in this many of the frames that have parts, since mapping a frame may mean a
 * download from the GPU. */
#define BRIGHTNESS_INTERVAL 16
/* A warning of one doubt is not repeated within this many frames. */
#define WARNING_INTERVAL 250

/* An application attaches this meta, with the fields `x` and `y`, in place of setting belt-travel.
 */
static const GstReticleResultType belt_meta = {"GstReticleBeltMeta", .is_binary = true};

static const struct {
    const char *name, *explanation;
} doubts[] = {
    [RETICLE_PM2D_COUNT_AMBIGUOUS_TRAVEL] =
        {"ambiguous-travel",
         "the parts fit more than one travel of the belt; raise the frame rate, "
         "or set belt-travel"},
    [RETICLE_PM2D_COUNT_UNSEEN_BELT] = {"unseen-belt",
                                        "parts may have passed in dark or dropped frames"},
    [RETICLE_PM2D_COUNT_TRAVEL_MISMATCH] =
        {"travel-mismatch", "the parts did not move as belt-travel says; check its sign and scale"},
    [RETICLE_PM2D_COUNT_LONG_JOG] =
        {"long-jog", "the belt ran back to parts that were forgotten; raise max-jog"},
    [RETICLE_PM2D_COUNT_REAPPEARED] =
        {"reappeared", "a new part lies where one was lost; if they are the same, raise "
                       "track-memory"},
};

/* The tracker numbers its parts from 1, and so does that of every other matcher. The ids in results
 * come from a counter that the matchers in a row share instead. For a single matcher, the two
 * numbers are equal. */
struct Pm2dPartIds {
    GstReticleTransform *element;
    ReticlePm2dTracker *tracker;
    GArray *sightings;  /* ReticlePm2dSighting: the current frame's, by match */
    GArray *first_seen; /* GstClockTime: likewise */
    GHashTable *parts;  /* Part, by its first member */
    guint64 *last_id;   /* the shared counter (see GstReticleOutlineMeta) */

    double time; /* in frames of the camera */
    guint64 last_frame, last_frame_id;
    guint64 n_with_parts; /* the frames that had a match */
    guint n_partial;      /* the partial searches since the last full one */

    /* A count never recovers from a doubt, so the latest one stays in every result. */
    ReticlePm2dCountDoubt doubt;
    guint64 doubt_frame, n_doubts;
    guint64 next_warning[G_N_ELEMENTS(doubts)]; /* the first frame that may warn of each */
};

typedef struct {
    guint64 tracker_id, id;
    GstClockTime first_seen;
} Part;

void pm2d_part_ids_register_meta(void)
{
    gst_reticle_result_type_register(&belt_meta);
}

Pm2dPartIds *pm2d_part_ids_new(GstReticleTransform *element, ReticleError *error)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(error);
    if (!tracker)
        return NULL;
    Pm2dPartIds *ids = g_new0(Pm2dPartIds, 1);
    ids->element = element;
    ids->tracker = tracker;
    ids->sightings = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dSighting));
    ids->first_seen = g_array_new(FALSE, FALSE, sizeof(GstClockTime));
    ids->parts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    ids->last_id = g_atomic_rc_box_new0(guint64);
    return ids;
}

void pm2d_part_ids_free(Pm2dPartIds *ids)
{
    reticle_pm2d_tracker_free(ids->tracker);
    g_array_unref(ids->sightings);
    g_array_unref(ids->first_seen);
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

/* Replaces the tracker's ids in the sightings by ids from the shared counter. `n_known` is how many
 * ids the tracker had given before this frame. */
static void renumber(Pm2dPartIds *ids, guint64 n_known, GstClockTime now)
{
    g_array_set_size(ids->first_seen, 0);
    const guint64 n_new = reticle_pm2d_tracker_count(ids->tracker) - n_known;
    const guint64 before_new = __atomic_fetch_add(ids->last_id, n_new, __ATOMIC_RELAXED);
    for (guint i = 0; i < ids->sightings->len; i++) {
        ReticlePm2dSighting *sighting = &g_array_index(ids->sightings, ReticlePm2dSighting, i);
        Part *part = g_hash_table_lookup(ids->parts, &sighting->id);
        if (!part) {
            part = g_new(Part, 1);
            part->tracker_id = sighting->id;
            part->first_seen = now;
            part->id = sighting->id > n_known
                           ? before_new + (sighting->id - n_known)
                           : __atomic_add_fetch(ids->last_id, 1, __ATOMIC_RELAXED);
            g_hash_table_add(ids->parts, part);
        }
        sighting->id = part->id;
        g_array_append_val(ids->first_seen, part->first_seen);
    }
}

/* Removes the parts that the tracker has forgotten, once they are half of the table. */
static void drop_forgotten(Pm2dPartIds *ids)
{
    if (reticle_pm2d_tracker_known_id(ids->tracker, g_hash_table_size(ids->parts) / 2))
        return;
    GHashTable *known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    guint64 id;
    for (size_t i = 0; (id = reticle_pm2d_tracker_known_id(ids->tracker, i)); i++) {
        gpointer part;
        if (g_hash_table_steal_extended(ids->parts, &id, &part, NULL))
            g_hash_table_add(known, part);
    }
    g_hash_table_unref(ids->parts);
    ids->parts = known;
}

static void note_doubt(Pm2dPartIds *ids, guint64 frame)
{
    const ReticlePm2dCountDoubt doubt = reticle_pm2d_tracker_doubt(ids->tracker);
    if (doubt == RETICLE_PM2D_COUNT_SURE)
        return;
    ids->doubt = doubt;
    ids->doubt_frame = frame;
    ids->n_doubts++;
    if (frame < ids->next_warning[doubt])
        return;
    ids->next_warning[doubt] = frame + WARNING_INTERVAL;
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                      "the count may be wrong from frame %" G_GUINT64_FORMAT " on: %s", frame,
                      doubts[doubt].explanation);
    gst_reticle_post_warning(ids->element, &warning);
}

static bool read_number(const GstStructure *fields, const char *name, double *number)
{
    const GValue *given = gst_structure_get_value(fields, name);
    g_auto(GValue) value = G_VALUE_INIT;
    if (!given || !g_value_transform(given, g_value_init(&value, G_TYPE_DOUBLE)))
        return false;
    *number = g_value_get_double(&value);
    return true;
}

/* Gives the tracker the belt's travel from the frame's meta, or else from the property. */
static bool give_travel(Pm2dPartIds *ids, const Pm2dCounting *counting, GstBuffer *buffer,
                        ReticleError *error)
{
    const GstStructure *fields = gst_reticle_result_get(buffer, &belt_meta);
    double x = counting->travel[0], y = counting->travel[1];
    if (fields && !(read_number(fields, "x", &x) && read_number(fields, "y", &y)))
        return RETICLE_FAIL(error, INVALID, "%s needs the numbers x and y, in pixels",
                            belt_meta.meta_name);
    if (!fields && !counting->has_travel)
        return true;
    return reticle_pm2d_tracker_set_travel(ids->tracker, x, y, error);
}

/* Lets the tracker measure the frame's brightness. */
static bool give_frame(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                       ReticleError *error)
{
    if (searched->found.n_matches > 0 && ids->n_with_parts++ % BRIGHTNESS_INTERVAL != 0)
        return true;
    ReticleImage luma;
    return pm2d_finder_luma(searched->finder, buffer, &luma, error) &&
           reticle_pm2d_tracker_set_frame(ids->tracker, &luma, error);
}

static bool prepare_tracker(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                            ReticleError *error)
{
    const Pm2dCounting *counting = &searched->settings->counting;
    const ReticleRect frame = {0, 0, searched->width, searched->height},
                      region = searched->settings->region;
    reticle_pm2d_tracker_set_view(ids->tracker, reticle_rect_is_empty(region)
                                                    ? frame
                                                    : reticle_rect_intersect(region, frame));
    return reticle_pm2d_tracker_set_max_jog(ids->tracker, counting->max_jog, error) &&
           reticle_pm2d_tracker_set_line(ids->tracker, counting->has_line ? counting->line : NULL,
                                         error) &&
           give_frame(ids, searched, buffer, error);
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
    if (!prepare_tracker(ids, searched, buffer, error) ||
        !reticle_pm2d_tracker_update(ids->tracker, ids->time, sightings, searched->found.n_matches,
                                     settings->tracking, error))
        return false;
    share_counter(ids, buffer);
    renumber(ids, n_known, GST_BUFFER_PTS(buffer));
    drop_forgotten(ids);
    note_doubt(ids, searched->frame);
    return true;
}

bool pm2d_part_ids_predict(Pm2dPartIds *ids, Pm2dSearchedFrame *searched, GstBuffer *buffer,
                           ReticleError *error)
{
    const Pm2dSettings *settings = searched->settings;
    advance_time(ids, searched);
    if (!settings->track)
        return true;
    if (!give_travel(ids, &settings->counting, buffer, error))
        return false;
    searched->has_travel = ids->n_partial + 1 < settings->counting.full_search_interval &&
                           !settings->has_explain_point &&
                           reticle_pm2d_tracker_predict(ids->tracker, ids->time,
                                                        &searched->travel[0], &searched->travel[1]);
    return true;
}

bool pm2d_part_ids_update(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                          ReticleError *error)
{
    ids->n_partial = searched->is_partial ? ids->n_partial + 1 : 0;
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

GstClockTime pm2d_part_ids_first_seen(const Pm2dPartIds *ids, size_t match)
{
    return g_array_index(ids->first_seen, GstClockTime, match);
}

guint64 *pm2d_part_ids_counter(const Pm2dPartIds *ids)
{
    return ids->last_id;
}

void pm2d_part_ids_describe_match(const Pm2dPartIds *ids, size_t match, GstStructure *entry)
{
    gst_structure_set(entry, "id", G_TYPE_UINT64, sighting_at(ids, match)->id, "age", G_TYPE_UINT64,
                      sighting_at(ids, match)->age, NULL);
    if (reticle_pm2d_tracker_crossed(ids->tracker, match))
        gst_structure_set(entry, "crossed", G_TYPE_BOOLEAN, TRUE, NULL);
}

void pm2d_part_ids_describe_frame(const Pm2dPartIds *ids, GstStructure *result)
{
    gst_structure_set(result, "count", G_TYPE_UINT64, reticle_pm2d_tracker_count(ids->tracker),
                      NULL);
    const Pm2dSettings *settings = ids->element->settings;
    if (settings->counting.has_line)
        gst_structure_set(result, "line-count", G_TYPE_UINT64,
                          reticle_pm2d_tracker_line_count(ids->tracker), NULL);
    if (ids->n_doubts == 0)
        return;
    g_autoptr(GstStructure) doubt = gst_structure_new(
        "count-doubt", "reason", G_TYPE_STRING, doubts[ids->doubt].name, "frame", G_TYPE_UINT64,
        ids->doubt_frame, "times", G_TYPE_UINT64, ids->n_doubts, NULL);
    gst_structure_set(result, "count-doubt", GST_TYPE_STRUCTURE, doubt, NULL);
}
