/* The models that pm2dmatch searches for, with the matcher that is built for them.
 *
 * A set is made when the settings are checked, in the thread that changed a property, so the
 * streaming thread never waits for a file. It is reference-counted and does not change, except for
 * the matcher's scratch memory, which only the streaming thread uses. */
#pragma once

#include "modelfile.h"

typedef struct {
    char *name; /* a GRefString, in UTF-8 */
    GQuark quark;
    char *key; /* identifies the files and settings that it was trained from; NULL if taught */
    Pm2dTrained *trained;
    ReticlePm2dModelInfo info;
    ReticlePm2dRange range;
    ReticlePm2dFitSettings fit;
    ReticleChannel channel;
    /* The settings that it is searched with, the file's included. Their pointers are not valid. */
    Pm2dModelSettings settings;
} Pm2dEntry;

/* The mix in which colour frames are searched for the entry's model. */
static inline ReticleMix pm2d_entry_mix(const Pm2dEntry *entry)
{
    return entry->channel == RETICLE_CHANNEL_AUTO ? entry->trained->mix
                                                  : reticle_mix_of_channel(entry->channel);
}

typedef struct Pm2dModelSet {
    GArray *entries;  /* Pm2dEntry */
    GArray *criteria; /* ReticlePm2dCriteria, one for each entry */

    /* A reference-counted box. Successive sets share it while their models and ranges are equal. */
    ReticlePm2dMatcher **matcher;

    /* Likewise a box, or NULL without `calibration`. */
    ReticleCalibration **calibration;
} Pm2dModelSet;

/* A model that was taught from the stream. */
typedef struct {
    char *name;
    Pm2dTrained *trained;
} Pm2dTaught;

/* An empty array of Pm2dTaught, which owns its items. */
GArray *pm2d_taught_new(void);

/* A copy of such an array, in which the model `name` is `trained`, or is absent if that is NULL. */
GArray *pm2d_taught_replace(const GArray *taught, const char *name, Pm2dTrained *trained);

/* The taught model of that name, or NULL. */
Pm2dTrained *pm2d_taught_find(const GArray *taught, const char *name);

/* Loads and trains the models of `settings`. Each item of `taught` replaces the model of its name,
 * or else is added. Whatever is unchanged since `previous`, which may be NULL, is reused, except
 * that `reload` has all files read again. */
Pm2dModelSet *pm2d_model_set_new(const Pm2dSettings *settings, const GArray *taught,
                                 const Pm2dModelSet *previous, bool reload, ReticleError *error);

#define pm2d_model_set_ref(set) ((Pm2dModelSet *)g_atomic_rc_box_acquire(set))
void pm2d_model_set_unref(Pm2dModelSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dModelSet, pm2d_model_set_unref)

static inline const Pm2dEntry *pm2d_model_set_entry(const Pm2dModelSet *set, size_t index)
{
    return &g_array_index(set->entries, Pm2dEntry, index);
}

/* The first model of that name, or NULL. */
const Pm2dEntry *pm2d_model_set_find(const Pm2dModelSet *set, const char *name);

/* The value of the property `chosen`. */
GstStructure *pm2d_model_set_describe(const Pm2dModelSet *set);

/* Fails if a model can never be found in frames of this size. The caller makes that a warning. */
bool pm2d_model_set_check_frame(const Pm2dModelSet *set, int width, int height, double pixel_aspect,
                                ReticleError *error);
