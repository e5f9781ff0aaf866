#include "modelset.h"

#include <math.h>

#include "base/files.h"
#include "pm2d/results.h"
#include "storedsettings.h"

static void taught_clear(gpointer data)
{
    Pm2dTaught *taught = data;
    g_free(taught->name);
    pm2d_trained_unref(taught->trained);
}

GArray *pm2d_taught_new(void)
{
    GArray *taught = g_array_new(FALSE, FALSE, sizeof(Pm2dTaught));
    g_array_set_clear_func(taught, taught_clear);
    return taught;
}

static void taught_append(GArray *taught, const char *name, Pm2dTrained *trained)
{
    g_array_append_vals(taught, &(Pm2dTaught){g_strdup(name), pm2d_trained_ref(trained)}, 1);
}

GArray *pm2d_taught_replace(const GArray *taught, const char *name, Pm2dTrained *trained)
{
    GArray *copy = pm2d_taught_new();
    for (guint i = 0; i < taught->len; i++) {
        const Pm2dTaught *old = &g_array_index(taught, Pm2dTaught, i);
        if (!g_str_equal(old->name, name))
            taught_append(copy, old->name, old->trained);
    }
    if (trained)
        taught_append(copy, name, trained);
    return copy;
}

static void entry_clear(gpointer data)
{
    Pm2dEntry *entry = data;
    g_ref_string_release(entry->name);
    g_free(entry->key);
    pm2d_trained_unref(entry->trained);
}

static void calibration_clear(gpointer box)
{
    reticle_calibration_free(*(ReticleCalibration **)box);
}

static void matcher_clear(gpointer box)
{
    reticle_pm2d_matcher_free(*(ReticlePm2dMatcher **)box);
}

static void set_clear(gpointer data)
{
    Pm2dModelSet *set = data;
    if (set->calibration)
        g_atomic_rc_box_release_full(set->calibration, calibration_clear);
    if (set->matcher)
        g_atomic_rc_box_release_full(set->matcher, matcher_clear);
    g_array_unref(set->entries);
    g_array_unref(set->criteria);
}

void pm2d_model_set_unref(Pm2dModelSet *set)
{
    g_atomic_rc_box_release_full(set, set_clear);
}

/* The name in a model's matches: `model-name`, or else the stem of its file's name, as UTF-8. */
static char *name_of(const Pm2dModelSource *source)
{
    if (source->name)
        return g_utf8_make_valid(source->name, -1);
    g_autofree char *stem = gst_reticle_path_stem(pm2d_source_label(source));
    return g_filename_display_name(stem);
}

/* A text that is equal for two models exactly if they are trained from the same inputs. */
static char *key_of(const Pm2dModelSettings *model)
{
    const ReticlePm2dTraining *training = &model->training;
    const char *texts[] = {model->source.path, model->source.mask_path, model->source.save_path,
                           model->drawing.layers, model->drawing.units};
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_append_printf(key, "%d:%s", texts[i] ? (int)strlen(texts[i]) : -1,
                               texts[i] ? texts[i] : "");
    g_string_append_printf(key, " %d %d %d %d %a %d %d %d %d %a %a", model->rect.x, model->rect.y,
                           model->rect.width, model->rect.height, training->min_contrast,
                           training->levels, training->features, training->symmetry,
                           training->has_origin, training->origin_x, training->origin_y);
    g_string_append_printf(key, " %a %a %u %d", model->calibrated_pixel_size,
                           model->drawing.pixel_size, model->drawing.part, model->drawing.mirror);
    g_string_append_printf(key, " %d %a", model->channel, pm2d_model_settings_pixel_aspect(model));
    g_string_append_printf(key, " %d %a %a", model->shape, model->shape_sizes[0],
                           model->shape_sizes[1]);
    g_auto(GStrv) extra = pm2d_source_extra_pictures(&model->source);
    for (char **path = extra; *path; path++)
        g_string_append_printf(key, " %zu:%s", strlen(*path), *path);
    return g_string_free(key, FALSE);
}

