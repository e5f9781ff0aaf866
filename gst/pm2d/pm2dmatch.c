/**
 * SECTION:element-pm2dmatch
 *
 * Finds the parts that look like `model`, at any angle and scale within a range. The matches are
 * attached to the frame as GstReticleMatchMeta, and posted on the bus as a message named
 * `pm2dmatch`. The element computes any pyramid planes that no pm2dspread upstream has attached.
 *
 * The action signal `teach` makes a model from a rectangle of the next frame, `forget` removes such
 * a model, and `save` writes a model to a file.
 *
 * With `explain`, the result also tells why the part at that point is missed.
 *
 * |[
 * gst-launch-1.0 -q filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
 *     pm2dmatch model=part.png ! resultjson ! fdsink
 * ]|
 */
#include "pm2dmatch.h"

#include "base/errors.h"
#include "cameraframe.h"
#include "elements.h"
#include "explainresult.h"
#include "finder.h"
#include "heldframe.h"
#include "matchresult.h"
#include "meta/json.h"
#include "meta/pyramidmeta.h"
#include "pm2d/gpu.h"

/* A call of `teach`. The next frame is trained on, and the model is then added to the set. */
typedef struct {
    char *name;
    ReticleRect rect;
    Pm2dTrained *trained; /* NULL until then */
} TeachRequest;

G_DECLARE_FINAL_TYPE(GstPm2dMatch, gst_pm2d_match, GST, PM2D_MATCH, GstReticleAnalyzer)

struct _GstPm2dMatch {
    GstReticleAnalyzer parent;

    /* Under the settings lock. Taught models outlast a stop. */
    GArray *taught; /* Pm2dTaught */
    bool is_copy;   /* `taught` has another matcher's models, which `model` must not replace */

    gint wants_held_frame; /* atomic: an overlay has asked for the next frame */

    /* Under the object lock. */
    GQueue requests;     /* TeachRequest: those that wait for a frame */
    double min_contrast; /* of the last frame, in grey levels */
    ReticleRect frame;   /* the bounds of the last frame; empty before the first */

    /* For the streaming thread. */
    GQueue trained_requests; /* TeachRequest: those that wait for the settings lock */
    Pm2dModelSet *models;    /* of the last frame */
    bool size_checked;       /* `models` was checked against the frame's size */
    bool has_new_matcher;    /* `models` has a matcher that has not finished a frame yet */
    Pm2dFinder *finder;      /* for those models and the present caps */
    Pm2dPartIds *ids;
};

GST_RETICLE_ELEMENT_DEFINE(pm2dmatch, GstPm2dMatch, gst_pm2d_match, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_match_parent_class)

/* Settings */

static void log_models(GstPm2dMatch *self, const Pm2dModelSet *models)
{
    for (guint i = 0; i < models->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_model_set_entry(models, i);
        const ReticlePm2dRange range = reticle_pm2d_matcher_range(*models->matcher, i);
        GST_INFO_OBJECT(self,
                        "model \"%s\": %dx%d pixels, %d levels, %d features, symmetry %d; angles "
                        "%g to %g in steps of %.3g, scales %g to %g in steps of %.3g",
                        entry->name, entry->info.width, entry->info.height, entry->info.levels,
                        entry->info.features, entry->info.symmetry, range.angle_min,
                        range.angle_max, range.angle_step, range.scale_min, range.scale_max,
                        range.scale_step);
    }
}

static bool check_calibration(const Pm2dSettings *settings, int width, int height,
                              ReticleError *error)
{
    ReticleCalibration *const *calibration = settings->model_set->calibration;
    return !calibration || reticle_calibration_check_size(*calibration, width, height, error) ||
           RETICLE_FAIL_IN(error, "calibration \"%s\"", settings->calibration_path);
}

/* A point or a calibration that does not suit the flowing frames is refused at once, so that it
 * does not end the run. */
static bool check_against_frames(GstPm2dMatch *self, const Pm2dSettings *settings,
                                 ReticleError *error)
{
    GST_OBJECT_LOCK(self);
    const ReticleRect frame = self->frame;
    GST_OBJECT_UNLOCK(self);
    if (reticle_rect_is_empty(frame))
        return true;
    return check_calibration(settings, frame.width, frame.height, error) &&
           (!settings->has_explain_point ||
            reticle_pm2d_explain_check(settings->explain_point[0], settings->explain_point[1],
                                       frame.width, frame.height, error));
}

/* Setting a file's property has the files read again, even under the same name. Setting `model` or
 * `models` also forgets the taught models. */
