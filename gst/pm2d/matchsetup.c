#include "matchsetup.h"

#include <math.h>

static void entry_clear(gpointer data)
{
    Pm2dEntry *entry = data;
    g_ref_string_release(entry->name);
    g_free(entry->key);
    pm2d_trained_unref(entry->trained);
}

static void matcher_clear(gpointer box)
{
    reticle_pm2d_matcher_free(*(ReticlePm2dMatcher **)box);
}

static void setup_clear(gpointer data)
{
    Pm2dSetup *setup = data;
    if (setup->matcher)
        g_atomic_rc_box_release_full(setup->matcher, matcher_clear);
    g_array_unref(setup->entries);
    g_array_unref(setup->criteria);
}

void pm2d_setup_unref(Pm2dSetup *setup)
{
    g_atomic_rc_box_release_full(setup, setup_clear);
}

static char *name_of(const Pm2dModelSettings *model)
{
    if (model->name)
        return g_utf8_make_valid(model->name, -1);
    char *name = g_filename_display_basename(model->path), *extension = strrchr(name, '.');
    if (extension && extension != name)
        *extension = '\0';
    return name;
}

static char *key_of(const Pm2dModelSettings *model)
{
    const ReticlePm2dTraining *training = &model->training;
    const char *texts[] = {model->path, model->mask_path, model->save_path};
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_append_printf(key, "%d:%s", texts[i] ? (int)strlen(texts[i]) : -1,
                               texts[i] ? texts[i] : "");
    g_string_append_printf(key, " %d %d %d %d %a %d %d %d %d %a %a", model->rect.x, model->rect.y,
                           model->rect.width, model->rect.height, training->min_contrast,
                           training->levels, training->features, training->symmetry,
                           training->has_origin, training->origin_x, training->origin_y);
    return g_string_free(key, FALSE);
}

static Pm2dTrained *find_taught(const GArray *taught, const char *name)
{
    for (guint i = 0; i < taught->len; i++)
        if (g_str_equal(g_array_index(taught, Pm2dTaught, i).name, name))
            return g_array_index(taught, Pm2dTaught, i).trained;
    return NULL;
}

static Pm2dTrained *load(const Pm2dModelSettings *model, const char *key, const Pm2dSetup *previous,
                         ReticleError *error)
{
    for (guint i = 0; previous && i < previous->entries->len; i++)
        if (g_strcmp0(pm2d_setup_entry(previous, i)->key, key) == 0)
            return pm2d_trained_ref(pm2d_setup_entry(previous, i)->trained);
    g_autoptr(Pm2dTrained) trained = pm2d_trained_load(model, error);
    if (trained && model->save_path && !pm2d_trained_save(trained, model->save_path, error)) {
        reticle_error_prefix(error, "save-model");
        return NULL;
    }
    return g_steal_pointer(&trained);
}

static bool add_entry(Pm2dSetup *setup, const GstStructure *settings, const GArray *taught,
                      const Pm2dSetup *previous, ReticleError *error)
{
    Pm2dModelSettings model;
    Pm2dEntry entry = {0};
    ReticlePm2dCriteria criteria;
    if (!pm2d_settings_read_model(settings, &model, &entry.range, &criteria, error)) {
        const char *path = gst_structure_get_string(settings, "model");
        return path ? RETICLE_FAIL_IN(error, "model \"%s\"", path) : false;
    }
    g_autofree char *name = name_of(&model);
    Pm2dTrained *replacement = find_taught(taught, name);
    g_autofree char *key = replacement ? NULL : key_of(&model);
    entry.trained =
        replacement ? pm2d_trained_ref(replacement) : load(&model, key, previous, error);
    if (!entry.trained)
        return false;
    entry.name = g_ref_string_new(name);
    entry.quark = g_quark_from_string(name);
    entry.key = g_steal_pointer(&key);
    entry.info = reticle_pm2d_model_info(entry.trained->model);
    g_array_append_val(setup->entries, entry);
    g_array_append_val(setup->criteria, criteria);
    return true;
}

static bool has_entry(const Pm2dSetup *setup, const char *name)
{
    for (guint i = 0; i < setup->entries->len; i++)
        if (g_str_equal(pm2d_setup_entry(setup, i)->name, name))
            return true;
    return false;
}

static bool add_entries(Pm2dSetup *setup, const GstStructure *settings, const GArray *taught,
                        const Pm2dSetup *previous, ReticleError *error)
{
    g_autoptr(GPtrArray) per_model = pm2d_settings_per_model(settings, error);
    if (!per_model)
        return false;
    for (guint i = 0; i < per_model->len; i++)
        if (!add_entry(setup, per_model->pdata[i], taught, previous, error))
            return false;
    g_autoptr(GstStructure) shared = pm2d_settings_shared(settings);
    for (guint i = 0; i < taught->len; i++) {
        const char *name = g_array_index(taught, Pm2dTaught, i).name;
        gst_structure_set(shared, "model-name", G_TYPE_STRING, name, NULL);
        if (!has_entry(setup, name) && !add_entry(setup, shared, taught, NULL, error))
            return false;
    }
    return setup->entries->len > 0 || setup->common.allow_no_model ||
           RETICLE_FAIL(error, INVALID,
                        "no model: set model=FILE to a picture of the part, or allow-no-model=true "
                        "to teach one later");
}

