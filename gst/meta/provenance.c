/* Builds, merges, counts and serialises the provenance of projections. */
#include "meta/provenance.h"

#include "meta/json.h"
#include "meta/resultmeta.h"
#include "meta/runid.h"

#define LIMIT GST_RETICLE_FRAME_NUMBER_LIMIT

/* A selection of a run's frames that was split into shards. */
typedef struct {
    guint64 first, step;         /* of the selection, which they identify */
    GstReticleFrameSet wanted;   /* the frames that all shards together are to hold */
    GstReticleFrameSet present;  /* every frame of the shards that have contributed */
    GstReticleFrameSet left_out; /* the frames that those shards left out on purpose */
} Split;

/* The frames that came from one file, stream or rank. They serve only to explain a repeat. */
typedef struct {
    char *name;
    GstReticleFrameSet frames;
} Input;

struct GstReticleRunFrames {
    char *id, *source;
    GstReticleFrameSet held;
    GstReticleFrameSet expected;    /* `held`, and the frames that were reported as missing */
    GArray *splits;                 /* of Split */
    GArray *inputs;                 /* of Input; not serialised */
    GstReticleSelection last_shard; /* the last one that was added to `splits` */
};

struct GstReticleProvenance {
    GPtrArray *runs;            /* of GstReticleRunFrames */
    guint64 n_unlisted_missing; /* missing frames whose numbers are not known */
    GstReticleScope scope;
};

static const char *const scope_names[] = {[GST_RETICLE_SCOPE_OWN] = "own",
                                          [GST_RETICLE_SCOPE_ROUND] = "round",
                                          [GST_RETICLE_SCOPE_MERGED] = "merged"};

static void split_clear(void *data)
{
    Split *split = data;
    gst_reticle_frame_set_clear(&split->wanted);
    gst_reticle_frame_set_clear(&split->present);
    gst_reticle_frame_set_clear(&split->left_out);
}

static void input_clear(void *data)
{
    Input *input = data;
    g_free(input->name);
    gst_reticle_frame_set_clear(&input->frames);
}

static void run_free(void *data)
{
    GstReticleRunFrames *run = data;
    g_free(run->id);
    g_free(run->source);
    gst_reticle_frame_set_clear(&run->held);
    gst_reticle_frame_set_clear(&run->expected);
    g_array_unref(run->splits);
    g_array_unref(run->inputs);
    g_free(run);
}

GstReticleProvenance *gst_reticle_provenance_new(void)
{
    GstReticleProvenance *self = g_new0(GstReticleProvenance, 1);
    self->runs = g_ptr_array_new_with_free_func(run_free);
    return self;
}

void gst_reticle_provenance_free(GstReticleProvenance *self)
{
    if (self)
        g_ptr_array_unref(self->runs);
    g_free(self);
}

static guint64 saturating_sum(guint64 a, guint64 b)
{
    return MIN(MIN(a, LIMIT) + MIN(b, LIMIT), LIMIT);
}

/* Building */

static GstReticleRunFrames *find_run(const GstReticleProvenance *self, const char *id)
{
    for (guint i = 0; i < self->runs->len; i++) {
        GstReticleRunFrames *run = self->runs->pdata[i];
        if (gst_reticle_same_run(run->id, id))
            return run;
    }
    return NULL;
}

static GstReticleRunFrames *append_run(GstReticleProvenance *self, const char *id,
                                       const char *source)
{
    GstReticleRunFrames *run = g_new0(GstReticleRunFrames, 1);
    run->id = g_utf8_make_valid(id, -1);
    run->source = g_utf8_make_valid(source, -1);
    run->splits = g_array_new(FALSE, FALSE, sizeof(Split));
    g_array_set_clear_func(run->splits, split_clear);
    run->inputs = g_array_new(FALSE, FALSE, sizeof(Input));
    g_array_set_clear_func(run->inputs, input_clear);
    g_ptr_array_add(self->runs, run);
    return run;
}

GstReticleRunFrames *gst_reticle_provenance_run(GstReticleProvenance *self, const char *id,
                                                const char *source)
{
    GstReticleRunFrames *run = find_run(self, id);
    return run ? run : append_run(self, id, source);
}