static bool check_settings(GstElement *element, void *data, const void *previous_data,
                           ReticleError *error)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(element);
    Pm2dSettings *settings = data;
    const Pm2dModelSet *previous =
        previous_data ? ((const Pm2dSettings *)previous_data)->model_set : NULL;
    const bool new_models = gst_reticle_settings_changed(settings, "model") ||
                            gst_reticle_settings_changed(settings, "models");
    const bool reload = new_models || gst_reticle_settings_changed(settings, "mask") ||
                        gst_reticle_settings_changed(settings, "extra-pictures") ||
                        gst_reticle_settings_changed(settings, "save-model");
    if (!pm2d_settings_check(settings, error))
        return false;
    g_autoptr(GArray) taught =
        new_models && !self->is_copy ? pm2d_taught_new() : g_array_ref(self->taught);
    settings->model_set = pm2d_model_set_new(settings, taught, previous, reload, error);
    if (!settings->model_set || !check_against_frames(self, settings, error))
        return false;
    g_array_unref(self->taught);
    self->taught = g_steal_pointer(&taught);
    if (!previous || previous->matcher != settings->model_set->matcher)
        log_models(self, settings->model_set);
    return true;
}

static void clear_settings(void *settings)
{
    g_clear_pointer(&((Pm2dSettings *)settings)->model_set, pm2d_model_set_unref);
}

static void get_chosen(GstElement *element, const GParamSpec *spec, GValue *value)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(element);
    GST_RETICLE_AUTO_SETTINGS const Pm2dSettings *settings =
        gst_reticle_settings_get_snapshot(self);
    if (!settings->model_set)
        return;
    GstStructure *chosen = pm2d_model_set_describe(settings->model_set);
    GST_OBJECT_LOCK(self);
    if (self->min_contrast > 0)
        gst_structure_set(chosen, "min-contrast", G_TYPE_DOUBLE, self->min_contrast, NULL);
    GST_OBJECT_UNLOCK(self);
    g_value_take_boxed(value, chosen);
}

/* Teaching */

static void teach_request_free(gpointer data)
{
    TeachRequest *request = data;
    g_free(request->name);
    g_clear_pointer(&request->trained, pm2d_trained_unref);
    g_free(request);
}

/* With the settings lock held: makes `trained` the taught model `name`, or removes that model if it
 * is NULL. Nothing changes on failure. */
static bool replace_taught(GstPm2dMatch *self, const char *name, Pm2dTrained *trained,
                           ReticleError *error)
{
    GArray *before = self->taught;
    self->taught = pm2d_taught_replace(before, name, trained);
    if (gst_reticle_settings_recheck(self, error)) {
        g_array_unref(before);
        return true;
    }
    g_array_unref(self->taught);
    self->taught = before;
    return false;
}

static gboolean on_teach(GstPm2dMatch *self, const char *name, int x, int y, int width, int height)
{
    if (!name || !*name || width <= 0 || height <= 0) {
        ReticleError error;
        reticle_error_set(&error, RETICLE_ERROR_INVALID,
                          "teach needs a name, and a rectangle whose width and height are above 0");
        gst_reticle_post_warning(self, &error);
        return FALSE;
    }
    const TeachRequest request = {g_utf8_make_valid(name, -1), {x, y, width, height}, NULL};
    GST_OBJECT_LOCK(self);
    g_queue_push_tail(&self->requests, g_memdup2(&request, sizeof request));
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean on_forget(GstPm2dMatch *self, const char *name)
{
    name = name ? name : "";
    ReticleError error;
    gst_reticle_settings_lock(self);
    const bool forgotten =
        pm2d_taught_find(self->taught, name)
            ? replace_taught(self, name, NULL, &error)
            : RETICLE_FAIL(&error, NOT_FOUND, "no model of that name was taught");
    gst_reticle_settings_unlock(self);
    if (!forgotten) {
        reticle_error_prefix(&error, "cannot forget \"%s\"", name);
        gst_reticle_post_warning(self, &error);
    }
    return forgotten;
}

/* A new reference to the taught or loaded model of that name, or NULL. `search` gets the settings
 * that it is searched with, unless the element is stopped. */
static Pm2dTrained *find_trained(GstPm2dMatch *self, const char *name, Pm2dModelSettings *search)
{
    gst_reticle_settings_lock(self);
    GST_RETICLE_AUTO_SETTINGS const Pm2dSettings *settings =
        gst_reticle_settings_get_snapshot(self);
    const Pm2dEntry *entry =
        settings->model_set ? pm2d_model_set_find(settings->model_set, name) : NULL;
    Pm2dTrained *trained = entry ? entry->trained : pm2d_taught_find(self->taught, name);
    if (entry)
        *search = entry->settings;
    if (trained)
        trained = pm2d_trained_ref(trained);
    gst_reticle_settings_unlock(self);
    return trained;
}

static gboolean on_save(GstPm2dMatch *self, const char *name, const char *path)
{
    name = name ? name : "";
    ReticleError error;
    Pm2dModelSettings search = {0};
    g_autoptr(Pm2dTrained) trained = find_trained(self, name, &search);
    if (!trained)
        reticle_error_set(&error, RETICLE_ERROR_NOT_FOUND,
                          "cannot save \"%s\": no model of that name is loaded or was taught",
                          name);
    else if (pm2d_trained_save(trained, &search, path ? path : "", &error))
        return TRUE;
    gst_reticle_post_warning(self, &error);
    return FALSE;
}

static void post_taught(GstPm2dMatch *self, const char *name, guint64 frame)
{
    GstStructure *fields = gst_structure_new("pm2dmatch-taught", "model", G_TYPE_STRING, name,
                                             "frame", G_TYPE_UINT64, frame, NULL);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), fields));
}

