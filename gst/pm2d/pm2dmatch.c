/**
 * SECTION:element-pm2dmatch
 *
 * Finds the parts that look like `model`, at any angle and scale within a range. The matches go on
 * the frame as GstReticleMatchMeta, and on the bus as a message named `pm2dmatch`. It computes for
 * itself whatever no pm2dspread upstream has attached.
 *
 * The action signals `teach`, `forget` and `save` make models of the live stream, and keep them.
 *
 * |[
 * gst-launch-1.0 -q filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
 *     pm2dmatch model=part.png ! resultjson ! fdsink
 * ]|
 */
#include "base/errors.h"
#include "base/transform.h"
#include "elements.h"
#include "finder.h"
#include "matchresult.h"
#include "meta/pyramidmeta.h"
#include "meta/resultmeta.h"
#include "modelstore.h"
#include "pacing.h"

G_DECLARE_FINAL_TYPE(GstPm2dMatch, gst_pm2d_match, GST, PM2D_MATCH, GstReticleTransform)

struct _GstPm2dMatch {
    GstReticleTransform parent;
    Pm2dStore *store;
    double min_contrast; /* of the last frame; under the object lock */

    /* For the streaming thread. */
    Pm2dSetup *setup; /* that of the last frame */
    bool checked;     /* against the frame's size */
    Pm2dFinder finder;
    Pm2dPacing pacing;
    ReticlePm2dTracker *tracker;
    GArray *sightings;
    double time; /* for the tracker */
    guint64 last_frame, last_frame_id;
};

G_DEFINE_TYPE(GstPm2dMatch, gst_pm2d_match, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(pm2dmatch, "pm2dmatch", GST_RANK_NONE, gst_pm2d_match_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_match_parent_class)

static GParamSpec *chosen_spec;

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    pm2d_store_set(GST_PM2D_MATCH(object)->store, spec->name, value);
}

static GstStructure *describe_choices(GstPm2dMatch *self)
{
    g_autoptr(Pm2dSetup) setup = pm2d_store_setup(self->store);
    GstStructure *chosen = setup ? pm2d_setup_describe(setup) : NULL;
    GST_OBJECT_LOCK(self);
    if (chosen && self->min_contrast > 0)
        gst_structure_set(chosen, "min-contrast", G_TYPE_DOUBLE, self->min_contrast, NULL);
    GST_OBJECT_UNLOCK(self);
    return chosen;
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    if (spec == chosen_spec)
        g_value_take_boxed(value, describe_choices(GST_PM2D_MATCH(object)));
    else
        pm2d_store_get(GST_PM2D_MATCH(object)->store, spec->name, value);
}

static gboolean warn_unless(GstPm2dMatch *self, bool done, const ReticleError *error)
{
    if (!done)
        gst_reticle_post_warning(self, error);
    return done;
}

/* It runs once for all the properties of a g_object_set(), so they change together. */
static void dispatch_properties_changed(GObject *object, guint n, GParamSpec **specs)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(object);
    bool stale = false;
    for (guint i = 0; i < n; i++)
        stale |= specs[i]->owner_type == gst_pm2d_match_get_type() && specs[i] != chosen_spec;
    ReticleError error;
    warn_unless(self,
                !stale || pm2d_store_refresh(self->store, &error) ||
                    RETICLE_FAIL_IN(&error, "keeping the previous settings"),
                &error);
    G_OBJECT_CLASS(gst_pm2d_match_parent_class)->dispatch_properties_changed(object, n, specs);
}

static void finalize(GObject *object)
{
    pm2d_store_free(GST_PM2D_MATCH(object)->store);
    g_array_unref(GST_PM2D_MATCH(object)->sightings);
    G_OBJECT_CLASS(gst_pm2d_match_parent_class)->finalize(object);
}

static gboolean on_teach(GstPm2dMatch *self, const char *name, int x, int y, int width, int height)
{
    ReticleError error;
    const bool sound =
        (name && *name && width > 0 && height > 0) ||
        RETICLE_FAIL(&error, INVALID,
                     "teach needs a name, and a rectangle whose width and height are above 0");
    if (sound)
        pm2d_store_request(self->store, name, (ReticleRect){x, y, width, height});
    return warn_unless(self, sound, &error);
}

static gboolean on_forget(GstPm2dMatch *self, const char *name)
{
    ReticleError error;
    return warn_unless(self, pm2d_store_forget(self->store, name ? name : "", &error), &error);
}

static gboolean on_save(GstPm2dMatch *self, const char *name, const char *path)
{
    ReticleError error;
    return warn_unless(
        self, pm2d_store_save(self->store, name ? name : "", path ? path : "", &error), &error);
}

