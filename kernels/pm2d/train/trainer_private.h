/* The data of a trainer. trainer.c fills it, file.c stores it, and compose.c turns it into the
 * picture that training reads. */
#pragma once

#include "drawing/drawing_private.h"
#include "pm2d/trainer.h"

/* An affine transform: (x, y) goes to (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]). */
typedef struct {
    double m[6];
} Pm2dAffine;

typedef struct {
    ReticleImage planes[3];
    int n_planes;       /* 1 for grey, or 3 for red, green and blue */
    ReticleImage alpha; /* U8; its `data` is NULL if the picture is opaque */
    char *name;         /* never NULL; model files do not store it */
    bool is_aligned;
    Pm2dAffine alignment; /* from the first picture's pixels to this one's */
} Pm2dPicture;

typedef struct {
    ReticlePm2dShape kind; /* 0 if the model is trained from pictures */
    double sizes[2];       /* in pixels; a ring's outer diameter comes first */
} Pm2dShape;

typedef struct {
    char *name, *value;
} Pm2dSearchSetting;

/* The picture from which the first one was cropped, in pixels. All zeros means that it was not. */
typedef struct {
    int32_t width, height;
    int32_t left, top; /* of the crop */
} Pm2dSource;

/* Where rectified pictures came from. */
typedef struct {
    int view_left, view_top;   /* their top left pixel, in the top view */
    int frame_left, frame_top; /* that of the first picture before rectifying, in the frame */
} Pm2dRectified;

struct ReticlePm2dTrainer {
    Pm2dPicture pictures[RETICLE_PM2D_MAX_PICTURES];
    size_t n_pictures;
    Pm2dSource source;
    Pm2dRectified rectified;
    Pm2dShape shape;
    ReticleDrawing *drawing; /* or NULL */
    DrawingLayout layout;    /* of the drawing */
    ReticleImage mask; /* U8, of the first picture's size; its `data` is NULL if there is none */
    ReticlePm2dTraining training;
    bool has_channel_mix;
    double channel_mix[3];
    double pixel_aspect;
    Pm2dSearchSetting settings[RETICLE_PM2D_MAX_SEARCH_SETTINGS];
    size_t n_settings;
};

/* Replaces a picture's images with copies of a rectangle that lies inside them, and updates its
 * alignment. Nothing changes on failure. */
bool pm2d_picture_crop(Pm2dPicture *picture, ReticleRect rect, ReticleError *error);

/* Copies a rectangle that lies inside `whole` into a new image. */
bool pm2d_copy_rect(const ReticleImage *whole, ReticleRect rect, ReticleImage *part,
                    ReticleError *error);

/* Fails unless the rectangle is not empty and lies inside the picture. */
bool pm2d_check_rect(const ReticleImage *picture, ReticleRect rect, ReticleError *error);

/* Fails unless the image can be a model's picture. */
bool pm2d_check_picture(const ReticleImage *picture, ReticleError *error);

/* Clears the pixels of `mask` that are dark in `shades`. A mask with no data is made first, in the
 * size of `picture`. */
bool pm2d_add_mask(ReticleImage *mask, const ReticleImage *picture, const ReticleImage *shades,
                   ReticleError *error);