static Split *split_at(const GstReticleRunFrames *run, guint index)
{
    return &g_array_index(run->splits, Split, index);
}

static Split *ensure_split(GstReticleRunFrames *run, guint64 first, guint64 step)
{
    for (guint i = 0; i < run->splits->len; i++)
        if (split_at(run, i)->first == first && split_at(run, i)->step == step)
            return split_at(run, i);
    const Split split = {.first = first, .step = step};
    g_array_append_val(run->splits, split);
    return split_at(run, run->splits->len - 1);
}

/* Returns the frames of the input `name`, which is a new input unless it was the last one too. */
static GstReticleFrameSet *frames_of_input(GstReticleRunFrames *run, const char *name)
{
    GArray *inputs = run->inputs;
    if (inputs->len == 0 || !g_str_equal(g_array_index(inputs, Input, inputs->len - 1).name, name))
        g_array_append_vals(inputs, &(Input){.name = g_strdup(name)}, 1);
    return &g_array_index(inputs, Input, inputs->len - 1).frames;
}

void gst_reticle_run_frames_expect(GstReticleRunFrames *run, GstReticleFrameRange frames)
{
    gst_reticle_frame_set_add(&run->expected, frames);
}

void gst_reticle_run_frames_add_shard(GstReticleRunFrames *run,
                                      const GstReticleSelection *selection, guint64 first,
                                      guint64 end)
{
    Split *split = ensure_split(run, selection->first, selection->step);
    gst_reticle_frame_set_add(&split->wanted, gst_reticle_frame_range(first, end, selection->step));
    if (memcmp(selection, &run->last_shard, sizeof *selection) == 0)
        return;
    run->last_shard = *selection;
    gst_reticle_frame_set_add(&split->present, gst_reticle_selection_range(selection, 0, LIMIT));
    gst_reticle_frame_set_add(&split->left_out,
                              gst_reticle_selection_range(selection, 0, selection->start));
    gst_reticle_frame_set_add(&split->left_out,
                              gst_reticle_selection_range(selection, selection->stop, LIMIT));
}

void gst_reticle_run_frames_leave_out(GstReticleRunFrames *run,
                                      const GstReticleSelection *selection,
                                      GstReticleFrameRange frames)
{
    Split *split = ensure_split(run, selection->first, selection->step);
    gst_reticle_frame_set_add(&split->left_out, frames);
}

static bool fail_as_too_irregular(const GstReticleRunFrames *run, ReticleError *error)
{
    return RETICLE_FAIL(error, TOO_LARGE, "the frames of %s form too many ranges to be listed",
                        run->source);
}

/* Fails if the run holds any of `frames`, which come from `input`. */
static bool check_for_repeats(const GstReticleRunFrames *run, const GstReticleFrameSet *frames,
                              const char *input, ReticleError *error)
{
    g_auto(GstReticleFrameSet) repeated = gst_reticle_frame_set_intersect(&run->held, frames);
    if (repeated.overflowed)
        return fail_as_too_irregular(run, error);
    if (gst_reticle_frame_set_count(&repeated) == 0)
        return true;
    const char *earlier_input = "an earlier input";
    for (guint i = 0; i < run->inputs->len; i++) {
        const Input *earlier = &g_array_index(run->inputs, Input, i);
        g_auto(GstReticleFrameSet) common =
            gst_reticle_frame_set_intersect(&earlier->frames, &repeated);
        if (gst_reticle_frame_set_count(&common) == 0)
            continue;
        earlier_input = earlier->name;
        gst_reticle_frame_set_clear(&repeated);
        gst_reticle_frame_set_unite(&repeated, &common);
        break;
    }
    g_autofree char *text = gst_reticle_frame_set_describe(&repeated);
    return RETICLE_FAIL(error, INVALID, "%s and %s both hold %s of %s, which would be summed twice",
                        earlier_input, input, text, run->source);
}

bool gst_reticle_run_frames_add(GstReticleRunFrames *run, const char *input, guint64 number,
                                guint64 step, ReticleError *error)
{
    const GstReticleFrameRange frame = {number, step, 1};
    if (gst_reticle_frame_set_contains(&run->held, number)) {
        g_auto(GstReticleFrameSet) repeated = {0};
        gst_reticle_frame_set_add(&repeated, frame);
        return check_for_repeats(run, &repeated, input, error);
    }
    gst_reticle_frame_set_add(&run->held, frame);
    gst_reticle_frame_set_add(frames_of_input(run, input), frame);
    return true;
}

