/* The property table: how every element declares, stores and reads its properties.
 *
 * An element defines a settings struct, and lists each property with the member that holds it:
 *
 *     typedef struct {
 *         GstReticleTransformSettings parent;  // the base class's settings come first
 *         double gain;
 *     } Settings;
 *
 *     const GstReticleProperty properties[] = {
 *         {g_param_spec_double("gain", ...), GST_RETICLE_MEMBER(Settings, gain)},
 *         {0},
 *     };
 *     gst_reticle_properties_install(klass, &(GstReticlePropertyTable){
 *         .size = sizeof(Settings), .properties = properties, .check = check_settings});
 *
 * A filled struct is a snapshot: it is reference-counted and never changes. The streaming thread
 * takes one snapshot per frame, so a frame never sees half of a change and needs no lock.
 *
 * While the element is stopped, values are stored unchecked, because a launch line sets them in any
 * order. gst_reticle_settings_start() then checks them all. While the element runs, all the values
 * of one g_object_set() are checked together in the caller's thread. If the check fails, the
 * element posts a warning, stores none of them, and goes on with its previous snapshot. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* The flags of a property that is read when the element starts, and of one that may change while
 * it plays. */
#define GST_RETICLE_PARAM_READY \
    (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define GST_RETICLE_PARAM_PLAYING \
    (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)
#define GST_RETICLE_PARAM_STATUS (G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)

/* Where a value goes in the settings struct. The member's type follows from the property's:
 *
 *     boolean          bool or gboolean
 *     int, uint, enum  an integer or enum of 32 or 64 bits
 *     int64, uint64    an integer of 64 bits
 *     double           double or float
 *     string           const char *, in any encoding; NULL if the string is empty
 *     anything else    const GValue *
 *
 * Pointers stay valid as long as the snapshot. */
typedef struct {
    size_t offset, size;
} GstReticleMember;

#define GST_RETICLE_MEMBER(Type, name) .member = {offsetof(Type, name), sizeof(((Type *)0)->name)}

typedef struct {
    GParamSpec *spec;
    GstReticleMember member; /* none for a read-only property */

    /* Properties that are only valid together, such as the ends of a range, share a number above 0.
     * An application may set them one at a time: if one is refused and the very next change is to
     * the same group, the two are checked together first. */
    int group;
} GstReticleProperty;

/* All functions are optional. Those of the base classes run first. */
typedef struct {
    size_t size;                          /* of the settings struct, in bytes */
    const GstReticleProperty *properties; /* ends with {0}; it is copied */

    /* Decides whether the element can run with `settings`, and fills the members that are derived
     * from the values, such as a parsed list or a loaded file. `previous` is the snapshot in use,
     * or NULL when the element starts. It runs in any thread, with the settings lock held, so it
     * must not set a property or post a message. */
    bool (*check)(GstElement *element, void *settings, const void *previous, ReticleError *error);

    /* Frees the derived members. They are zero unless `check` has filled them. */
    void (*clear)(void *settings);

    /* Runs after new values were stored, in the thread that set them, with no lock held. */
    void (*changed)(GstElement *element, const void *settings);

    /* Gives the value of one of the table's read-only properties. */
    void (*get_status)(GstElement *element, const GParamSpec *spec, GValue *value);
} GstReticlePropertyTable;

/* Installs the properties from class_init, and takes over the class's property methods. */
RETICLE_API void gst_reticle_properties_install(gpointer element_class,
                                                const GstReticlePropertyTable *table);

/* Writes `value` to a member. A string or GValue member then points into `value`. */
RETICLE_API void gst_reticle_member_set(void *settings, GstReticleMember member,
                                        const GValue *value);

/* The enum type of that name, which is registered if it is new. Call it from class_init, which GLib
 * serialises. `values` must be static. */
RETICLE_API GType gst_reticle_enum(const char *name, const GEnumValue *values);

/* Check the stored values when the element starts, and free the derived members when it stops. Our
 * base classes call both. */
RETICLE_API bool gst_reticle_settings_start(gpointer element, ReticleError *error);
RETICLE_API void gst_reticle_settings_stop(gpointer element);

/* A new reference to the element's newest snapshot. It never waits for a check. The derived members
 * are zero while the element is stopped. */
RETICLE_API const void *gst_reticle_settings_get_snapshot(gpointer element);

/* Drops a reference. `settings` may be NULL. */
RETICLE_API void gst_reticle_settings_unref(const void *settings);

/* Declares a reference that is dropped at the end of its scope:
 *
 *     GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(self);
 */
#define GST_RETICLE_AUTO_SETTINGS __attribute__((cleanup(gst_reticle_settings_cleanup)))
static inline void gst_reticle_settings_cleanup(const void *variable)
{
    gst_reticle_settings_unref(*(const void *const *)variable);
}

/* Whether the property was set, even to the same value, since the last snapshot that passed the
 * check. */
RETICLE_API bool gst_reticle_settings_changed(const void *settings, const char *name);

/* Whether the property was ever set, as opposed to having its default. */
RETICLE_API bool gst_reticle_settings_is_set(const void *settings, const char *name);

/* The settings lock, for an element whose `check` also reads state that is no property. A check
 * may load files, so a streaming thread only ever tries the lock. */
RETICLE_API void gst_reticle_settings_lock(gpointer element);
RETICLE_API bool gst_reticle_settings_trylock(gpointer element);
RETICLE_API void gst_reticle_settings_unlock(gpointer element);

/* With the settings lock held: checks the stored values again, and makes the outcome the newest
 * snapshot. Does nothing while the element is stopped. */
RETICLE_API bool gst_reticle_settings_recheck(gpointer element, ReticleError *error);