static bool is_same_range(const ReticlePm2dRange *a, const ReticlePm2dRange *b)
{
    return a->angle_min == b->angle_min && a->angle_max == b->angle_max &&
           a->angle_step == b->angle_step && a->scale_min == b->scale_min &&
           a->scale_max == b->scale_max && a->scale_step == b->scale_step &&
           a->polarity == b->polarity && a->coarse_angle_factor == b->coarse_angle_factor;
}

static bool make_matcher(Pm2dSetup *setup, const Pm2dSetup *previous, ReticleError *error)
{
    const guint n = setup->entries->len;
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dTarget));
    bool same = previous && previous->entries->len == n;
    for (guint i = 0; i < n; i++) {
        const Pm2dEntry *entry = pm2d_setup_entry(setup, i);
        const ReticlePm2dTarget target = {entry->trained->model, entry->range};
        g_array_append_val(targets, target);
        same = same && pm2d_setup_entry(previous, i)->trained == entry->trained &&
               is_same_range(&pm2d_setup_entry(previous, i)->range, &entry->range);
    }
    setup->matcher = same ? g_atomic_rc_box_acquire(previous->matcher)
                          : g_atomic_rc_box_new0(ReticlePm2dMatcher *);
    if (!same)
        *setup->matcher =
            reticle_pm2d_matcher_new((const ReticlePm2dTarget *)targets->data, n, error);
    return *setup->matcher != NULL;
}

Pm2dSetup *pm2d_setup_new(const GstStructure *settings, const GArray *taught,
                          const Pm2dSetup *previous, bool reload, ReticleError *error)
{
    g_autoptr(Pm2dSetup) setup = g_atomic_rc_box_new0(Pm2dSetup);
    setup->entries = g_array_new(FALSE, FALSE, sizeof(Pm2dEntry));
    g_array_set_clear_func(setup->entries, entry_clear);
    setup->criteria = g_array_new(FALSE, FALSE, sizeof(ReticlePm2dCriteria));
    if (!pm2d_settings_read_common(settings, &setup->common, error) ||
        !add_entries(setup, settings, taught, reload ? NULL : previous, error) ||
        !make_matcher(setup, previous, error))
        return NULL;
    setup->common.options.criteria = (const ReticlePm2dCriteria *)setup->criteria->data;
    return g_steal_pointer(&setup);
}

GstStructure *pm2d_setup_describe(const Pm2dSetup *setup)
{
    GValue models = G_VALUE_INIT;
    g_value_init(&models, GST_TYPE_ARRAY);
    for (guint i = 0; i < setup->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_setup_entry(setup, i);
        const ReticlePm2dModelInfo *info = &entry->info;
        const ReticlePm2dRange range = reticle_pm2d_matcher_range(*setup->matcher, i);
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
        gst_value_array_append_and_take_value(&models, &item);
    }
    GstStructure *chosen = gst_structure_new_empty("chosen");
    gst_structure_take_value(chosen, "models", &models);
    return chosen;
}

bool pm2d_setup_check_frame(const Pm2dSetup *setup, int width, int height, ReticleError *error)
{
    for (guint i = 0; i < setup->entries->len; i++) {
        const Pm2dEntry *entry = pm2d_setup_entry(setup, i);
        const ReticleRect region = setup->common.options.criteria[i].region;
        const double across =
                         fmin(entry->info.part_width, entry->info.width) * entry->range.scale_min,
                     down =
                         fmin(entry->info.part_height, entry->info.height) * entry->range.scale_min;
        if (fmin(across, down) > MIN(width, height) || fmax(across, down) > hypot(width, height))
            return RETICLE_FAIL(error, INVALID,
                                "model \"%s\" is larger than the frame: its edges span %.0fx%.0f "
                                "at scale-min, and the frame is %dx%d; "
                                "lower scale-min, or choose a smaller piece with model-rect",
                                entry->name, across, down, width, height);
        if (!reticle_rect_is_empty(region) && reticle_rect_is_empty(reticle_rect_intersect(
                                                  region, (ReticleRect){0, 0, width, height})))
            return RETICLE_FAIL(error, INVALID,
                                "region <%d,%d,%d,%d> lies outside the frame of %dx%d; write it as "
                                "<x,y,width,height>",
                                region.x, region.y, region.width, region.height, width, height);
    }
    return true;
}