void gst_reticle_provenance_add_missing(GstReticleProvenance *self, gint64 n_frames)
{
    if (n_frames >= 0)
        self->n_unlisted_missing = saturating_sum(self->n_unlisted_missing, (guint64)n_frames);
    else
        self->n_unlisted_missing -= MIN(self->n_unlisted_missing, -(guint64)n_frames);
}

/* Merging */

static void merge_run(GstReticleRunFrames *run, const GstReticleRunFrames *added, const char *input)
{
    gst_reticle_frame_set_unite(&run->held, &added->held);
    gst_reticle_frame_set_unite(frames_of_input(run, input), &added->held);
    gst_reticle_frame_set_unite(&run->expected, &added->expected);
    for (guint i = 0; i < added->splits->len; i++) {
        const Split *from = split_at(added, i);
        Split *to = ensure_split(run, from->first, from->step);
        gst_reticle_frame_set_unite(&to->wanted, &from->wanted);
        gst_reticle_frame_set_unite(&to->present, &from->present);
        gst_reticle_frame_set_unite(&to->left_out, &from->left_out);
    }
}

bool gst_reticle_provenance_merge(GstReticleProvenance *self, const GstReticleProvenance *added,
                                  const char *input, ReticleError *error)
{
    for (guint i = 0; i < added->runs->len; i++) {
        const GstReticleRunFrames *from = added->runs->pdata[i], *run = find_run(self, from->id);
        if (run && !check_for_repeats(run, &from->held, input, error))
            return false;
    }
    /* Two runs that `added` tells apart stay apart, even if one run here matches both. */
    g_autoptr(GHashTable) merged = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < added->runs->len; i++) {
        const GstReticleRunFrames *from = added->runs->pdata[i];
        GstReticleRunFrames *run = find_run(self, from->id);
        if (!run || g_hash_table_contains(merged, run))
            run = append_run(self, from->id, from->source);
        g_hash_table_add(merged, run);
        merge_run(run, from, input);
    }
    self->n_unlisted_missing = saturating_sum(self->n_unlisted_missing, added->n_unlisted_missing);
    gst_reticle_provenance_widen(self, added->scope);
    return true;
}

void gst_reticle_provenance_merge_shards(GstReticleProvenance *self,
                                         const GstReticleProvenance *other)
{
    for (guint i = 0; i < other->runs->len; i++) {
        const GstReticleRunFrames *from = other->runs->pdata[i];
        GstReticleRunFrames *run = find_run(self, from->id);
        for (guint k = 0; run && k < from->splits->len; k++) {
            const Split *split = split_at(from, k);
            gst_reticle_frame_set_unite(&ensure_split(run, split->first, split->step)->present,
                                        &split->present);
        }
    }
}

void gst_reticle_provenance_widen(GstReticleProvenance *self, GstReticleScope scope)
{
    self->scope = MAX(self->scope, scope);
}

/* Counting */

/* Returns the frames that are in the scope, and that no contributing shard was to fold. */
static GstReticleFrameSet find_absent(const GstReticleRunFrames *run, GstReticleScope scope)
{
    GstReticleFrameSet absent = {0};
    for (guint i = 0; scope != GST_RETICLE_SCOPE_OWN && i < run->splits->len; i++) {
        const Split *split = split_at(run, i);
        g_auto(GstReticleFrameSet) wanted = {0};
        gst_reticle_frame_set_unite(&wanted, &split->wanted);
        gst_reticle_frame_set_subtract(&wanted, &run->expected);
        gst_reticle_frame_set_subtract(
            &wanted, scope == GST_RETICLE_SCOPE_ROUND ? &split->present : &split->left_out);
        gst_reticle_frame_set_unite(&absent, &wanted);
    }
    return absent;
}