static gboolean start(GstBaseTransform *base)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    if (!PARENT_CLASS->start(base))
        return FALSE;
    ReticleError error;
    self->tracker = reticle_pm2d_tracker_new(&error);
    if (self->tracker && pm2d_store_start(self->store, &error))
        return TRUE;
    g_clear_pointer(&self->tracker, reticle_pm2d_tracker_free);
    gst_reticle_post_error(self, &error);
    PARENT_CLASS->stop(base);
    return FALSE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    pm2d_store_stop(self->store);
    self->pacing = (Pm2dPacing){0};
    pm2d_finder_clear(&self->finder, &self->parent);
    g_clear_pointer(&self->setup, pm2d_setup_unref);
    g_clear_pointer(&self->tracker, reticle_pm2d_tracker_free);
    return PARENT_CLASS->stop(base);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GST_PM2D_MATCH(base)->checked = false;
    return PARENT_CLASS->set_caps(base, in, out);
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    ReticlePm2dTracker *tracker = GST_PM2D_MATCH(base)->tracker;
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && tracker)
        reticle_pm2d_tracker_forget(tracker);
    return PARENT_CLASS->sink_event(base, event);
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    g_autoptr(Pm2dSetup) setup = pm2d_store_setup(GST_PM2D_MATCH(base)->store);
    /* The request stands even if nothing downstream answers. */
    PARENT_CLASS->propose_allocation(base, decided, query);
    if (setup)
        gst_reticle_pyramid_query_add(query, reticle_pm2d_matcher_planes(*setup->matcher));
    return TRUE;
}

static void serve_lessons(GstPm2dMatch *self, const ReticleImage *frame)
{
    ReticleError error;
    bool taught;
    for (char *name; (name = pm2d_store_teach(self->store, frame, &taught, &error)); g_free(name))
        if (warn_unless(self, taught, &error))
            gst_element_post_message(
                GST_ELEMENT(self),
                gst_message_new_element(
                    GST_OBJECT(self),
                    gst_structure_new("pm2dmatch-taught", "model", G_TYPE_STRING, name, "frame",
                                      G_TYPE_UINT64, self->parent.frame, NULL)));
}

/* Takes up the newest setup. Returns whether it has other models or ranges than the last. */
static bool follow_store(GstPm2dMatch *self)
{
    g_autoptr(Pm2dSetup) last = self->setup;
    self->setup = pm2d_store_setup(self->store);
    const bool changed = !last || last->matcher != self->setup->matcher;
    if (changed)
        pm2d_finder_clear(&self->finder, &self->parent);
    ReticleError error;
    if (last != self->setup || !self->checked)
        warn_unless(self,
                    pm2d_setup_check_frame(self->setup, self->parent.in.width,
                                           self->parent.in.height, &error),
                    &error);
    self->checked = true;
    return changed;
}

/* In a time segment, offsets that count frames are the camera's sequence numbers. */
static guint64 frame_id_of(GstPm2dMatch *self, GstBuffer *buffer)
{
    const bool counts = GST_BASE_TRANSFORM(self)->segment.format == GST_FORMAT_TIME &&
                        GST_BUFFER_OFFSET_END(buffer) == GST_BUFFER_OFFSET(buffer) + 1;
    return counts ? GST_BUFFER_OFFSET(buffer) : GST_BUFFER_OFFSET_NONE;
}

/* The belt moved on during frames that were dropped, here or before they got here. */
static void advance_time(GstPm2dMatch *self, guint64 frame_id)
{
    const bool numbered = frame_id != GST_BUFFER_OFFSET_NONE && frame_id > self->last_frame_id;
    self->time +=
        (double)(numbered                                ? frame_id - self->last_frame_id
                 : self->parent.frame > self->last_frame ? self->parent.frame - self->last_frame
                                                         : 1);
    self->last_frame = self->parent.frame;
    self->last_frame_id = frame_id;
}

static bool track(GstPm2dMatch *self, Pm2dOutcome *outcome, ReticleError *error)
{
    if (!self->setup->common.track) {
        reticle_pm2d_tracker_forget(self->tracker);
        return true;
    }
    g_array_set_size(self->sightings, (guint)outcome->found.n_matches);
    ReticlePm2dSighting *sightings = (ReticlePm2dSighting *)self->sightings->data;
    for (size_t i = 0; i < outcome->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &outcome->found.matches[i];
        const Pm2dEntry *entry = pm2d_setup_entry(self->setup, match->model);
        sightings[i] = (ReticlePm2dSighting){
            .kind = entry->quark,
            .x = match->x,
            .y = match->y,
            .angle = match->angle,
            .size = MAX(entry->info.part_width, entry->info.part_height) * match->scale,
            .period =
                entry->info.symmetry == RETICLE_PM2D_ROUND ? 0 : 360.0 / entry->info.symmetry};
    }
    if (!reticle_pm2d_tracker_update(self->tracker, self->time, sightings, outcome->found.n_matches,
                                     self->setup->common.tracking, error))
        return false;
    outcome->sightings = sightings;
    outcome->n_tracked = reticle_pm2d_tracker_count(self->tracker);
    return true;
}