static guint count_named(const Pm2dModelSet *models, const char *name)
{
    guint n = 0;
    for (guint i = 0; i < models->entries->len; i++)
        n += g_str_equal(pm2d_model_set_entry(models, i)->name, name);
    return n;
}

void pm2d_match_share_models(GstElement *copy, GstElement *original)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(copy);
    GST_RETICLE_AUTO_SETTINGS const Pm2dSettings *settings =
        gst_reticle_settings_get_snapshot(original);
    const Pm2dModelSet *models = settings->model_set;
    self->is_copy = true;
    for (guint i = 0; models && i < models->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_model_set_entry(models, i);
        /* A taught model stands for all models of its name, so namesakes are read again. */
        if (entry->key && count_named(models, entry->name) > 1)
            continue;
        g_autoptr(GArray) before = self->taught;
        self->taught = pm2d_taught_replace(before, entry->name, entry->trained);
    }
}

bool pm2d_match_adopt(GstElement *original, GstElement *copy, const char *name, guint64 frame,
                      ReticleError *error)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(original);
    Pm2dTrained *trained = pm2d_taught_find(GST_PM2D_MATCH(copy)->taught, name);
    gst_reticle_settings_lock(self);
    const bool added = replace_taught(self, name, trained, error);
    gst_reticle_settings_unlock(self);
    if (added)
        post_taught(self, name, frame);
    return added;
}

static void warn_not_taught(GstPm2dMatch *self, const TeachRequest *request, ReticleError *error)
{
    reticle_error_prefix(error, "cannot teach \"%s\"", request->name);
    gst_reticle_post_warning(self, error);
}

static TeachRequest *pop_request(GstPm2dMatch *self)
{
    GST_OBJECT_LOCK(self);
    TeachRequest *request = g_queue_pop_head(&self->requests);
    GST_OBJECT_UNLOCK(self);
    return request;
}

/* Trains on a rectangle of a mapped frame, in the frame's own colours and pixels. */
static Pm2dTrained *train_on_frame(GstReticleTransform *transform, const GstReticleFrame *frame,
                                   ReticleRect rect, ReticleError *error)
{
    Pm2dModelSettings model = pm2d_settings_model_defaults(transform->settings);
    g_autoptr(ReticleConverter) converter = pm2d_converter_new(&transform->in, false, error);
    if (!converter || !pm2d_model_settings_check(&model, error))
        return NULL;
    const double aspect = pm2d_pixel_aspect(&transform->in);
    if (!reticle_converter_has_colour(converter))
        return pm2d_trained_new(&frame->image, 1, aspect, rect, &model, error);
    ReticleScratch memory = {0};
    ReticleImage planes[3];
    Pm2dTrained *trained = NULL;
    if (pm2d_frame_to_colours(converter, frame, &memory, planes, transform->n_threads, error))
        trained = pm2d_trained_new(planes, 3, aspect, rect, &model, error);
    reticle_scratch_clear(&memory);
    return trained;
}

/* Trains a model on this frame for each waiting request. It fails only if the frame is unreadable.
 */
