#include "finder.h"

#include <math.h>

#include "base/errors.h"
#include "cameraframe.h"
#include "meta/pyramidmeta.h"
#include "pm2d/gpu_queued.h"
#include "pm2d/results.h"
#include "pm2d/trace.h"

#define GST_CAT_DEFAULT gst_reticle_debug_category(finder->element)

/* One model of one matcher. */
typedef struct {
    guint entry; /* its index in the model set */
    Pm2dTrained *trained;
} Target;

/* The models that share a mix. */
typedef struct {
    ReticleMix mix;
    GArray *targets;  /* Target */
    GArray *criteria; /* ReticlePm2dCriteria, by target, in the grey frame's pixels */
    ReticlePm2dMatcher *matcher;
    bool owns_matcher; /* or else it is the model set's */
    ReticleGpuPm2dMatcher *gpu_matcher;
} Group;

typedef struct {
    ReticlePm2dMatch match; /* `model` is the index in the model set */
    ReticlePm2dDetails details;
    const Pm2dTrained *trained;
    const Group *group;
} Found;

struct Pm2dFinder {
    GstReticleAnalyzer *element;
    Pm2dModelSet *models;
    ReticleConverter *converter;
    double aspect; /* of the frames' pixels; 1 with a calibration, which holds their shape */
    ReticleTopView **view; /* a reference-counted box, or NULL without a calibration */
    GArray *groups;        /* Group */
    bool planes_requested; /* from pm2dspread */
    /* The matchers hold the last frame's matches. A new finder's do not, nor do they after an
     * explanation. */
    bool holds_last_frame;

    /* The current frame. */
    ReticleScratch grey, top_view;
    ReticleGpuBlock gpu_grey;
    ReticleGpuBlock gpu_pyramid; /* the copy of a pyramid that was built elsewhere */
    GArray *found;               /* Found */
    GArray *matches, *details;   /* the same as ReticlePm2dMatch and ReticlePm2dDetails */
    GPtrArray *trained;
};

static Group *group_at(const Pm2dFinder *finder, guint index)
{
    return &g_array_index(finder->groups, Group, index);
}

static const Target *target_at(const Group *group, size_t index)
{
    g_assert(group);
    return &g_array_index(group->targets, Target, index);
}

/* Sorting the models into groups */

static void target_clear(gpointer target)
{
    pm2d_trained_unref(((Target *)target)->trained);
}

static void group_clear(gpointer data)
{
    Group *group = data;
    if (group->owns_matcher)
        reticle_pm2d_matcher_free(group->matcher);
    g_array_unref(group->targets);
    g_array_unref(group->criteria);
}

static ReticleMix mix_for(const Pm2dFinder *finder, const Pm2dEntry *entry)
{
    if (!reticle_converter_has_colour(finder->converter))
        return reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    return pm2d_entry_mix(entry);
}

static Group *group_for(Pm2dFinder *finder, ReticleMix mix)
{
    for (guint i = 0; i < finder->groups->len; i++)
        if (reticle_mix_equal(group_at(finder, i)->mix, mix))
            return group_at(finder, i);
    const Group group = {.mix = mix,
                         .targets = g_array_new(FALSE, FALSE, sizeof(Target)),
                         .criteria = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dCriteria))};
    g_array_set_clear_func(group.targets, target_clear);
    g_array_append_val(finder->groups, group);
    return group_at(finder, finder->groups->len - 1);
}

