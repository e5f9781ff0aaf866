#include "modelstore.h"

typedef struct {
    char *name;
    ReticleRect rect;
} Request;

struct Pm2dStore {
    GMutex lock; /* held briefly, for the next four */
    GstStructure *settings;
    bool files_changed;
    GQueue requests;
    Pm2dSetup *setup; /* replaced under both locks */

    GMutex making; /* held while a setup is made, and for the rest; taken first */
    GArray *taught;
};

static void taught_clear(gpointer data)
{
    Pm2dTaught *taught = data;
    g_free(taught->name);
    pm2d_trained_unref(taught->trained);
}

static void request_free(gpointer data)
{
    g_free(((Request *)data)->name);
    g_free(data);
}

static GArray *taught_new(void)
{
    GArray *taught = g_array_new(FALSE, FALSE, sizeof(Pm2dTaught));
    g_array_set_clear_func(taught, taught_clear);
    return taught;
}

Pm2dStore *pm2d_store_new(void)
{
    Pm2dStore *store = g_new0(Pm2dStore, 1);
    g_mutex_init(&store->lock);
    g_mutex_init(&store->making);
    store->settings = pm2d_settings_new();
    store->taught = taught_new();
    return store;
}

void pm2d_store_free(Pm2dStore *store)
{
    g_clear_pointer(&store->setup, pm2d_setup_unref);
    g_queue_clear_full(&store->requests, request_free);
    g_array_unref(store->taught);
    gst_structure_free(store->settings);
    g_mutex_clear(&store->making);
    g_mutex_clear(&store->lock);
    g_free(store);
}

void pm2d_store_set(Pm2dStore *store, const char *name, const GValue *value)
{
    g_mutex_lock(&store->lock);
    gst_structure_set_value(store->settings, name, value);
    store->files_changed |= g_str_equal(name, "model") || g_str_equal(name, "models");
    g_mutex_unlock(&store->lock);
}

void pm2d_store_get(Pm2dStore *store, const char *name, GValue *value)
{
    g_mutex_lock(&store->lock);
    g_value_copy(gst_structure_get_value(store->settings, name), value);
    g_mutex_unlock(&store->lock);
}

Pm2dSetup *pm2d_store_setup(Pm2dStore *store)
{
    g_mutex_lock(&store->lock);
    Pm2dSetup *setup = store->setup ? pm2d_setup_ref(store->setup) : NULL;
    g_mutex_unlock(&store->lock);
    return setup;
}

static void replace_setup(Pm2dStore *store, Pm2dSetup *setup)
{
    g_mutex_lock(&store->lock);
    Pm2dSetup *old = store->setup;
    store->setup = setup;
    g_mutex_unlock(&store->lock);
    g_clear_pointer(&old, pm2d_setup_unref);
}

/* With `making` held. The taught models become those of the store less `name`, and `trained` under
 * that name unless it is NULL. Nothing changes on failure. */
static bool remake(Pm2dStore *store, const char *name, Pm2dTrained *trained, ReticleError *error)
{
    g_mutex_lock(&store->lock);
    g_autoptr(GstStructure) settings = gst_structure_copy(store->settings);
    const bool files_changed = store->files_changed;
    store->files_changed = false;
    g_mutex_unlock(&store->lock);

    g_autoptr(GArray) taught = taught_new();
    for (guint i = 0; i < store->taught->len && !files_changed; i++) {
        const Pm2dTaught *old = &g_array_index(store->taught, Pm2dTaught, i);
        if (g_strcmp0(old->name, name) != 0)
            g_array_append_vals(
                taught, &(Pm2dTaught){g_strdup(old->name), pm2d_trained_ref(old->trained)}, 1);
    }
    if (trained)
        g_array_append_vals(taught, &(Pm2dTaught){g_strdup(name), pm2d_trained_ref(trained)}, 1);
    Pm2dSetup *setup = pm2d_setup_new(settings, taught, store->setup, files_changed, error);
    if (!setup) {
        g_mutex_lock(&store->lock);
        store->files_changed |= files_changed;
        g_mutex_unlock(&store->lock);
        return false;
    }
    replace_setup(store, setup);
    g_array_unref(store->taught);
    store->taught = g_steal_pointer(&taught);
    return true;
}

