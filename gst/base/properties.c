#include "base/properties.h"

#include "base/errors.h"
#include "base/plugin.h"

/* A class's properties and functions, with those of its base classes first. A property's id is its
 * index in `properties` plus 1. It lives as long as the process, like the class. */
typedef struct {
    size_t size;
    GArray *properties; /* GstReticleProperty */
    GArray *tables;     /* GstReticlePropertyTable, one per class, for the functions */
} ClassInfo;

/* One property's value in a snapshot. */
typedef struct {
    GValue value;
    bool is_set, changed;
} Slot;

/* A reference-counted box. Elements get a pointer to `settings`. */
typedef struct {
    const ClassInfo *info;
    Slot *slots; /* by property index */
    bool checked;
    max_align_t settings[];
} Snapshot;

/* A value that was set and has not passed the check. */
typedef struct {
    guint index;
    GValue value;
    const GThread *thread; /* that set it */
} Change;

/* An element's stored values. */
typedef struct {
    const ClassInfo *info;

    GMutex lock; /* held briefly, for the next two */
    Snapshot *newest;
    GArray *pending; /* Change: set, and not yet applied */

    /* The settings lock. It is taken before `lock`, and held while a snapshot is made, so its
     * holder may read `newest` without `lock`. */
    GMutex settings_lock;
    bool running;
    GArray *refused; /* Change: the last refused values that have a group */
} Store;

static GQuark class_info_quark(void)
{
    return g_quark_from_static_string("GstReticlePropertyTable");
}

static GQuark store_quark(void)
{
    return g_quark_from_static_string("GstReticlePropertyStore");
}

/* Of the type or its nearest base class that has a table, or NULL. */
static const ClassInfo *class_info_of(GType type)
{
    for (; type; type = g_type_parent(type)) {
        const ClassInfo *info = g_type_get_qdata(type, class_info_quark());
        if (info)
            return info;
    }
    return NULL;
}

static const GstReticleProperty *property_at(const ClassInfo *info, guint index)
{
    return &g_array_index(info->properties, GstReticleProperty, index);
}

static const GstReticlePropertyTable *table_at(const ClassInfo *info, guint index)
{
    return &g_array_index(info->tables, GstReticlePropertyTable, index);
}

static void set_integer(void *to, size_t size, gint64 number)
{
    g_assert(size == sizeof(bool) || size == sizeof(gint32) || size == sizeof(gint64));
    /* The low bytes come first: the build refuses big-endian machines. */
    memcpy(to, &number, size);
}

void gst_reticle_member_set(void *settings, GstReticleMember member, const GValue *value)
{
    void *to = (char *)settings + member.offset;
    switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
    case G_TYPE_BOOLEAN:
        set_integer(to, member.size, g_value_get_boolean(value) != FALSE);
        break;
    case G_TYPE_INT:
        set_integer(to, member.size, g_value_get_int(value));
        break;
    case G_TYPE_UINT:
        set_integer(to, member.size, g_value_get_uint(value));
        break;
    case G_TYPE_ENUM:
        set_integer(to, member.size, g_value_get_enum(value));
        break;
    case G_TYPE_INT64:
        g_assert(member.size == sizeof(gint64));
        *(gint64 *)to = g_value_get_int64(value);
        break;
    case G_TYPE_UINT64:
        g_assert(member.size == sizeof(guint64));
        *(guint64 *)to = g_value_get_uint64(value);
        break;
    case G_TYPE_DOUBLE:
        if (member.size == sizeof(float))
            *(float *)to = (float)g_value_get_double(value);
        else
            *(double *)to = g_value_get_double(value);
        break;
    case G_TYPE_STRING: {
        const char *text = g_value_get_string(value);
        *(const char **)to = text && *text ? text : NULL;
        break;
    }
    default:
        g_assert(member.size == sizeof(GValue *));
        *(const GValue **)to = value;
    }
}

static void snapshot_clear(gpointer data)
{
    Snapshot *snapshot = data;
    const ClassInfo *info = snapshot->info;
    for (guint i = info->tables->len; i-- > 0;)
        if (table_at(info, i)->clear)
            table_at(info, i)->clear(snapshot->settings);
    for (guint i = 0; i < info->properties->len; i++)
        g_value_unset(&snapshot->slots[i].value);
    g_free(snapshot->slots);
}