Pm2dTrained *pm2d_taught_find(const GArray *taught, const char *name)
{
    for (guint i = 0; i < taught->len; i++)
        if (g_str_equal(g_array_index(taught, Pm2dTaught, i).name, name))
            return g_array_index(taught, Pm2dTaught, i).trained;
    return NULL;
}

/* Returns the model of `previous` that has the same key, or NULL. */
static Pm2dTrained *find_by_key(const Pm2dModelSet *previous, const char *key)
{
    for (guint i = 0; previous && i < previous->entries->len; i++)
        if (g_strcmp0(pm2d_model_set_entry(previous, i)->key, key) == 0)
            return pm2d_model_set_entry(previous, i)->trained;
    return NULL;
}

/* Completes the search's settings with those that the model's file keeps, and checks them. */
static bool complete_search(Pm2dModelSettings *model, const Pm2dTrained *trained,
                            ReticleError *error)
{
    if (!pm2d_stored_settings_apply(trained->trainer, model, error))
        return false;
    const ReticlePm2dTarget target = {trained->model, model->range};
    return reticle_pm2d_range_check(&model->range, error) &&
           reticle_pm2d_fit_settings_check(&model->fit, &target, error);
}

static bool add_entry(Pm2dModelSet *set, Pm2dModelSettings model, const GArray *taught,
                      const Pm2dModelSet *previous, ReticleError *error)
{
    if (set->calibration && reticle_calibration_has_plane(*set->calibration))
        model.calibrated_pixel_size = reticle_calibration_pixel_size(*set->calibration);
    g_autofree char *name = name_of(&model.source);
    const char *label = pm2d_source_label(&model.source);
    if (!pm2d_model_settings_check(&model, error))
        return RETICLE_FAIL_IN(error, "model \"%s\"", label ? label : name);
    Pm2dTrained *known = pm2d_taught_find(taught, name);
    g_autofree char *key = known ? NULL : key_of(&model);
    if (!known)
        known = find_by_key(previous, key);
    g_autoptr(Pm2dTrained) trained =
        known ? pm2d_trained_ref(known) : pm2d_trained_load(&model, error);
    if (!trained)
        return false;
    if (!complete_search(&model, trained, error))
        return RETICLE_FAIL_IN(error, "model \"%s\"", label ? label : name);
    const char *save_path = model.source.save_path;
    if (!known && save_path && !pm2d_trained_save(trained, &model, save_path, error))
        return RETICLE_FAIL_IN(error, "save-model");
    const Pm2dEntry entry = {.name = g_ref_string_new(name),
                             .quark = g_quark_from_string(name),
                             .key = g_steal_pointer(&key),
                             .trained = pm2d_trained_ref(trained),
                             .info = reticle_pm2d_model_info(trained->model),
                             .range = model.range,
                             .fit = model.fit,
                             .channel = model.channel,
                             .settings = model};
    g_array_append_val(set->entries, entry);
    g_array_append_val(set->criteria, model.criteria);
    return true;
}

const Pm2dEntry *pm2d_model_set_find(const Pm2dModelSet *set, const char *name)
{
    for (guint i = 0; i < set->entries->len; i++)
        if (g_str_equal(pm2d_model_set_entry(set, i)->name, name))
            return pm2d_model_set_entry(set, i);
    return NULL;
}

static bool add_entries(Pm2dModelSet *set, const Pm2dSettings *settings, const GArray *taught,
                        const Pm2dModelSet *previous, ReticleError *error)
{
    g_auto(Pm2dModelList) list = {0};
    if (!pm2d_settings_list_models(settings, &list, error))
        return false;
    for (guint i = 0; i < list.models->len; i++)
        if (!add_entry(set, g_array_index(list.models, Pm2dModelSettings, i), taught, previous,
                       error))
            return false;
    Pm2dModelSettings model = pm2d_settings_model_defaults(settings);
    for (guint i = 0; i < taught->len; i++) {
        model.source.name = g_array_index(taught, Pm2dTaught, i).name;
        if (!pm2d_model_set_find(set, model.source.name) &&
            !add_entry(set, model, taught, NULL, error))
            return false;
    }
    if (set->entries->len == 0 && !settings->allow_no_model)
        return RETICLE_FAIL(
            error, INVALID,
            "no model: set model=FILE to a picture of the part, or allow-no-model=true "
            "to teach one later");
    /* While it runs with no model, the element refuses what no model taught later could use. */
    if (set->entries->len > 0 || !previous)
        return true;
    return pm2d_model_settings_check(&model, error) &&
           reticle_pm2d_range_check(&model.range, error);
}

