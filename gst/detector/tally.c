/* Follows the numbers of the frames that framefold folds, skips and is told are missing. */
#include "tally.h"

#include "meta/projectionmeta.h"

#define LIMIT GST_RETICLE_FRAME_NUMBER_LIMIT

static GstReticleProvenance *provenance_of(Tally *self)
{
    if (!self->provenance)
        self->provenance = gst_reticle_provenance_new();
    return self->provenance;
}

static const char *source_of(const Tally *self)
{
    return self->source ? self->source : "the stream";
}

static GstReticleRunFrames *run_of(Tally *self)
{
    if (!self->run)
        self->run = gst_reticle_provenance_run(provenance_of(self), self->run_id, source_of(self));
    return self->run;
}

static guint64 own_step(const Tally *self)
{
    return self->selection.step * self->selection.n_shards;
}

/* Each frame of a shard stands for one frame of every shard, because the shards take turns. After
 * the shard's last frame, those of the other shards up to the run's end are added too. */
static void add_other_shards(Tally *self, guint64 first, guint64 last)
{
    const GstReticleSelection *selection = &self->selection;
    const guint64 offset = selection->shard * selection->step, after = last + own_step(self);
    if (selection->n_shards == 1 || first < selection->first + offset)
        return;
    guint64 end = MIN(after - offset, selection->end);
    if (selection->end == LIMIT)
        end = last + 1; /* The run is still growing, and may end with this frame. */
    else if (after >= selection->end && after < selection->stop)
        end = selection->end;
    gst_reticle_run_frames_add_shard(run_of(self), selection, first - offset, end);
}

static void expect(Tally *self, guint64 first, guint64 count)
{
    if (count == 0)
        return;
    const GstReticleFrameRange frames = {first, own_step(self), count};
    gst_reticle_frame_set_add(&self->expected, frames);
    gst_reticle_run_frames_expect(run_of(self), frames);
    add_other_shards(self, first, first + (count - 1) * frames.step);
}

/* Tells a later merge not to wait for the shard's frames from `next` up to `end`. Those that the
 * source has read were vetoed on the way, so they still stand for frames of the other shards. */
static void leave_out(Tally *self, guint64 end)
{
    const GstReticleFrameRange frames =
        gst_reticle_selection_range(&self->selection, self->next, end);
    if (self->selection.n_shards == 1 || frames.count == 0)
        return;
    gst_reticle_run_frames_leave_out(run_of(self), &self->selection, frames);
    const GstReticleFrameRange vetoed =
        gst_reticle_selection_range(&self->selection, self->next, MIN(end, self->selection.stop));
    if (end < LIMIT && vetoed.count > 0)
        add_other_shards(self, vetoed.first, vetoed.first + (vetoed.count - 1) * vetoed.step);
}

/* Returns how many of the reported frames get numbers, if `n_numbers` are free for them. The others
 * are counted without numbers. */
static guint64 take_reported(Tally *self, guint64 n_numbers)
{
    const guint64 n_taken = MIN((guint64)MAX(self->n_reported, 0), n_numbers);
    if (self->n_reported != (gint64)n_taken)
        gst_reticle_provenance_add_missing(provenance_of(self), self->n_reported - (gint64)n_taken);
    self->n_reported = 0;
    return n_taken;
}

/* Expects a frame that has arrived, and the reported ones before it. Returns false if the frame has
 * no run or no number. */
static bool note_arrival(Tally *self, GstBuffer *frame, guint64 *number)
{
    *number = gst_reticle_series_frame_number(frame, LIMIT);
    if (!self->run_id || *number >= LIMIT) {
        take_reported(self, 0);
        return false;
    }
    const guint64 step = own_step(self);
    if (*number >= self->next) {
        const guint64 n_lost = take_reported(self, (*number - self->next) / step);
        leave_out(self, *number - n_lost * step);
        expect(self, *number - n_lost * step, n_lost + 1);
        self->next = *number + 1;
        return true;
    }
    /* The source has taken a late frame off its count. Here its number does that. */
    if (gst_reticle_frame_set_contains(&self->expected, *number))
        tally_report_missing(self, 1);
    expect(self, *number, 1);
    return true;
}