bool gst_reticle_provenance_count_missing(const GstReticleProvenance *self, guint64 n_frames,
                                          guint64 *n_missing, ReticleError *warning,
                                          ReticleError *error)
{
    guint64 n_listed = 0, n_lost = self->n_unlisted_missing, n_absent = 0;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < self->runs->len; i++) {
        const GstReticleRunFrames *run = self->runs->pdata[i];
        g_auto(GstReticleFrameSet) absent = find_absent(run, self->scope);
        if (run->held.overflowed || run->expected.overflowed || absent.overflowed)
            return fail_as_too_irregular(run, error);
        const guint64 n_held = gst_reticle_frame_set_count(&run->held);
        n_listed += n_held;
        n_lost = saturating_sum(n_lost, gst_reticle_frame_set_count(&run->expected) - n_held);
        if (gst_reticle_frame_set_count(&absent) == 0)
            continue;
        n_absent = saturating_sum(n_absent, gst_reticle_frame_set_count(&absent));
        g_autofree char *text = gst_reticle_frame_set_describe(&absent);
        g_string_append_printf(names, "%s%s of %s", names->len > 0 ? "; " : "", text, run->source);
    }
    /* Projections that list no frames are taken for absent shards, unless they are too large to be
     * those. That keeps the count right if some shards are in files of version 1. */
    const guint64 n_unlisted = n_frames - MIN(n_listed, n_frames);
    if (n_unlisted > 0 && n_unlisted <= n_absent)
        n_absent -= MIN(n_unlisted + self->n_unlisted_missing, n_absent);
    *n_missing = saturating_sum(n_lost, n_absent);
    warning->code = RETICLE_ERROR_NONE;
    if (n_absent > 0)
        reticle_error_set(warning, RETICLE_ERROR_NOT_FOUND,
                          "a shard is absent from the merge or incomplete, so %" G_GUINT64_FORMAT
                          " more frames count as missing: no input lists %s",
                          n_absent, names->str);
    else if (names->len > 0)
        reticle_error_set(warning, RETICLE_ERROR_NOT_FOUND,
                          "no input lists %s; the projections that list no frames are taken to "
                          "hold them",
                          names->str);
    return true;
}

/* Text */

static json_t *run_to_json(const GstReticleRunFrames *run)
{
    json_t *splits = json_array();
    for (guint i = 0; i < run->splits->len; i++) {
        const Split *split = split_at(run, i);
        json_array_append_new(splits,
                              json_pack("{sIsIsososo}", "first-frame", (json_int_t)split->first,
                                        "frame-step", (json_int_t)split->step, "wanted",
                                        gst_reticle_frame_set_to_json(&split->wanted), "present",
                                        gst_reticle_frame_set_to_json(&split->present), "left-out",
                                        gst_reticle_frame_set_to_json(&split->left_out)));
    }
    return json_pack("{sssssososo}", "run-id", run->id, "source", run->source, "frames",
                     gst_reticle_frame_set_to_json(&run->held), "expected",
                     gst_reticle_frame_set_to_json(&run->expected), "shards", splits);
}

char *gst_reticle_provenance_to_text(const GstReticleProvenance *self)
{
    json_t *runs = json_array();
    for (guint i = 0; i < self->runs->len; i++)
        json_array_append_new(runs, run_to_json(self->runs->pdata[i]));
    json_auto_t *json =
        json_pack("{sosIss}", "runs", runs, "unlisted-missing",
                  (json_int_t)self->n_unlisted_missing, "scope", scope_names[self->scope]);
    return gst_reticle_json_dump(json, JSON_COMPACT);
}

static bool parse_split(GstReticleRunFrames *run, json_t *json, ReticleError *error)
{
    json_int_t first, step;
    if (json_unpack(json, "{sIsI}", "first-frame", &first, "frame-step", &step) != 0)
        return RETICLE_FAIL(error, DAMAGED, "a shard lacks its first-frame or frame-step");
    Split *split = ensure_split(run, (guint64)first, (guint64)step);
    return gst_reticle_frame_set_from_json(&split->wanted, json_object_get(json, "wanted"),
                                           error) &&
           gst_reticle_frame_set_from_json(&split->present, json_object_get(json, "present"),
                                           error) &&
           gst_reticle_frame_set_from_json(&split->left_out, json_object_get(json, "left-out"),
                                           error);
}