static void add_targets(Pm2dFinder *finder, guint index)
{
    const Pm2dEntry *entry = pm2d_model_set_entry(finder->models, index);
    const ReticleMix mix = mix_for(finder, entry);
    GArray *targets = group_for(finder, mix)->targets;
    const double aspect = reticle_pm2d_trainer_pixel_aspect(entry->trained->trainer);
    ReticleError error;
    Target target = {index, pm2d_trained_vary(entry->trained, mix, aspect, &error)};
    /* A monochrome camera weighs colours in its own way, so it may still show the model's edges. */
    if (!target.trained) {
        reticle_error_prefix(&error,
                             "model \"%s\" may be missed: it was trained on a mix of colours that "
                             "these frames are not searched in. Give it colour frames and "
                             "channel=auto, or train it on such a frame. In their channel",
                             entry->name);
        gst_reticle_post_warning(finder->element, &error);
        target.trained = pm2d_trained_ref(entry->trained);
    }
    g_array_append_val(targets, target);

    /* A picture that does not state its pixels' shape may be a drawing, or cut from a frame of this
     * camera. The two readings compete. */
    if (aspect > 0 || finder->aspect == 1 ||
        reticle_pm2d_trainer_n_pictures(entry->trained->trainer) == 0)
        return;
    target.trained = pm2d_trained_vary(entry->trained, mix, finder->aspect, NULL);
    if (target.trained)
        g_array_append_val(targets, target);
}

static bool add_calibrated_target(Pm2dFinder *finder, guint index, ReticleError *error)
{
    const Pm2dEntry *entry = pm2d_model_set_entry(finder->models, index);
    const ReticleMix mix = mix_for(finder, entry);
    const Target target = {index, pm2d_trained_rectify(entry->trained, mix, *finder->view, error)};
    if (!target.trained)
        return RETICLE_FAIL_IN(error, "model \"%s\" through the calibration", entry->name);
    g_array_append_val(group_for(finder, mix)->targets, target);
    if (reticle_pm2d_trainer_has_place(entry->trained->trainer, *finder->view))
        return true;
    ReticleError doubt;
    reticle_error_set(&doubt, RETICLE_ERROR_INVALID,
                      "model \"%s\" may have the wrong size and shape on the plane: its picture is "
                      "taken to come from the frame's centre. Give a whole frame with model-rect",
                      entry->name);
    gst_reticle_post_warning(finder->element, &doubt);
    return true;
}

static void view_box_clear(gpointer box)
{
    reticle_top_view_free(*(ReticleTopView **)box);
}

void pm2d_view_box_unref(gpointer box)
{
    g_atomic_rc_box_release_full(box, view_box_clear);
}

static bool make_view(Pm2dFinder *finder, ReticleError *error)
{
    if (!finder->models->calibration)
        return true;
    const GstReticleLayout *in = &finder->element->parent.in;
    finder->view = g_atomic_rc_box_new0(ReticleTopView *);
    *finder->view =
        reticle_top_view_new(*finder->models->calibration, in->width, in->height, error);
    return *finder->view != NULL;
}

/* The model set has a matcher for its models as they were loaded. */
static bool make_matcher(const Pm2dFinder *finder, Group *group, ReticleError *error)
{
    const guint n = group->targets->len;
    ReticlePm2dTarget *targets = g_new0(ReticlePm2dTarget, n + 1);
    group->owns_matcher = finder->view || n != finder->models->entries->len;
    for (guint i = 0; i < n; i++) {
        const Target *target = target_at(group, i);
        const Pm2dEntry *entry = pm2d_model_set_entry(finder->models, target->entry);
        targets[i] = (ReticlePm2dTarget){target->trained->model, entry->range};
        group->owns_matcher |= target->entry != i || target->trained != entry->trained;
    }
    group->matcher = group->owns_matcher ? reticle_pm2d_matcher_new(targets, n, error)
                                         : *finder->models->matcher;
    g_free(targets);
    if (group->matcher && finder->view)
        reticle_pm2d_matcher_set_top_view(group->matcher, *finder->view);
    return group->matcher != NULL;
}

static bool make_groups(Pm2dFinder *finder, ReticleError *error)
{
    if (!make_view(finder, error))
        return false;
    for (guint i = 0; i < finder->models->entries->len; i++) {
        if (!finder->view)
            add_targets(finder, i);
        else if (!add_calibrated_target(finder, i, error))
            return false;
    }
    /* With no model, a frame is still checked and measured. */
    if (finder->groups->len == 0)
        group_for(finder, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA));
    for (guint i = 0; i < finder->groups->len; i++)
        if (!make_matcher(finder, group_at(finder, i), error))
            return false;
    return true;
}

