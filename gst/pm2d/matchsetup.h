/* What pm2dmatch's properties come to: trained models, a matcher and the options for a frame.
 *
 * A setup is made by whichever thread changed a property, and then takes the last one's place, so
 * the streaming thread never waits for a file. It is reference-counted and does not change, but for
 * the matcher's scratch memory, which only the streaming thread uses. */
#pragma once

#include "modelfile.h"

typedef struct {
    char *name; /* a GRefString, in UTF-8 */
    GQuark quark;
    char *key; /* says what it was trained from; NULL for a taught model */
    Pm2dTrained *trained;
    ReticlePm2dModelInfo info;
    ReticlePm2dRange range;
} Pm2dEntry;

typedef struct {
    GArray *entries;  /* Pm2dEntry */
    GArray *criteria; /* ReticlePm2dCriteria, by entry */
    Pm2dCommonSettings common;
    ReticlePm2dMatcher *
        *matcher; /* a reference-counted box, shared while the targets stay the same */
} Pm2dSetup;

typedef struct {
    char *name;
    Pm2dTrained *trained;
} Pm2dTaught;

/* `taught` holds Pm2dTaught; each replaces the model of its name, or adds to them. What is
 * unchanged since `previous`, which may be NULL, is taken over, unless the files are to be read
 * again. */
Pm2dSetup *pm2d_setup_new(const GstStructure *settings, const GArray *taught,
                          const Pm2dSetup *previous, bool reload, ReticleError *error);

#define pm2d_setup_ref(setup) ((Pm2dSetup *)g_atomic_rc_box_acquire(setup))
void pm2d_setup_unref(Pm2dSetup *setup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dSetup, pm2d_setup_unref)

static inline const Pm2dEntry *pm2d_setup_entry(const Pm2dSetup *setup, size_t index)
{
    return &g_array_index(setup->entries, Pm2dEntry, index);
}

/* The `chosen` property. */
GstStructure *pm2d_setup_describe(const Pm2dSetup *setup);

/* Fails, for a warning, if a model cannot be found in frames of this size. */
bool pm2d_setup_check_frame(const Pm2dSetup *setup, int width, int height, ReticleError *error);