static void snapshot_unref(Snapshot *snapshot)
{
    g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)

static Snapshot *snapshot_of(const void *settings)
{
    return (Snapshot *)((const char *)settings - offsetof(Snapshot, settings));
}

/* An unchecked snapshot with the values of `from`, or with the defaults if that is NULL. */
static Snapshot *snapshot_new(const ClassInfo *info, const Snapshot *from)
{
    Snapshot *snapshot = g_atomic_rc_box_alloc0(sizeof(Snapshot) + info->size);
    snapshot->info = info;
    snapshot->slots = g_new0(Slot, info->properties->len);
    for (guint i = 0; i < info->properties->len; i++) {
        const GstReticleProperty *property = property_at(info, i);
        Slot *slot = &snapshot->slots[i];
        g_value_copy(from ? &from->slots[i].value : g_param_spec_get_default_value(property->spec),
                     g_value_init(&slot->value, property->spec->value_type));
        slot->is_set = from && from->slots[i].is_set;
        slot->changed = from && !from->checked && from->slots[i].changed;
        if (property->member.size)
            gst_reticle_member_set(snapshot->settings, property->member, &slot->value);
    }
    return snapshot;
}

static void snapshot_apply(Snapshot *snapshot, const GArray *changes)
{
    for (guint i = 0; changes && i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        Slot *slot = &snapshot->slots[change->index];
        g_value_copy(&change->value, &slot->value);
        slot->is_set = slot->changed = true;
        gst_reticle_member_set(snapshot->settings,
                               property_at(snapshot->info, change->index)->member, &slot->value);
    }
}

static const Slot *slot_named(const void *settings, const char *name)
{
    const Snapshot *snapshot = snapshot_of(settings);
    for (guint i = 0; i < snapshot->info->properties->len; i++)
        if (g_str_equal(property_at(snapshot->info, i)->spec->name, name))
            return &snapshot->slots[i];
    g_error("the property table has no \"%s\"", name);
}

bool gst_reticle_settings_changed(const void *settings, const char *name)
{
    return slot_named(settings, name)->changed;
}

bool gst_reticle_settings_is_set(const void *settings, const char *name)
{
    return slot_named(settings, name)->is_set;
}

void gst_reticle_settings_unref(const void *settings)
{
    if (settings)
        snapshot_unref(snapshot_of(settings));
}

static void change_clear(gpointer change)
{
    g_value_unset(&((Change *)change)->value);
}

static GArray *changes_new(void)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_array_set_clear_func(changes, change_clear);
    return changes;
}

static void changes_append(GArray *changes, guint index, const GValue *value)
{
    Change change = {.index = index, .thread = g_thread_self()};
    g_value_copy(value, g_value_init(&change.value, G_VALUE_TYPE(value)));
    g_array_append_val(changes, change);
}

static void store_free(gpointer data)
{
    Store *store = data;
    snapshot_unref(store->newest);
    g_array_unref(store->pending);
    g_array_unref(store->refused);
    g_mutex_clear(&store->lock);
    g_mutex_clear(&store->settings_lock);
    g_free(store);
}

/* The store hangs on the object, so that elements of any GStreamer base class can have one. It is
 * made at its first use. */
static Store *store_of(gpointer element)
{
    Store *store = g_object_get_qdata(element, store_quark());
    if (store)
        return store;
    store = g_new0(Store, 1);
    store->info = class_info_of(G_OBJECT_TYPE(element));
    store->newest = snapshot_new(store->info, NULL);
    store->pending = changes_new();
    store->refused = changes_new();
    g_mutex_init(&store->lock);
    g_mutex_init(&store->settings_lock);
    if (!g_object_replace_qdata(element, store_quark(), NULL, store, store_free, NULL))
        store_free(store); /* another thread was first */
    return g_object_get_qdata(element, store_quark());
}

const void *gst_reticle_settings_get_snapshot(gpointer element)
{
    Store *store = store_of(element);
    g_mutex_lock(&store->lock);
    const Snapshot *snapshot = g_atomic_rc_box_acquire(store->newest);
    g_mutex_unlock(&store->lock);
    return snapshot->settings;
}

/* With the settings lock held: makes a snapshot with two lists of changes, which may be NULL, and
 * stores it unless the element runs and the check fails. */