bool pm2d_store_start(Pm2dStore *store, ReticleError *error)
{
    g_mutex_lock(&store->making);
    const bool made = remake(store, NULL, NULL, error);
    g_mutex_unlock(&store->making);
    return made;
}

void pm2d_store_stop(Pm2dStore *store)
{
    g_mutex_lock(&store->making);
    replace_setup(store, NULL);
    g_mutex_unlock(&store->making);
}

bool pm2d_store_refresh(Pm2dStore *store, ReticleError *error)
{
    g_mutex_lock(&store->making);
    const bool made = !store->setup || remake(store, NULL, NULL, error);
    g_mutex_unlock(&store->making);
    return made;
}

void pm2d_store_request(Pm2dStore *store, const char *name, ReticleRect rect)
{
    const Request request = {g_utf8_make_valid(name, -1), rect};
    g_mutex_lock(&store->lock);
    g_queue_push_tail(&store->requests, g_memdup2(&request, sizeof request));
    g_mutex_unlock(&store->lock);
}

bool pm2d_store_has_requests(Pm2dStore *store)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    return !g_queue_is_empty(&store->requests);
}

static bool teach(Pm2dStore *store, const Request *request, const ReticleImage *frame,
                  ReticleError *error)
{
    g_mutex_lock(&store->lock);
    g_autoptr(GstStructure) shared = pm2d_settings_shared(store->settings);
    g_mutex_unlock(&store->lock);
    Pm2dModelSettings model;
    ReticlePm2dRange range;
    ReticlePm2dCriteria criteria;
    if (!pm2d_settings_read_model(shared, &model, &range, &criteria, error))
        return false;
    g_autoptr(Pm2dTrained) trained = pm2d_trained_new(&(ReticlePm2dRecipe){.picture = *frame},
                                                      request->rect, &model.training, error);
    if (!trained)
        return false;
    g_mutex_lock(&store->making);
    const bool made = remake(store, request->name, trained, error);
    g_mutex_unlock(&store->making);
    return made;
}

char *pm2d_store_teach(Pm2dStore *store, const ReticleImage *frame, bool *taught,
                       ReticleError *error)
{
    g_mutex_lock(&store->lock);
    g_autofree Request *request = g_queue_pop_head(&store->requests);
    g_mutex_unlock(&store->lock);
    if (!request)
        return NULL;
    *taught = teach(store, request, frame, error) ||
              RETICLE_FAIL_IN(error, "cannot teach \"%s\"", request->name);
    return request->name;
}

static int index_of(const GArray *taught, const char *name)
{
    for (guint i = 0; i < taught->len; i++)
        if (g_str_equal(g_array_index(taught, Pm2dTaught, i).name, name))
            return (int)i;
    return -1;
}

bool pm2d_store_forget(Pm2dStore *store, const char *name, ReticleError *error)
{
    g_mutex_lock(&store->making);
    const int index = index_of(store->taught, name);
    bool forgotten =
        index >= 0 || RETICLE_FAIL(error, NOT_FOUND, "no model of that name was taught");
    if (forgotten && store->setup)
        forgotten = remake(store, name, NULL, error);
    else if (forgotten)
        g_array_remove_index(store->taught, (guint)index);
    g_mutex_unlock(&store->making);
    return forgotten || RETICLE_FAIL_IN(error, "cannot forget \"%s\"", name);
}

bool pm2d_store_save(Pm2dStore *store, const char *name, const char *path, ReticleError *error)
{
    g_mutex_lock(&store->making);
    const int index = index_of(store->taught, name);
    Pm2dTrained *found =
        index >= 0 ? g_array_index(store->taught, Pm2dTaught, index).trained : NULL;
    for (guint i = 0; !found && store->setup && i < store->setup->entries->len; i++)
        if (g_str_equal(pm2d_setup_entry(store->setup, i)->name, name))
            found = pm2d_setup_entry(store->setup, i)->trained;
    g_autoptr(Pm2dTrained) trained = found ? pm2d_trained_ref(found) : NULL;
    g_mutex_unlock(&store->making);
    if (!trained)
        return RETICLE_FAIL(error, NOT_FOUND,
                            "cannot save \"%s\": no model of that name is loaded or was taught",
                            name);
    return pm2d_trained_save(trained, path, error);
}