static bool search(GstPm2dMatch *self, GstBuffer *buffer, Pm2dOutcome *outcome, ReticleError *error)
{
    g_auto(GstReticleFrame) frame = {0};
    /* Only a lesson brings the frame down from a GPU. */
    if (pm2d_store_has_requests(self->store)) {
        if (!gst_reticle_transform_map(&self->parent, buffer, &frame, error))
            return false;
        serve_lessons(self, &frame.image);
    }
    const bool changed = follow_store(self);
    outcome->setup = self->setup;
    advance_time(self, frame_id_of(self, buffer));
    if (!pm2d_finder_run(&self->finder, &self->parent, self->setup, buffer, &outcome->found,
                         error) ||
        !track(self, outcome, error))
        return false;
    GST_OBJECT_LOCK(self);
    self->min_contrast = outcome->found.min_contrast;
    GST_OBJECT_UNLOCK(self);
    if (changed)
        g_object_notify_by_pspec(G_OBJECT(self), chosen_spec);
    return true;
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    Pm2dOutcome outcome = {0};
    ReticleError error;
    if (!pm2d_pacing_admit(&self->pacing, base, buffer,
                           self->setup ? self->setup->common.max_lateness : GST_CLOCK_TIME_NONE))
        return GST_BASE_TRANSFORM_FLOW_DROPPED;
    if (!search(self, buffer, &outcome, &error))
        return gst_reticle_transform_fail(&self->parent, buffer, &error);

    g_autoptr(GstStructure) fields =
        gst_reticle_result_new("pm2dmatch", self->parent.frame, buffer);
    pm2d_outcome_describe(&outcome, fields);
    if (self->last_frame_id != GST_BUFFER_OFFSET_NONE)
        gst_structure_set(fields, "frame-id", G_TYPE_UINT64, self->last_frame_id, NULL);
    const GstReferenceTimestampMeta *capture =
        gst_buffer_get_reference_timestamp_meta(buffer, NULL);
    if (capture)
        gst_structure_set(fields, "capture-time", G_TYPE_UINT64, capture->timestamp, NULL);
    gst_reticle_meta_add_matches(buffer, fields);
    pm2d_outcome_attach(&outcome, buffer, self->parent.in.width, self->parent.in.height);
    if (self->setup->common.post_messages)
        gst_element_post_message(
            GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&fields)));
    pm2d_pacing_finish(&self->pacing);
    return GST_FLOW_OK;
}

static void add_signals(GType type)
{
    const GSignalFlags flags = G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION;
    /* teach(name, x, y, width, height): that rectangle of the next frame becomes a model. */
    g_signal_new_class_handler("teach", type, flags, G_CALLBACK(on_teach), NULL, NULL, NULL,
                               G_TYPE_BOOLEAN, 5, G_TYPE_STRING, G_TYPE_INT, G_TYPE_INT, G_TYPE_INT,
                               G_TYPE_INT);
    /* forget(name) */
    g_signal_new_class_handler("forget", type, flags, G_CALLBACK(on_forget), NULL, NULL, NULL,
                               G_TYPE_BOOLEAN, 1, G_TYPE_STRING);
    /* save(name, path) */
    g_signal_new_class_handler("save", type, flags, G_CALLBACK(on_save), NULL, NULL, NULL,
                               G_TYPE_BOOLEAN, 2, G_TYPE_STRING, G_TYPE_STRING);
}

static void gst_pm2d_match_class_init(GstPm2dMatchClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    object_class->dispatch_properties_changed = dispatch_properties_changed;
    chosen_spec =
        g_param_spec_boxed("chosen", "Chosen", "The values in use of whatever can be automatic",
                           GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
    g_object_class_install_property(object_class, pm2d_settings_install(object_class), chosen_spec);
    add_signals(G_TYPE_FROM_CLASS(klass));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Shape matcher", "Filter/Analyzer/Video",
        "Finds rotated and scaled parts to a fraction of a pixel", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_GREY_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_GREY_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_pm2d_check;

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->set_caps = set_caps;
    base_class->sink_event = sink_event;
    base_class->propose_allocation = propose_allocation;
    base_class->transform = NULL;
    base_class->transform_ip = transform_ip;
}

static void gst_pm2d_match_init(GstPm2dMatch *self)
{
    self->store = pm2d_store_new();
    self->sightings = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dSighting));
}
