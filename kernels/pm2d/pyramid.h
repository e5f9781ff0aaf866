/* The spread pyramid: per level, the grey image, its directions and their spread bitmaps.
 *
 * Level 0 is the frame, and pixel X of level L is centred on the frame's (X + 0.5) * 2^L - 0.5.
 * Only the planes that someone asked for exist. They lie in one block, at offsets that follow from
 * the ReticlePm2dPyramidInfo alone, so the block can be shared, pooled or kept on a device. */
#pragma once

#include "maps.h"

#define RETICLE_PM2D_LEVELS 11
/* The top level for a part of 100 to 250 pixels. */
#define RETICLE_PM2D_USUAL_TOP 3
/* The longest side of a frame or a model. */
#define RETICLE_PM2D_MAX_SIDE 65535

typedef enum {
    RETICLE_PM2D_GREY,
    RETICLE_PM2D_DIRECTION,
    RETICLE_PM2D_UNSIGNED, /* spread, 8 bins */
    RETICLE_PM2D_SIGNED,   /* spread, 16 bins, neighbours set */
    RETICLE_PM2D_N_KINDS,
} ReticlePm2dKind;

/* A set of planes: for each kind, bit L stands for level L. */
typedef struct {
    uint16_t levels[RETICLE_PM2D_N_KINDS];
} ReticlePm2dPlanes;

typedef struct {
    int spread_radius;  /* pixels of each level; negative: automatic */
    float min_contrast; /* grey levels of the frame; 0: from its noise */
} ReticlePm2dSpreadSettings;

#define RETICLE_PM2D_SPREAD_DEFAULTS RETICLE_VALUE(ReticlePm2dSpreadSettings, -1, 0)

/* All there is to know about a pyramid but its pixels. It holds no pointers. */
typedef struct {
    int width, height;
    int spread_radius;
    ReticlePm2dPlanes stored;                /* the planes in the block */
    float gain;                              /* the grey planes' levels per level of the frame */
    float min_contrast[RETICLE_PM2D_LEVELS]; /* in the grey planes' 8-bit levels */
    uint16_t bit_active[RETICLE_PM2D_N_KINDS][RETICLE_PM2D_LEVELS];
} ReticlePm2dPyramidInfo;

/* A view. A plane that is absent has no data. */
typedef struct {
    ReticlePm2dPyramidInfo info;
    ReticleImage planes[RETICLE_PM2D_N_KINDS][RETICLE_PM2D_LEVELS];
} ReticlePm2dPyramid;

static inline bool reticle_pm2d_planes_have(ReticlePm2dPlanes planes, int kind, int level)
{
    return planes.levels[kind] >> level & 1;
}

RETICLE_API ReticlePm2dPlanes reticle_pm2d_planes_union(ReticlePm2dPlanes a, ReticlePm2dPlanes b);

/* Starts the pyramid of a U8 or U16 frame. A U8 frame is its own level 0; a U16 frame gets an 8-bit
 * copy over the range that it uses. The frame outlives the view. */
RETICLE_API bool reticle_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                           ReticlePm2dSpreadSettings settings, ReticleError *error);

/* The size of the block that reticle_pm2d_pyramid_build() needs. It is 0 if nothing is missing. */
RETICLE_API size_t reticle_pm2d_pyramid_size(const ReticlePm2dPyramid *pyramid,
                                             ReticlePm2dPlanes wanted);

/* Computes into `block` the wanted planes that are missing, and those that they are made from.
 * `info.stored` then describes this block. Planes that were there are only read. */
RETICLE_API void reticle_pm2d_pyramid_build(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                            ReticlePm2dPlanes wanted, void *block, int n_threads);

/* A view of a pyramid that was built in one call, from its info, its block and its frame. */
RETICLE_API void reticle_pm2d_pyramid_open(ReticlePm2dPyramid *pyramid,
                                           const ReticlePm2dPyramidInfo *info,
                                           const ReticleImage *frame, const void *block);