bool tally_add_frame(Tally *self, GstBuffer *frame, ReticleError *error)
{
    guint64 number;
    if (note_arrival(self, frame, &number))
        return gst_reticle_run_frames_add(run_of(self), source_of(self), number, own_step(self),
                                          error);
    if (!self->anonymous_id)
        self->anonymous_id = g_uuid_string_random();
    GstReticleRunFrames *run =
        gst_reticle_provenance_run(provenance_of(self), self->anonymous_id, source_of(self));
    number = self->n_anonymous++;
    gst_reticle_run_frames_expect(run, (GstReticleFrameRange){number, 1, 1});
    return gst_reticle_run_frames_add(run, source_of(self), number, 1, error);
}

void tally_skip_frame(Tally *self, GstBuffer *frame)
{
    guint64 number;
    if (!note_arrival(self, frame, &number))
        gst_reticle_provenance_add_missing(provenance_of(self), 1);
}

bool tally_add_projection(Tally *self, GstBuffer *projection, ReticleError *error)
{
    take_reported(self, 0);
    GstReticleProjectionFacts facts;
    if (!gst_reticle_projection_read_facts(projection, &facts) || !facts.final)
        return true;
    g_autoptr(GstReticleProvenance) added =
        gst_reticle_provenance_from_buffer(projection, facts.frames, facts.missing, error);
    if (!added)
        return RETICLE_FAIL_IN(error, "%s", source_of(self));
    /* Projections that another framefold has just made are pieces of one shard, and no merge of
     * shards. */
    self->merges_files |= self->is_partial;
    return gst_reticle_provenance_merge(provenance_of(self), added, source_of(self), error);
}

void tally_report_missing(Tally *self, gint64 n_frames)
{
    const gint64 bound = LIMIT / 2;
    self->n_reported = CLAMP(self->n_reported + CLAMP(n_frames, -bound, bound), -bound, bound);
}

void tally_end_series(Tally *self, bool has_end_event)
{
    const GstReticleSelection *selection = &self->selection;
    if (!self->run_id) {
        take_reported(self, 0);
        return;
    }
    const GstReticleFrameRange rest =
        gst_reticle_selection_range(selection, self->next, selection->end);
    const guint64 n_lost = take_reported(self, rest.count);
    expect(self, rest.first, n_lost);
    if (n_lost > 0)
        self->next = rest.first + (n_lost - 1) * rest.step + 1;
    if (has_end_event)
        leave_out(self, selection->end);
    /* A shard that has no frames still tells of the frames that the others have. */
    if (selection->n_shards > 1 && selection->start < selection->stop &&
        gst_reticle_selection_range(selection, 0, selection->end).count == 0)
        gst_reticle_run_frames_add_shard(run_of(self), selection, selection->first, selection->end);
}

static void forget_series(Tally *self)
{
    g_free(self->run_id);
    g_free(self->source);
    g_free(self->anonymous_id);
    gst_reticle_frame_set_clear(&self->expected);
    *self = (Tally){.provenance = self->provenance,
                    .merges_files = self->merges_files,
                    .was_split = self->was_split};
}

void tally_start_series(Tally *self, const GstStructure *metadata)
{
    take_reported(self, 0);
    forget_series(self);
    self->is_partial = gst_reticle_series_flag(metadata, "partial");
    if (!self->is_partial)
        self->run_id = g_strdup(gst_structure_get_string(metadata, "run-id"));
    self->source = g_strdup(gst_structure_get_string(metadata, "source"));
    self->selection = gst_reticle_series_selection(metadata);
    self->next = MAX(self->selection.first, self->selection.start);
}

void tally_complete_projection(Tally *self, bool is_full)
{
    if (self->merges_files && !is_full && !self->was_split)
        gst_reticle_provenance_widen(provenance_of(self), GST_RETICLE_SCOPE_MERGED);
    self->was_split = is_full;
}

const GstReticleProvenance *tally_provenance(Tally *self)
{
    return provenance_of(self);
}

void tally_close_projection(Tally *self)
{
    g_clear_pointer(&self->provenance, gst_reticle_provenance_free);
    self->run = NULL;
    self->merges_files = false;
}

void tally_clear(Tally *self)
{
    tally_close_projection(self);
    forget_series(self);
    self->was_split = false;
}
