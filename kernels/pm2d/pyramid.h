/* The orientation pyramid of a frame. Each level has up to four planes: the grey image, its
 * gradient directions, and their spread bitmaps in the two forms of maps.h.
 *
 * Level 0 is the frame, and pixel X of level L is centred on the frame's coordinate (X + 0.5) * 2^L
 * - 0.5. Only the planes that were asked for exist. They lie in one block of memory, at offsets
 * that follow from the ReticlePm2dPyramidInfo alone, so the block can be shared, pooled or kept on
 * a device. */
#pragma once

#include "maps.h"

#define RETICLE_PM2D_LEVELS 11
/* The top level for a part of 100 to 250 pixels. */
#define RETICLE_PM2D_USUAL_TOP 3
/* The longest side of a frame or a model, in pixels. */
#define RETICLE_PM2D_MAX_SIDE 65535

/* The kinds of plane. */
typedef enum {
    RETICLE_PM2D_GREY,
    RETICLE_PM2D_DIRECTION,
    RETICLE_PM2D_UNSIGNED, /* the spread bitmap of 8 bins */
    RETICLE_PM2D_SIGNED,   /* the spread bitmap of 16 bins, with neighbouring bins set */
    RETICLE_PM2D_N_KINDS,
} ReticlePm2dKind;

/* A set of planes: for each kind, bit L stands for level L. */
typedef struct {
    uint16_t levels[RETICLE_PM2D_N_KINDS];
} ReticlePm2dPlanes;

typedef struct {
    int spread_radius;  /* in the pixels of each level; negative: automatic */
    float min_contrast; /* the weakest edge, in the frame's grey levels; 0: from its noise */
} ReticlePm2dSpreadSettings;

#define RETICLE_PM2D_SPREAD_DEFAULTS RETICLE_VALUE(ReticlePm2dSpreadSettings, -1, 0)

/* Describes a pyramid completely, apart from its pixels. The struct holds no pointers. */
typedef struct {
    int width, height;
    int spread_radius;
    ReticlePm2dPlanes stored;                /* the planes in the block */
    float gain;                              /* 8-bit grey levels per grey level of the frame */
    float min_contrast[RETICLE_PM2D_LEVELS]; /* the weakest edge, in 8-bit grey levels */
    /* For each spread bitmap, the OR of all its pixels. */
    uint16_t bit_active[RETICLE_PM2D_N_KINDS][RETICLE_PM2D_LEVELS];
} ReticlePm2dPyramidInfo;

/* A view of a pyramid, which owns no memory. The `data` of an absent plane is NULL. */
typedef struct {
    ReticlePm2dPyramidInfo info;
    ReticleImage planes[RETICLE_PM2D_N_KINDS][RETICLE_PM2D_LEVELS];
} ReticlePm2dPyramid;

static inline bool reticle_pm2d_planes_have(ReticlePm2dPlanes planes, int kind, int level)
{
    return planes.levels[kind] >> level & 1;
}

RETICLE_API ReticlePm2dPlanes reticle_pm2d_planes_union(ReticlePm2dPlanes a, ReticlePm2dPlanes b);

/* Starts the pyramid of a U8 or U16 frame. A U8 frame is its own level 0. A U16 frame gets an 8-bit
 * copy at the first build, stretched over the range of values that it uses. The frame must outlive
 * the view. */
RETICLE_API bool reticle_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                           ReticlePm2dSpreadSettings settings, ReticleError *error);

/* Returns the size in bytes of the block that reticle_pm2d_pyramid_build() needs, or 0 if no wanted
 * plane is missing. */
RETICLE_API size_t reticle_pm2d_pyramid_size(const ReticlePm2dPyramid *pyramid,
                                             ReticlePm2dPlanes wanted);

/* Computes into `block` the wanted planes that are missing, and any missing planes that those are
 * made from. Afterwards `info.stored` lists the planes in this block. Planes that already existed
 * are only read. */
RETICLE_API void reticle_pm2d_pyramid_build(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                            ReticlePm2dPlanes wanted, void *block, int n_threads);

/* Makes a view of a pyramid that was built in a single call, from its info, its frame and its
 * block. */
RETICLE_API void reticle_pm2d_pyramid_open(ReticlePm2dPyramid *pyramid,
                                           const ReticlePm2dPyramidInfo *info,
                                           const ReticleImage *frame, const void *block);