static bool train_requests(GstPm2dMatch *self, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    /* Training reads the frame on the host, so it is mapped only if there is a request. */
    g_auto(GstReticleFrame) frame = {0};
    for (TeachRequest *request; (request = pop_request(self));) {
        if (!frame.buffer && !gst_reticle_transform_map(transform, buffer, &frame, error)) {
            teach_request_free(request);
            return false;
        }
        ReticleError cause;
        request->trained = train_on_frame(transform, &frame, request->rect, &cause);
        if (request->trained) {
            g_queue_push_tail(&self->trained_requests, request);
        } else {
            warn_not_taught(self, request, &cause);
            teach_request_free(request);
        }
    }
    return true;
}

/* Adds the trained models to the set. Another thread may hold the settings lock for as long as it
 * takes to load and train files. The stream does not wait for that: it tries again at the next
 * frame. */
static void add_trained_models(GstPm2dMatch *self)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    while (!g_queue_is_empty(&self->trained_requests) && gst_reticle_settings_trylock(self)) {
        TeachRequest *request = g_queue_pop_head(&self->trained_requests);
        ReticleError error;
        const bool added = replace_taught(self, request->name, request->trained, &error);
        gst_reticle_settings_unlock(self);
        if (added) {
            gst_reticle_transform_take_snapshot(transform);
            post_taught(self, request->name, transform->frame);
        } else {
            warn_not_taught(self, request, &error);
        }
        teach_request_free(request);
    }
}

/* Searching */

/* Switches to this frame's models. */
static void use_models(GstPm2dMatch *self, Pm2dModelSet *models)
{
    self->has_new_matcher |= !self->models || self->models->matcher != models->matcher;
    if (self->finder && !pm2d_finder_adopt(self->finder, models))
        g_clear_pointer(&self->finder, pm2d_finder_free);
    if (self->models != models) {
        g_clear_pointer(&self->models, pm2d_model_set_unref);
        self->models = pm2d_model_set_ref(models);
        self->size_checked = false;
    }
    const GstReticleLayout *in = &GST_RETICLE_TRANSFORM(self)->in;
    ReticleError error;
    if (!self->size_checked &&
        !pm2d_model_set_check_frame(models, in->width, in->height, pm2d_pixel_aspect(in), &error))
        gst_reticle_post_warning(self, &error);
    self->size_checked = true;
}

/* The camera's sequence number, or GST_BUFFER_OFFSET_NONE. In a time segment, offsets that count
 * frames are such numbers. */
static guint64 frame_id_of(GstPm2dMatch *self, GstBuffer *buffer)
{
    const bool counts_frames = GST_BASE_TRANSFORM(self)->segment.format == GST_FORMAT_TIME &&
                               GST_BUFFER_OFFSET_END(buffer) == GST_BUFFER_OFFSET(buffer) + 1;
    return counts_frames ? GST_BUFFER_OFFSET(buffer) : GST_BUFFER_OFFSET_NONE;
}

static void log_matches(GstPm2dMatch *self, const Pm2dSearchedFrame *searched)
{
    const ReticlePm2dResult *found = &searched->found;
    for (size_t i = 0; i < found->n_matches; i++) {
        const ReticlePm2dMatch *match = &found->matches[i];
        GST_LOG_OBJECT(self,
                       "frame %" G_GUINT64_FORMAT
                       ": \"%s\" at (%.2f, %.2f), angle %.2f, scale %.3f, score %.3f",
                       searched->frame, pm2d_model_set_entry(self->models, match->model)->name,
                       match->x, match->y, match->angle, match->scale, match->score);
    }
    GST_DEBUG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": %zu matches, work %.3f%s%s",
                     searched->frame, found->n_matches, found->work,
                     found->timed_out ? ", timed out" : "",
                     found->over_budget ? ", work-limited" : "");
}

static bool analyze(GstReticleAnalyzer *base, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    const GstReticleTransform *transform = &base->parent;
    if (g_atomic_int_compare_and_exchange(&self->wants_held_frame, TRUE, FALSE))
        pm2d_held_frame_attach(GST_ELEMENT(self), buffer);
    if (!train_requests(self, buffer, error))
        return false;
    add_trained_models(self);

    Pm2dSearchedFrame searched = {
        .settings = transform->settings,
        .width = transform->in.width,
        .height = transform->in.height,
        .frame = transform->frame,
        .frame_id = frame_id_of(self, buffer),
        .as_text = gst_reticle_json_is_text_requested(GST_BASE_TRANSFORM_SRC_PAD(self)),
    };
    use_models(self, searched.settings->model_set);
    if (!self->finder &&
        check_calibration(searched.settings, base->parent.in.width, base->parent.in.height, error))
        self->finder = pm2d_finder_new(base, self->models, error);
    if (!self->finder || !pm2d_part_ids_predict(self->ids, &searched, buffer, error) ||
        !pm2d_finder_search(self->finder, buffer, &searched, error) ||
        !pm2d_report_matches(&searched, self->ids, buffer, result, error) ||
        !pm2d_report_explanation(GST_ELEMENT(self), &searched, buffer, result, error))
        return false;
    log_matches(self, &searched);
    GST_OBJECT_LOCK(self);
    self->min_contrast = searched.found.min_contrast;
    self->frame = (ReticleRect){0, 0, searched.width, searched.height};
    GST_OBJECT_UNLOCK(self);
    if (self->has_new_matcher)
        g_object_notify(G_OBJECT(self), "chosen");
    self->has_new_matcher = false;
    return true;
}