static bool update(GstElement *element, Store *store, const GArray *earlier, const GArray *changes,
                   ReticleError *error)
{
    const ClassInfo *info = store->info;
    g_autoptr(Snapshot) snapshot = snapshot_new(info, store->newest);
    snapshot_apply(snapshot, earlier);
    snapshot_apply(snapshot, changes);
    const void *previous = store->newest->checked ? store->newest->settings : NULL;
    for (guint i = 0; store->running && i < info->tables->len; i++) {
        const GstReticlePropertyTable *table = table_at(info, i);
        if (table->check && !table->check(element, snapshot->settings, previous, error))
            return false;
    }
    snapshot->checked = store->running;

    g_mutex_lock(&store->lock);
    Snapshot *old = store->newest;
    store->newest = g_steal_pointer(&snapshot);
    g_mutex_unlock(&store->lock);
    snapshot_unref(old);
    return true;
}

void gst_reticle_settings_stop(gpointer element)
{
    Store *store = store_of(element);
    g_mutex_lock(&store->settings_lock);
    store->running = false;
    g_array_set_size(store->refused, 0);
    update(element, store, NULL, NULL, NULL);
    g_mutex_unlock(&store->settings_lock);
}

void gst_reticle_settings_lock(gpointer element)
{
    g_mutex_lock(&store_of(element)->settings_lock);
}

bool gst_reticle_settings_trylock(gpointer element)
{
    return g_mutex_trylock(&store_of(element)->settings_lock);
}

void gst_reticle_settings_unlock(gpointer element)
{
    g_mutex_unlock(&store_of(element)->settings_lock);
}

bool gst_reticle_settings_recheck(gpointer element, ReticleError *error)
{
    Store *store = store_of(element);
    return !store->running || update(element, store, NULL, NULL, error);
}

static int group_of(const Store *store, const GArray *changes, guint position)
{
    return property_at(store->info, g_array_index(changes, Change, position).index)->group;
}

/* Drops the refused values whose group `changes` does not touch. */
static void keep_related_refusals(Store *store, const GArray *changes)
{
    for (guint i = store->refused->len; i-- > 0;) {
        bool related = false;
        for (guint k = 0; k < changes->len; k++) {
            if (g_array_index(changes, Change, k).index ==
                g_array_index(store->refused, Change, i).index) {
                related = false; /* the new value replaces the refused one */
                break;
            }
            related |= group_of(store, changes, k) == group_of(store, store->refused, i);
        }
        if (!related)
            g_array_remove_index(store->refused, i);
    }
}

/* With the settings lock held: stores the values of one g_object_set(), or refuses them all. */
static bool apply(GstElement *element, Store *store, const GArray *changes, ReticleError *error)
{
    keep_related_refusals(store, changes);
    if ((store->refused->len > 0 && update(element, store, store->refused, changes, error)) ||
        update(element, store, NULL, changes, error)) {
        g_array_set_size(store->refused, 0);
        return true;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        const GstReticleProperty *property = property_at(store->info, change->index);
        g_string_append_printf(names, "%s%s", i ? ", " : "", property->spec->name);
        if (property->group)
            changes_append(store->refused, change->index, &change->value);
    }
    return RETICLE_FAIL_IN(error, "cannot change %s; keeping the previous settings", names->str);
}

/* Removes and returns the pending values of one thread, or NULL if none are pending. Two threads'
 * values are kept apart, so that one thread's mistake does not undo the other's change. */
static GArray *take_pending(Store *store)
{
    GArray *changes = NULL;
    g_mutex_lock(&store->lock);
    if (store->pending->len > 0) {
        changes = changes_new();
        const GThread *thread = g_array_index(store->pending, Change, 0).thread;
        for (guint i = 0; i < store->pending->len;) {
            const Change *change = &g_array_index(store->pending, Change, i);
            if (change->thread != thread) {
                i++;
                continue;
            }
            changes_append(changes, change->index, &change->value);
            g_array_remove_index(store->pending, i);
        }
    }
    g_mutex_unlock(&store->lock);
    return changes;
}