Pm2dFinder *pm2d_finder_new(GstReticleAnalyzer *element, Pm2dModelSet *models, ReticleError *error)
{
    Pm2dFinder *finder = g_new(Pm2dFinder, 1);
    *finder = (Pm2dFinder){
        .element = element,
        .models = pm2d_model_set_ref(models),
        .converter = pm2d_converter_new(&element->parent.in, !models->calibration, error),
        .aspect = models->calibration ? 1 : pm2d_pixel_aspect(&element->parent.in),
        .groups = g_array_new(FALSE, FALSE, sizeof(Group)),
        .found = g_array_new(FALSE, FALSE, sizeof(Found)),
        .matches = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dMatch)),
        .details = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dDetails)),
        .trained = g_ptr_array_new(),
    };
    g_array_set_clear_func(finder->groups, group_clear);
    if (!finder->converter || !make_groups(finder, error))
        g_clear_pointer(&finder, pm2d_finder_free);
    return finder;
}

static void release_gpu_memory(Pm2dFinder *finder)
{
    ReticleGpu *gpu = finder->element->parent.device.gpu;
    if (!gpu)
        return;
    reticle_gpu_release(gpu, &finder->gpu_grey);
    reticle_gpu_release(gpu, &finder->gpu_pyramid);
    for (guint i = 0; i < finder->groups->len; i++)
        g_clear_pointer(&group_at(finder, i)->gpu_matcher, reticle_gpu_pm2d_matcher_free);
}

void pm2d_finder_free(Pm2dFinder *finder)
{
    release_gpu_memory(finder);
    g_array_unref(finder->groups);
    g_array_unref(finder->found);
    g_array_unref(finder->matches);
    g_array_unref(finder->details);
    g_ptr_array_unref(finder->trained);
    reticle_scratch_clear(&finder->grey);
    reticle_scratch_clear(&finder->top_view);
    g_clear_pointer(&finder->view, pm2d_view_box_unref);
    reticle_converter_free(finder->converter);
    pm2d_model_set_unref(finder->models);
    g_free(finder);
}

bool pm2d_finder_adopt(Pm2dFinder *finder, Pm2dModelSet *models)
{
    if (models == finder->models)
        return true;
    /* Sets that share a matcher have the same models and ranges. */
    if (models->matcher != finder->models->matcher ||
        models->calibration != finder->models->calibration)
        return false;
    for (guint i = 0; i < models->entries->len; i++)
        if (!reticle_mix_equal(mix_for(finder, pm2d_model_set_entry(models, i)),
                               mix_for(finder, pm2d_model_set_entry(finder->models, i))))
            return false;
    pm2d_model_set_unref(finder->models);
    finder->models = pm2d_model_set_ref(models);
    return true;
}

/* The grey frame and its pyramid */

static const GstReticlePyramidMeta *attached_pyramid(const Pm2dFinder *finder, GstBuffer *buffer)
{
    const GstReticleLayout *in = &finder->element->parent.in;
    const GstReticlePyramidMeta *meta = gst_reticle_pyramid_get(buffer, in->width, in->height);
    /* An element in between may have rewritten the caps. */
    return meta && meta->pixel_aspect == finder->aspect ? meta : NULL;
}

static bool convert(Pm2dFinder *finder, GstBuffer *buffer, ReticleMix mix, ReticleImage *grey,
                    ReticleError *error)
{
    GstReticleTransform *transform = &finder->element->parent;
    g_auto(GstReticleFrame) frame = {0};
    *grey = reticle_converter_grey_shape(finder->converter);
    grey->data =
        reticle_scratch_reserve(&finder->grey, (size_t)grey->height, (size_t)grey->stride, error);
    return grey->data && gst_reticle_transform_map(transform, buffer, &frame, error) &&
           pm2d_frame_to_grey(finder->converter, &frame, mix, grey, transform->n_threads, error);
}

/* Gives the grey frame where the back end can read it. `attached` is NULL, or that frame as
 * pm2dspread has converted it. */