/* `*n_frames` is the number of the projection's frames that no earlier run lists. */
static bool parse_run(GstReticleProvenance *self, json_t *json, guint64 *n_frames,
                      ReticleError *error)
{
    const char *id, *source;
    json_t *splits;
    if (json_unpack(json, "{ssssso}", "run-id", &id, "source", &source, "shards", &splits) != 0 ||
        !json_is_array(splits))
        return RETICLE_FAIL(error, DAMAGED, "a run lacks its run-id, source or shards");
    GstReticleRunFrames *run = append_run(self, id, source);
    if (!gst_reticle_frame_set_from_json(&run->held, json_object_get(json, "frames"), error) ||
        !gst_reticle_frame_set_from_json(&run->expected, json_object_get(json, "expected"), error))
        return false;
    const guint64 n_held = gst_reticle_frame_set_count(&run->held);
    if (n_held > *n_frames)
        return RETICLE_FAIL(error, DAMAGED, "it lists more frames than the projection holds");
    *n_frames -= n_held;
    g_auto(GstReticleFrameSet) both = gst_reticle_frame_set_intersect(&run->held, &run->expected);
    if (gst_reticle_frame_set_count(&both) != n_held)
        return RETICLE_FAIL(error, DAMAGED, "it lists frames that were not expected");
    for (size_t i = 0; i < json_array_size(splits); i++)
        if (!parse_split(run, json_array_get(splits, i), error))
            return false;
    return true;
}

static bool parse(GstReticleProvenance *self, const char *text, guint64 n_frames,
                  ReticleError *error)
{
    json_error_t cause;
    json_auto_t *json = gst_reticle_json_load(text, strlen(text), 0, &cause);
    json_t *runs;
    json_int_t n_missing;
    const char *scope;
    if (!json || json_unpack_ex(json, &cause, 0, "{sosIss}", "runs", &runs, "unlisted-missing",
                                &n_missing, "scope", &scope) != 0) {
        g_autofree char *printable = g_utf8_make_valid(cause.text, -1);
        return RETICLE_FAIL(error, DAMAGED, "%s", printable);
    }
    size_t index = 0;
    while (index < G_N_ELEMENTS(scope_names) && !g_str_equal(scope, scope_names[index]))
        index++;
    if (index == G_N_ELEMENTS(scope_names) || !json_is_array(runs) || n_missing < 0)
        return RETICLE_FAIL(error, DAMAGED, "its runs, unlisted-missing or scope are not valid");
    self->scope = (GstReticleScope)index;
    gst_reticle_provenance_add_missing(self, n_missing);
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (!parse_run(self, json_array_get(runs, i), &n_frames, error))
            return false;
    return true;
}

GstReticleProvenance *gst_reticle_provenance_parse(const char *text, guint64 n_frames,
                                                   ReticleError *error)
{
    GstReticleProvenance *self = gst_reticle_provenance_new();
    if (parse(self, text, n_frames, error))
        return self;
    gst_reticle_provenance_free(self);
    reticle_error_prefix(error, "the projection's provenance is damaged");
    return NULL;
}

/* The meta */

static const GstReticleResultType *meta_type(void)
{
    static const GstReticleResultType type = {"GstReticleProvenanceMeta", .is_binary = true};
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        gst_reticle_result_type_register(&type);
        g_once_init_leave(&registered, 1);
    }
    return &type;
}

const char *gst_reticle_provenance_get_text(GstBuffer *projection)
{
    const GstStructure *fields = gst_reticle_result_get(projection, meta_type());
    return fields ? gst_structure_get_string(fields, "provenance") : NULL;
}

void gst_reticle_provenance_set_text(GstBuffer *projection, const char *text)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("provenance", "provenance", G_TYPE_STRING, text, NULL);
    gst_reticle_result_attach(projection, meta_type(), fields);
}

GstReticleProvenance *gst_reticle_provenance_from_buffer(GstBuffer *projection, guint64 n_frames,
                                                         guint64 n_missing, ReticleError *error)
{
    const char *text = gst_reticle_provenance_get_text(projection);
    if (text)
        return gst_reticle_provenance_parse(text, n_frames, error);
    GstReticleProvenance *self = gst_reticle_provenance_new();
    self->n_unlisted_missing = MIN(n_missing, LIMIT);
    return self;
}