/* GStreamer's methods */

static gboolean start(GstBaseTransform *base)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    if (!PARENT_CLASS->start(base))
        return FALSE;
    ReticleError error;
    self->ids = pm2d_part_ids_new(GST_RETICLE_TRANSFORM(self), &error);
    if (self->ids)
        return TRUE;
    gst_reticle_post_error(self, &error);
    PARENT_CLASS->stop(base);
    return FALSE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    g_clear_pointer(&self->finder, pm2d_finder_free);
    g_clear_pointer(&self->models, pm2d_model_set_unref);
    g_clear_pointer(&self->ids, pm2d_part_ids_free);
    GST_OBJECT_LOCK(self);
    self->frame = (ReticleRect){0};
    GST_OBJECT_UNLOCK(self);
    return PARENT_CLASS->stop(base);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GST_PM2D_MATCH(base)->size_checked = false;
    g_clear_pointer(&GST_PM2D_MATCH(base)->finder, pm2d_finder_free);
    return PARENT_CLASS->set_caps(base, in, out);
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    Pm2dPartIds *ids = GST_PM2D_MATCH(base)->ids;
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && ids)
        pm2d_part_ids_forget(ids);
    return PARENT_CLASS->sink_event(base, event);
}

static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    if (!pm2d_is_held_frame_request(event))
        return PARENT_CLASS->src_event(base, event);
    g_atomic_int_set(&GST_PM2D_MATCH(base)->wants_held_frame, TRUE);
    gst_event_unref(event);
    return TRUE;
}

/* Asks pm2dspread for the matcher's planes, even if nothing downstream answers the query. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    GST_RETICLE_AUTO_SETTINGS const Pm2dSettings *settings =
        gst_reticle_settings_get_snapshot(base);
    PARENT_CLASS->propose_allocation(base, decided, query);
    const Pm2dModelSet *models = settings->model_set;
    if (models && models->entries->len > 0)
        gst_reticle_pyramid_query_add(
            query, (GstReticlePyramidRequest){reticle_pm2d_matcher_planes(*models->matcher),
                                              pm2d_entry_mix(pm2d_model_set_entry(models, 0))});
    return TRUE;
}

static void finalize(GObject *object)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(object);
    g_array_unref(self->taught);
    g_queue_clear_full(&self->requests, teach_request_free);
    g_queue_clear_full(&self->trained_requests, teach_request_free);
    G_OBJECT_CLASS(gst_pm2d_match_parent_class)->finalize(object);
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
    G_OBJECT_CLASS(klass)->finalize = finalize;
    const GstReticlePropertyTable table = {
        .size = sizeof(Pm2dSettings),
        .properties = pm2d_settings_create_properties(),
        .check = check_settings,
        .clear = clear_settings,
        .get_status = get_chosen,
    };
    gst_reticle_properties_install(klass, &table);
    add_signals(G_TYPE_FROM_CLASS(klass));
    pm2d_part_ids_register_meta();
    pm2d_contour_register_meta();
    pm2d_held_frame_register_meta();

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Shape matcher", "Filter/Analyzer/Video",
        "Finds rotated and scaled parts to a fraction of a pixel", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_pm2d_check;

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->set_caps = set_caps;
    base_class->sink_event = sink_event;
    base_class->src_event = src_event;
    base_class->propose_allocation = propose_allocation;

    GstReticleAnalyzerClass *analyzer_class = GST_RETICLE_ANALYZER_CLASS(klass);
    analyzer_class->result_type = gst_reticle_result_type(GST_RETICLE_META_MATCH);
    analyzer_class->message_name = "pm2dmatch";
    analyzer_class->analyze = analyze;
}

static void gst_pm2d_match_init(GstPm2dMatch *self)
{
    self->taught = pm2d_taught_new();
}