static bool get_grey(Pm2dFinder *finder, GstBuffer *buffer, ReticleMix mix, void *attached,
                     ReticleImage *grey, ReticleError *error)
{
    if (reticle_converter_is_identity(finder->converter, mix)) {
        const GstReticleFrame *frame = gst_reticle_analyzer_map(finder->element, error);
        if (frame)
            *grey = frame->image;
        return frame != NULL;
    }
    *grey = reticle_converter_grey_shape(finder->converter);
    grey->data = attached;
    if (!attached && !convert(finder, buffer, mix, grey, error))
        return false;
    ReticleGpu *gpu = finder->element->parent.gpu;
    if (!gpu)
        return true;
    const ReticleImage host = *grey;
    grey->data =
        reticle_gpu_reserve(gpu, &finder->gpu_grey, (size_t)grey->height, (size_t)grey->stride);
    reticle_gpu_upload_image(gpu, grey, &host);
    return reticle_gpu_is_sound(gpu, error);
}

/* Maps the block of an attached pyramid where the back end can read it, and copies it to the GPU if
 * it was built elsewhere. */
static const void *map_planes(Pm2dFinder *finder, GstBuffer *block, GstReticleBytes *bytes,
                              ReticleError *error)
{
    GstReticleTransform *transform = &finder->element->parent;
    ReticleGpu *gpu = transform->gpu;
    const bool on_gpu = gpu && gst_reticle_device_holds(&transform->device, block);
    const void *planes = gst_reticle_bytes_map_or_fail(
        bytes, block, GST_MAP_READ | (on_gpu ? GST_RETICLE_MAP_DEVICE : 0), error);
    if (planes && on_gpu)
        gst_reticle_device_await(&transform->device, block);
    if (!planes || !gpu || on_gpu)
        return planes;
    void *copy = reticle_gpu_reserve(gpu, &finder->gpu_pyramid, bytes->map.size, 1);
    reticle_gpu_upload(gpu, copy, planes, bytes->map.size);
    return reticle_gpu_is_sound(gpu, error) ? copy : NULL;
}

/* Asks pm2dspread, once, for the first group's planes. Until they come, the matcher computes them
 * itself. */
static void request_planes(Pm2dFinder *finder, const Group *group)
{
    if (finder->planes_requested || group != group_at(finder, 0))
        return;
    GST_DEBUG_OBJECT(finder->element,
                     "the attached pyramid lacks planes; asking upstream for them");
    const GstReticlePyramidRequest request = {reticle_pm2d_matcher_planes(group->matcher),
                                              group->mix};
    gst_pad_push_event(GST_BASE_TRANSFORM_SINK_PAD(finder->element),
                       gst_reticle_pyramid_event_new(request));
    finder->planes_requested = true;
}

/* Searching */

static void log_stage(void *data, const ReticlePm2dStage *stage)
{
    const Pm2dFinder *finder = data;
    char level[32] = "";
    if (stage->level >= 0)
        g_snprintf(level, sizeof level, ", level %d", stage->level);
    GST_LOG_OBJECT(finder->element,
                   "frame %" G_GUINT64_FORMAT ": %s%s: %zu in, %zu out, work %.3f, %.3f ms",
                   finder->element->parent.frame, stage->name, level, stage->n_in, stage->n_out,
                   stage->work, (double)stage->nanoseconds / GST_MSECOND);
}

static ReticleRect region_in_grey(const Pm2dFinder *finder, ReticleRect region)
{
    if (reticle_rect_is_empty(region) || finder->aspect == 1)
        return region;
    const double limit = G_MAXINT / 2;
    const int left = (int)CLAMP(floor(region.x * finder->aspect), -limit, limit - 1),
              right = (int)CLAMP(ceil(((double)region.x + region.width) * finder->aspect), left + 1,
                                 limit);
    return (ReticleRect){left, region.y, right - left, region.height};
}