static bool is_same_range(const ReticlePm2dRange *a, const ReticlePm2dRange *b)
{
    return a->angle_min == b->angle_min && a->angle_max == b->angle_max &&
           a->angle_step == b->angle_step && a->scale_min == b->scale_min &&
           a->scale_max == b->scale_max && a->scale_step == b->scale_step &&
           a->polarity == b->polarity && a->coarse_angle_factor == b->coarse_angle_factor;
}

static bool make_matcher(Pm2dModelSet *set, const Pm2dModelSet *previous, ReticleError *error)
{
    const guint n = set->entries->len;
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dTarget));
    bool same = previous && previous->entries->len == n;
    for (guint i = 0; i < n; i++) {
        const Pm2dEntry *entry = pm2d_model_set_entry(set, i);
        const ReticlePm2dTarget target = {entry->trained->model, entry->range};
        g_array_append_val(targets, target);
        same = same && pm2d_model_set_entry(previous, i)->trained == entry->trained &&
               is_same_range(&pm2d_model_set_entry(previous, i)->range, &entry->range);
    }
    set->matcher = same ? g_atomic_rc_box_acquire(previous->matcher)
                        : g_atomic_rc_box_new0(ReticlePm2dMatcher *);
    if (!same)
        *set->matcher =
            reticle_pm2d_matcher_new((const ReticlePm2dTarget *)targets->data, n, error);
    return *set->matcher != NULL;
}

/* Reads the calibration file, unless the previous set has read it at the same part-height. */
static bool load_calibration(Pm2dModelSet *set, const Pm2dSettings *settings,
                             const Pm2dModelSet *previous, ReticleError *error)
{
    if (!settings->calibration_path)
        return true;
    if (previous && previous->calibration &&
        !gst_reticle_settings_changed(settings, "calibration") &&
        !gst_reticle_settings_changed(settings, "part-height")) {
        set->calibration = g_atomic_rc_box_acquire(previous->calibration);
        return true;
    }
    set->calibration = g_atomic_rc_box_new0(ReticleCalibration *);
    *set->calibration =
        pm2d_calibration_load(settings->calibration_path, settings->part_height, error);
    return *set->calibration != NULL;
}

Pm2dModelSet *pm2d_model_set_new(const Pm2dSettings *settings, const GArray *taught,
                                 const Pm2dModelSet *previous, bool reload, ReticleError *error)
{
    g_autoptr(Pm2dModelSet) set = g_atomic_rc_box_new0(Pm2dModelSet);
    set->entries = g_array_new(FALSE, FALSE, sizeof(Pm2dEntry));
    g_array_set_clear_func(set->entries, entry_clear);
    set->criteria = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dCriteria));
    if (!load_calibration(set, settings, previous, error) ||
        !add_entries(set, settings, taught, reload ? NULL : previous, error) ||
        !make_matcher(set, previous, error))
        return NULL;
    return g_steal_pointer(&set);
}

static void describe_mix(GstStructure *model, ReticleMix mix)
{
    const float weights[] = {mix.red, mix.green, mix.blue};
    GValue numbers = G_VALUE_INIT;
    gst_value_array_init(&numbers, G_N_ELEMENTS(weights));
    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
        GValue number = G_VALUE_INIT;
        g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE),
                           round(weights[i] * 1e3) / 1e3 + 0.0);
        gst_value_array_append_and_take_value(&numbers, &number);
    }
    gst_structure_take_value(model, "channel-mix", &numbers);
}