/* Applies one thread's pending values. Returns false if there were none. */
static bool apply_pending(GstElement *element, Store *store)
{
    ReticleError error;
    g_mutex_lock(&store->settings_lock);
    g_autoptr(GArray) changes = take_pending(store);
    const bool stored = changes && apply(element, store, changes, &error);
    g_autoptr(Snapshot) snapshot = g_atomic_rc_box_acquire(store->newest);
    g_mutex_unlock(&store->settings_lock);
    if (!changes)
        return false;
    if (!stored) {
        gst_reticle_post_warning(element, &error);
        return true;
    }
    for (guint i = 0; i < changes->len; i++)
        GST_CAT_DEBUG_OBJECT(
            gst_reticle_debug_category(element), element, "set %s",
            property_at(store->info, g_array_index(changes, Change, i).index)->spec->name);
    for (guint i = 0; i < store->info->tables->len; i++)
        if (table_at(store->info, i)->changed)
            table_at(store->info, i)->changed(element, snapshot->settings);
    return true;
}

bool gst_reticle_settings_start(gpointer element, ReticleError *error)
{
    Store *store = store_of(element);
    gst_reticle_forget_error(element);
    /* The application may have frozen the notifications, which holds values back. */
    while (apply_pending(element, store))
        continue;
    g_mutex_lock(&store->settings_lock);
    store->running = true;
    const bool passed = update(element, store, NULL, NULL, error);
    store->running = passed;
    g_mutex_unlock(&store->settings_lock);
    return passed;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    Store *store = store_of(object);
    g_mutex_lock(&store->lock);
    changes_append(store->pending, id - 1, value);
    g_mutex_unlock(&store->lock);
}

/* GObject calls this once for all the properties of a g_object_set() or g_object_new(), before it
 * emits `notify`. A streaming thread that notifies a read-only property comes here too, and must
 * not wait for the settings lock. */
static void dispatch_properties_changed(GObject *object, guint n_specs, GParamSpec **specs)
{
    bool any_written = false;
    for (guint i = 0; i < n_specs; i++)
        any_written |= specs[i]->flags & G_PARAM_WRITABLE && class_info_of(specs[i]->owner_type);
    while (any_written && apply_pending(GST_ELEMENT(object), store_of(object)))
        continue;
    G_OBJECT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT))
        ->dispatch_properties_changed(object, n_specs, specs);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    if (!(spec->flags & G_PARAM_WRITABLE)) {
        const ClassInfo *owner = class_info_of(spec->owner_type);
        table_at(owner, owner->tables->len - 1)->get_status(GST_ELEMENT(object), spec, value);
        return;
    }
    Store *store = store_of(object);
    g_mutex_lock(&store->lock);
    const GValue *stored = &store->newest->slots[id - 1].value;
    /* Between g_object_freeze_notify() and the thaw, a thread reads back what it has set. */
    for (guint i = 0; i < store->pending->len; i++) {
        const Change *change = &g_array_index(store->pending, Change, i);
        if (change->index == id - 1 && change->thread == g_thread_self())
            stored = &change->value;
    }
    g_value_copy(stored, value);
    g_mutex_unlock(&store->lock);
}

void gst_reticle_properties_install(gpointer element_class, const GstReticlePropertyTable *table)
{
    GObjectClass *object_class = G_OBJECT_CLASS(element_class);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->dispatch_properties_changed = dispatch_properties_changed;

    const GType type = G_TYPE_FROM_CLASS(element_class);
    const ClassInfo *parent = class_info_of(type);
    g_assert(!parent || table->size >= parent->size);
    ClassInfo *info = g_new(ClassInfo, 1);
    *info = (ClassInfo){table->size, g_array_new(FALSE, FALSE, sizeof(GstReticleProperty)),
                        g_array_new(FALSE, FALSE, sizeof(GstReticlePropertyTable))};
    if (parent) {
        g_array_append_vals(info->properties, parent->properties->data, parent->properties->len);
        g_array_append_vals(info->tables, parent->tables->data, parent->tables->len);
    }
    g_array_append_vals(info->tables, table, 1);
    for (const GstReticleProperty *property = table->properties; property && property->spec;
         property++) {
        if (property->spec->flags & G_PARAM_WRITABLE)
            g_assert(property->member.size > 0 &&
                     property->member.offset >= (parent ? parent->size : 0));
        else
            g_assert(table->get_status);
        g_array_append_vals(info->properties, property, 1);
        g_object_class_install_property(object_class, info->properties->len, property->spec);
    }
    g_type_set_qdata(type, class_info_quark(), info);
}

GType gst_reticle_enum(const char *name, const GEnumValue *values)
{
    const GType known = g_type_from_name(name);
    return known ? known : g_enum_register_static(name, values);
}