/* Hands the settings that may change from frame to frame to the group's matcher. */
static bool configure(Pm2dFinder *finder, Group *group, ReticleError *error)
{
    const bool logs_stages = gst_debug_category_get_threshold(GST_CAT_DEFAULT) >= GST_LEVEL_LOG;
    reticle_pm2d_matcher_set_trace(group->matcher, logs_stages ? log_stage : NULL, finder);
    g_array_set_size(group->criteria, 0);
    for (guint i = 0; i < group->targets->len; i++) {
        const guint entry = target_at(group, i)->entry;
        ReticlePm2dCriteria criteria =
            g_array_index(finder->models->criteria, ReticlePm2dCriteria, entry);
        criteria.region = region_in_grey(finder, criteria.region);
        g_array_append_val(group->criteria, criteria);
        if (!reticle_pm2d_matcher_set_fit_settings(
                group->matcher, i, &pm2d_model_set_entry(finder->models, entry)->fit, error))
            return false;
    }
    return true;
}

/* `pyramid` may be NULL. `planes` is the block that it was opened on, or NULL. */
static bool run_matcher(Pm2dFinder *finder, Group *group, const ReticleImage *grey,
                        const ReticlePm2dPyramid *pyramid, const void *planes,
                        ReticlePm2dOptions options, ReticlePm2dResult *result, ReticleError *error)
{
    const GstReticleTransform *transform = &finder->element->parent;
    if (!configure(finder, group, error))
        return false;
    options.criteria = (const ReticlePm2dCriteria *)group->criteria->data;
    if (!transform->gpu || finder->view)
        return reticle_pm2d_matcher_find(group->matcher, grey, pyramid, &options, result,
                                         transform->n_threads, error);
    if (!group->gpu_matcher)
        group->gpu_matcher = reticle_gpu_pm2d_matcher_new(transform->gpu, group->matcher, error);
    return group->gpu_matcher && reticle_gpu_pm2d_find_queued(group->gpu_matcher, grey, pyramid,
                                                              planes, &options, result, error);
}

/* Searches with the attached pyramid. The frame and the pyramid may each be in any kind of memory.
 */
static bool search_attached(Pm2dFinder *finder, Group *group, GstBuffer *buffer,
                            const GstReticlePyramidMeta *meta, ReticlePm2dOptions options,
                            ReticlePm2dResult *result, ReticleError *error)
{
    g_auto(GstReticleBytes) converted = {0};
    g_auto(GstReticleBytes) block = {0};
    /* A pyramid that has its own level 0 makes the frame's pixels unnecessary, which saves an
     * upload. A calibrated search reads them all the same, for their full depth. */
    ReticleImage grey = {.width = meta->info.width, .height = meta->info.height};
    if ((finder->view || !reticle_pm2d_planes_have(meta->info.stored, RETICLE_PM2D_GREY, 0)) &&
        !get_grey(finder, buffer, group->mix,
                  gst_reticle_bytes_map(&converted, meta->grey, GST_MAP_READ), &grey, error))
        return false;
    const void *planes = map_planes(finder, meta->block, &block, error);
    if (!planes)
        return false;
    ReticlePm2dPyramid pyramid;
    if (finder->element->parent.gpu)
        reticle_pm2d_pyramid_open(&pyramid, &meta->info, &grey, planes);
    else
        reticle_gpu_pm2d_open_on_host(&pyramid, &meta->info, &grey, planes);
    if (reticle_pm2d_pyramid_size(&pyramid, reticle_pm2d_matcher_planes(group->matcher)) > 0)
        request_planes(finder, group);
    return run_matcher(finder, group, &grey, &pyramid, planes, options, result, error);
}

/* A calibrated search runs on the CPU whatever the back end is. */
static bool search_on_host(Pm2dFinder *finder, Group *group, GstBuffer *buffer,
                           ReticlePm2dOptions options, ReticlePm2dResult *result,
                           ReticleError *error)
{
    const GstReticlePyramidMeta *meta = attached_pyramid(finder, buffer);
    ReticleImage grey;
    ReticlePm2dPyramid pyramid;
    return convert(finder, buffer, group->mix, &grey, error) &&
           reticle_pm2d_pyramid_init(&pyramid, &grey,
                                     meta ? meta->settings : RETICLE_PM2D_SPREAD_DEFAULTS, error) &&
           run_matcher(finder, group, &grey, &pyramid, NULL, options, result, error);
}