/* Tells what was read of a drawing, so that wrong units or a sheet of several parts show. */
static void describe_drawing(GstStructure *model, const ReticleDrawing *drawing)
{
    int n_circles = 0;
    double bounds[4], circle[3];
    for (size_t i = 0; i < reticle_drawing_n_contours(drawing); i++)
        n_circles += reticle_drawing_contour_circle(drawing, i, circle);
    reticle_drawing_bounds(drawing, bounds);
    const double unit = reticle_drawing_unit(drawing);
    g_autoptr(GstStructure) fields = gst_structure_new(
        "drawing", "unit", G_TYPE_DOUBLE, unit, "width", G_TYPE_DOUBLE,
        round((bounds[2] - bounds[0]) * unit * 1e4) / 1e4, "height", G_TYPE_DOUBLE,
        round((bounds[3] - bounds[1]) * unit * 1e4) / 1e4, "parts", G_TYPE_INT,
        (int)reticle_drawing_n_parts(drawing), "contours", G_TYPE_INT,
        (int)reticle_drawing_n_contours(drawing), "circles", G_TYPE_INT, n_circles, NULL);
    gst_structure_set(model, "drawing", GST_TYPE_STRUCTURE, fields, NULL);
}

GstStructure *pm2d_model_set_describe(const Pm2dModelSet *set)
{
    GValue models = G_VALUE_INIT;
    g_value_init(&models, GST_TYPE_ARRAY);
    for (guint i = 0; i < set->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_model_set_entry(set, i);
        const ReticlePm2dModelInfo *info = &entry->info;
        const ReticlePm2dRange range = reticle_pm2d_matcher_range(*set->matcher, i);
        GValue item = G_VALUE_INIT;
        g_value_take_boxed(
            g_value_init(&item, GST_TYPE_STRUCTURE),
            gst_structure_new(
                "model", "model-name", G_TYPE_STRING, entry->name, "width", G_TYPE_INT, info->width,
                "height", G_TYPE_INT, info->height, "origin-x", G_TYPE_DOUBLE, info->origin_x,
                "origin-y", G_TYPE_DOUBLE, info->origin_y, "model-contrast", G_TYPE_DOUBLE,
                info->min_contrast, "levels", G_TYPE_INT, info->levels, "features", G_TYPE_INT,
                info->features, "symmetry", G_TYPE_INT, info->symmetry, "angle-step", G_TYPE_DOUBLE,
                range.angle_step, "scale-step", G_TYPE_DOUBLE, range.scale_step, NULL));
        describe_mix(g_value_get_boxed(&item), pm2d_entry_mix(entry));
        const ReticlePm2dTrainer *trainer = entry->trained->trainer;
        g_autofree char *search = pm2d_stored_settings_describe(trainer, &entry->settings);
        gst_structure_set(g_value_get_boxed(&item), "pictures", G_TYPE_INT,
                          (int)reticle_pm2d_trainer_n_pictures(trainer), "edges", G_TYPE_INT,
                          info->edges, "search-settings", G_TYPE_STRING, search, NULL);
        if (reticle_pm2d_trainer_drawing(trainer))
            describe_drawing(g_value_get_boxed(&item), reticle_pm2d_trainer_drawing(trainer));
        gst_value_array_append_and_take_value(&models, &item);
    }
    GstStructure *chosen = gst_structure_new_empty("chosen");
    gst_structure_take_value(chosen, "models", &models);
    return chosen;
}

bool pm2d_model_set_check_frame(const Pm2dModelSet *set, int width, int height, double pixel_aspect,
                                ReticleError *error)
{
    for (guint i = 0; i < set->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_model_set_entry(set, i);
        const ReticleRect region = g_array_index(set->criteria, ReticlePm2dCriteria, i).region;
        if (!reticle_pm2d_target_check_frame(
                &(ReticlePm2dTarget){entry->trained->model, entry->range}, entry->name, region,
                width, height, pixel_aspect, error))
            return false;
    }
    return true;
}