static bool search_group(Pm2dFinder *finder, Group *group, GstBuffer *buffer,
                         ReticlePm2dOptions options, ReticlePm2dResult *result, ReticleError *error)
{
    const GstReticlePyramidMeta *meta = attached_pyramid(finder, buffer);
    if (finder->view && finder->element->parent.gpu)
        return search_on_host(finder, group, buffer, options, result, error);
    if (meta && reticle_mix_equal(meta->mix, group->mix))
        return search_attached(finder, group, buffer, meta, options, result, error);
    ReticleImage grey;
    if (!get_grey(finder, buffer, group->mix, NULL, &grey, error))
        return false;
    if (!meta)
        return run_matcher(finder, group, &grey, NULL, NULL, options, result, error);

    /* The attached pyramid is of another mix, but pm2dspread's properties hold for this one too. */
    request_planes(finder, group);
    ReticlePm2dPyramid pyramid;
    const bool started =
        finder->element->parent.gpu
            ? reticle_gpu_pm2d_pyramid_init(&pyramid, &grey, meta->settings, false, error)
            : reticle_pm2d_pyramid_init(&pyramid, &grey, meta->settings, error);
    return started && run_matcher(finder, group, &grey, &pyramid, NULL, options, result, error);
}

/* Returns a group's match in the camera's pixels. */
static Found in_frame(const Pm2dFinder *finder, const Group *group, const ReticlePm2dMatch *match,
                      const ReticlePm2dDetails *details)
{
    const Target *target = target_at(group, match->model);
    Found found = {*match, *details, target->trained, group};
    found.match.model = target->entry;
    reticle_pm2d_unrectify_match(&target->trained->rectification, &found.match, &found.details);
    if (finder->aspect != 1)
        reticle_converter_match_to_frame(finder->converter, &found.match);
    reticle_converter_transform_to_frame(finder->converter, target->trained->pixel_aspect,
                                         found.details.transform);
    return found;
}

static void collect(Pm2dFinder *finder, const Group *group, const ReticlePm2dResult *result)
{
    const ReticlePm2dDetails *details = reticle_pm2d_matcher_details(group->matcher);
    for (size_t i = 0; i < result->n_matches; i++) {
        const Found found = in_frame(finder, group, &result->matches[i], &details[i]);
        g_array_append_val(finder->found, found);
    }
}

/* Merging the groups' matches */

static int compare_scores(gconstpointer a, gconstpointer b)
{
    const double first = ((const Found *)a)->match.score, second = ((const Found *)b)->match.score;
    return (first < second) - (first > second);
}

/* Returns whether a match stays, given the `n_kept` better ones. */
static bool stays(const Pm2dFinder *finder, const Found *found, const Found *kept, guint n_kept)
{
    const ReticlePm2dCriteria *criteria =
        &g_array_index(finder->models->criteria, ReticlePm2dCriteria, found->match.model);
    size_t n_of_model = 0;
    for (guint i = 0; i < n_kept; i++) {
        if (kept[i].group != found->group && criteria->max_overlap < 1 &&
            reticle_pm2d_is_same_part(&kept[i].match, &found->match))
            return false;
        n_of_model += kept[i].match.model == found->match.model;
    }
    return criteria->max_matches == 0 || n_of_model < criteria->max_matches;
}

/* Does across the groups, and across a model's two targets, what a matcher does for its own. */
static void select_matches(Pm2dFinder *finder, size_t max_matches)
{
    g_array_sort(finder->found, compare_scores);
    Found *found = (Found *)finder->found->data;
    guint n_kept = 0;
    for (guint i = 0; i < finder->found->len && (max_matches == 0 || n_kept < max_matches); i++)
        if (stays(finder, &found[i], found, n_kept))
            found[n_kept++] = found[i];
    g_array_set_size(finder->found, n_kept);
}

static void publish(Pm2dFinder *finder, Pm2dSearchedFrame *searched)
{
    g_array_set_size(finder->matches, 0);
    g_array_set_size(finder->details, 0);
    g_ptr_array_set_size(finder->trained, 0);
    for (guint i = 0; i < finder->found->len; i++) {
        const Found *found = &g_array_index(finder->found, Found, i);
        g_array_append_val(finder->matches, found->match);
        g_array_append_val(finder->details, found->details);
        g_ptr_array_add(finder->trained, (gpointer)found->trained);
    }
    searched->found.matches = (const ReticlePm2dMatch *)finder->matches->data;
    searched->found.n_matches = finder->matches->len;
    searched->details = (const ReticlePm2dDetails *)finder->details->data;
    searched->trained = (const Pm2dTrained *const *)finder->trained->pdata;
    searched->finder = finder;
    searched->view = finder->view;
    searched->planes = reticle_pm2d_matcher_planes(group_at(finder, 0)->matcher);
}

bool pm2d_finder_search(Pm2dFinder *finder, GstBuffer *buffer, Pm2dSearchedFrame *searched,
                        ReticleError *error)
{
    const guint n_groups = finder->groups->len;
    const GstClockTime start = gst_util_get_timestamp();
    ReticlePm2dResult *total = &searched->found;
    /* A GPU scores the whole top level at once, and so gains nothing from a partial search. */
    const bool expects = searched->has_travel && finder->holds_last_frame &&
                         (!finder->element->parent.gpu || finder->view);
    /* The element may have fallen back to the CPU, because the GPU lacks memory. */
    if (!finder->element->parent.gpu)
        release_gpu_memory(finder);
    *total = (ReticlePm2dResult){0};
    g_array_set_size(finder->found, 0);
    for (guint i = 0; i < n_groups; i++) {
        ReticlePm2dOptions options = searched->settings->options;
        /* Each group gets an equal share of the time that is left. */
        if (options.timeout > 0) {
            const guint64 spent = MIN(gst_util_get_timestamp() - start, options.timeout);
            options.timeout = MAX((options.timeout - spent) / (n_groups - i), 1);
        }
        ReticlePm2dResult result;
        ReticlePm2dMatcher *matcher = group_at(finder, i)->matcher;
        if ((expects && !reticle_pm2d_matcher_expect(matcher, searched->travel[0] * finder->aspect,
                                                     searched->travel[1], error)) ||
            !search_group(finder, group_at(finder, i), buffer, options, &result, error))
            return false;
        searched->is_partial |= expects && reticle_pm2d_matcher_was_partial(matcher);
        collect(finder, group_at(finder, i), &result);
        total->timed_out |= result.timed_out;
        total->over_budget |= result.over_budget;
        total->work += result.work;
        if (i == 0)
            total->min_contrast = result.min_contrast;
    }
    if (n_groups > 1 || group_at(finder, 0)->targets->len > finder->models->entries->len)
        select_matches(finder, searched->settings->options.max_matches);
    publish(finder, searched);
    finder->holds_last_frame = true;
    return true;
}

/* For further searches of the same frame */

void pm2d_finder_to_frame(const Pm2dFinder *finder, double *x, double *y)
{
    if (finder->view)
        reticle_top_view_to_frame(*finder->view, x, y);
    else
        reticle_converter_to_frame(finder->converter, x, y);
}

/* Replaces the grey frame by the whole of its top view. */
static bool resample_top_view(Pm2dFinder *finder, ReticleImage *grey, ReticleError *error)
{
    const ReticleRect bounds = reticle_top_view_bounds(*finder->view);
    const ReticleImage frame = *grey;
    *grey = reticle_image_packed(NULL, bounds.width, bounds.height, frame.format);
    grey->data = reticle_scratch_reserve(&finder->top_view, (size_t)grey->height,
                                         (size_t)grey->stride, error);
    return grey->data && reticle_top_view_resample(*finder->view, &frame, 0, 0, grey, error);
}

/* Explains a calibrated search as a plain search of the top view's picture. */
static ReticlePm2dExplanation *explain_top_view(Pm2dFinder *finder, const Group *group,
                                                const ReticlePm2dPyramid *pyramid,
                                                const ReticleImage *grey,
                                                ReticlePm2dOptions options, double x, double y,
                                                ReticleError *error)
{
    g_autoptr(GArray) criteria = g_array_copy(group->criteria);
    for (guint i = 0; i < criteria->len; i++) {
        ReticleRect *region = &g_array_index(criteria, ReticlePm2dCriteria, i).region;
        *region = reticle_top_view_cover(*finder->view, *region);
    }
    options.criteria = (const ReticlePm2dCriteria *)criteria->data;
    reticle_top_view_from_frame(*finder->view, &x, &y);
    reticle_pm2d_matcher_set_top_view(group->matcher, NULL);
    ReticlePm2dExplanation *explanation = reticle_pm2d_explain(
        group->matcher, grey, pyramid, &options, fmin(fmax(x, 0), grey->width - 1),
        fmin(fmax(y, 0), grey->height - 1), finder->element->parent.n_threads, error);
    reticle_pm2d_matcher_set_top_view(group->matcher, *finder->view);
    return explanation;
}

static ReticlePm2dExplanation *explain_group(Pm2dFinder *finder, const Group *group,
                                             GstBuffer *buffer, ReticlePm2dOptions options,
                                             double x, double y, ReticleError *error)
{
    const GstReticlePyramidMeta *meta = attached_pyramid(finder, buffer);
    ReticleImage grey;
    ReticlePm2dPyramid pyramid;
    if (!convert(finder, buffer, group->mix, &grey, error) ||
        (finder->view && !resample_top_view(finder, &grey, error)) ||
        !reticle_pm2d_pyramid_init(&pyramid, &grey,
                                   meta ? meta->settings : RETICLE_PM2D_SPREAD_DEFAULTS, error))
        return NULL;
    if (finder->view)
        return explain_top_view(finder, group, &pyramid, &grey, options, x, y, error);
    options.criteria = (const ReticlePm2dCriteria *)group->criteria->data;
    reticle_converter_to_grey(finder->converter, &x, &y);
    return reticle_pm2d_explain(group->matcher, &grey, &pyramid, &options,
                                CLAMP(x, 0, grey.width - 1), y, finder->element->parent.n_threads,
                                error);
}

bool pm2d_finder_explain(Pm2dFinder *finder, GstBuffer *buffer, const ReticlePm2dOptions *options,
                         double x, double y, Pm2dExplained *explained, ReticleError *error)
{
    ReticlePm2dExplanation *best = NULL;
    const Group *group = NULL;
    finder->holds_last_frame = false;
    for (guint i = 0; i < finder->groups->len; i++) {
        ReticlePm2dExplanation *own =
            explain_group(finder, group_at(finder, i), buffer, *options, x, y, error);
        if (!own) {
            reticle_pm2d_explanation_free(best);
            return false;
        }
        if (best && reticle_pm2d_explanation_merit(own) <= reticle_pm2d_explanation_merit(best)) {
            reticle_pm2d_explanation_free(own);
            continue;
        }
        reticle_pm2d_explanation_free(best);
        best = own;
        group = group_at(finder, i);
    }
    *explained = (Pm2dExplained){.explanation = best, .finder = finder};
    const ReticlePm2dMatch *match = reticle_pm2d_explanation_match(best);
    if (!match)
        return true;
    ReticlePm2dDetails details = {.growth = reticle_pm2d_explanation_growth(best),
                                  .margin = reticle_pm2d_explanation_margin(best)};
    memcpy(details.transform, reticle_pm2d_explanation_transform(best), sizeof details.transform);
    memcpy(details.top_view_transform, details.transform, sizeof details.transform);
    ReticlePm2dMatch placed = *match;
    if (finder->view)
        reticle_pm2d_match_to_frame(*finder->view, target_at(group, match->model)->trained->model,
                                    &placed, &details);
    const Found found = in_frame(finder, group, &placed, &details);
    explained->match = found.match;
    explained->details = found.details;
    explained->trained = found.trained;
    return true;
}

bool pm2d_finder_luma(Pm2dFinder *finder, GstBuffer *buffer, ReticleImage *luma,
                      ReticleError *error)
{
    return convert(finder, buffer, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), luma, error);
}
