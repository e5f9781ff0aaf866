/* A trainer holds everything that a model is trained from: pictures, an ideal shape or a drawing,
 * a mask, the settings of training, and the search settings that go with the model. A model file
 * holds a trainer.
 *
 * Storing these and not the trained model keeps a file valid whatever later releases change in the
 * search. docs/formats.md has the file's layout. */
#pragma once

#include "../calib/topview.h"
#include "../drawing/drawing.h"
#include "model.h"

/* The version of the files that reticle_pm2d_trainer_write() makes. */
#define RETICLE_PM2D_TRAINER_FILE_VERSION 2
/* In bytes. */
#define RETICLE_PM2D_MAX_FILE_SIZE ((int64_t)1 << 30)
#define RETICLE_PM2D_MAX_PICTURES 256
#define RETICLE_PM2D_MAX_SEARCH_SETTINGS 256

/* A trainer owns copies of all that it is given. Any number of threads may call the functions that
 * take a const trainer. */
typedef struct ReticlePm2dTrainer ReticlePm2dTrainer;

/* Makes an empty trainer, with the default settings. */
RETICLE_API ReticlePm2dTrainer *reticle_pm2d_trainer_new(ReticleError *error);
RETICLE_API ReticlePm2dTrainer *reticle_pm2d_trainer_copy(const ReticlePm2dTrainer *trainer,
                                                          ReticleError *error);
RETICLE_API void reticle_pm2d_trainer_free(ReticlePm2dTrainer *trainer);

/* Adds a picture of the part: one plane of grey, or three of red, green and blue, all U8 or all
 * U16. `alpha` is NULL, or U8 from 0 (transparent) to 255 (opaque). `name` stands for the picture
 * in error messages, and may be NULL.
 *
 * The first picture defines the model's coordinates. The others may show the part at any position
 * and angle, and the model keeps the edges that the pictures share. */
RETICLE_API bool reticle_pm2d_trainer_add_picture(ReticlePm2dTrainer *trainer,
                                                  const ReticleImage *planes, int n_planes,
                                                  const ReticleImage *alpha, const char *name,
                                                  ReticleError *error);

typedef enum {
    RETICLE_PM2D_SHAPE_CIRCLE = 1, /* the first size is the diameter, and the second is ignored */
    RETICLE_PM2D_SHAPE_RING,       /* the sizes are the two diameters, in either order */
    RETICLE_PM2D_SHAPE_RECTANGLE,  /* the sizes are the width and the height */
} ReticlePm2dShape;

/* Gives an empty trainer an ideal shape in place of pictures. The sizes are in pixels. The shape is
 * bright on dark, and its centre is the model's origin. An origin that is set counts from there. */
RETICLE_API bool reticle_pm2d_trainer_set_shape(ReticlePm2dTrainer *trainer, ReticlePm2dShape shape,
                                                double first_size, double second_size,
                                                ReticleError *error);

/* Gives a trainer a copy of a drawing in place of pictures, or of its drawing. `pixel_size` is the
 * side of the frames' pixels on the part, in millimetres. `mirror` is for a part that the camera
 * sees from behind. The material is bright, and the drawing's (0, 0) is the model's origin. An
 * origin that is set is in the drawing's coordinates. */
RETICLE_API bool reticle_pm2d_trainer_set_drawing(ReticlePm2dTrainer *trainer,
                                                  const ReticleDrawing *drawing, double pixel_size,
                                                  bool mirror, ReticleError *error);

/* Returns the trainer's drawing, which is valid until the trainer changes, or NULL if it has none.
 */
RETICLE_API const ReticleDrawing *reticle_pm2d_trainer_drawing(const ReticlePm2dTrainer *trainer);

/* Gives the affine transform from the drawing's coordinates to the pixels of the model's picture,
 * as two rows of three numbers. It scales both axes alike, and reverses y unless the drawing is
 * mirrored. Returns false if the trainer has no drawing. */
RETICLE_API bool reticle_pm2d_trainer_drawing_transform(const ReticlePm2dTrainer *trainer,
                                                        double transform[6]);

/* Keeps only a rectangle of the first picture. An origin stays on the same pixel of the part. */
RETICLE_API bool reticle_pm2d_trainer_crop(ReticlePm2dTrainer *trainer, ReticleRect rect,
                                           ReticleError *error);

/* Hides the edges under the pixels that are dark in `shades`, a U8 or U16 image of the first
 * picture's size. Dark means at most half of its brightest pixel. Masks add up. */
RETICLE_API bool reticle_pm2d_trainer_mask(ReticlePm2dTrainer *trainer, const ReticleImage *shades,
                                           ReticleError *error);

/* Gives a view of the mask, which is U8 and 0 where edges are hidden, or returns false if there is
 * none. The view is valid until the trainer changes. */
RETICLE_API bool reticle_pm2d_trainer_get_mask(const ReticlePm2dTrainer *trainer,
                                               ReticleImage *mask);

RETICLE_API void reticle_pm2d_trainer_set_training(ReticlePm2dTrainer *trainer,
                                                   const ReticlePm2dTraining *training);
RETICLE_API ReticlePm2dTraining reticle_pm2d_trainer_training(const ReticlePm2dTrainer *trainer);

/* Sets the weights of red, green and blue with which colour pictures become grey. NULL removes
 * them. */
RETICLE_API bool reticle_pm2d_trainer_set_channel_mix(ReticlePm2dTrainer *trainer,
                                                      const double weights[3], ReticleError *error);

/* Sets the weights in which the first picture shows its edges best, if it has colour. Call it
 * after cropping and masking. Frames must then be converted with the same mix: see camera/camera.h.
 */
RETICLE_API void reticle_pm2d_trainer_choose_channel_mix(ReticlePm2dTrainer *trainer);

/* Gives those weights, or returns false if there are none. */
RETICLE_API bool reticle_pm2d_trainer_channel_mix(const ReticlePm2dTrainer *trainer,
                                                  double weights[3]);

/* Sets the width of the pictures' pixels, divided by their height. It is 0 while it is unknown. */
RETICLE_API bool reticle_pm2d_trainer_set_pixel_aspect(ReticlePm2dTrainer *trainer, double ratio,
                                                       ReticleError *error);
RETICLE_API double reticle_pm2d_trainer_pixel_aspect(const ReticlePm2dTrainer *trainer);

/* Stores a search setting with the model, or removes it if `value` is NULL. The name is that of a
 * property of pm2dmatch, such as "scale-min", and the value is text as in a launch line. */
RETICLE_API bool reticle_pm2d_trainer_set_search_setting(ReticlePm2dTrainer *trainer,
                                                         const char *name, const char *value,
                                                         ReticleError *error);

/* Gives the search setting with that index, or returns false past the last one. The texts are valid
 * until the trainer changes. */
RETICLE_API bool reticle_pm2d_trainer_search_setting(const ReticlePm2dTrainer *trainer,
                                                     size_t index, const char **name,
                                                     const char **value);

RETICLE_API size_t reticle_pm2d_trainer_n_pictures(const ReticlePm2dTrainer *trainer);

/* Gives views of a picture's planes, which are valid until the trainer changes. Returns their
 * number, or 0 past the last picture. */
RETICLE_API int reticle_pm2d_trainer_picture(const ReticlePm2dTrainer *trainer, size_t index,
                                             ReticleImage planes[3]);

/* Gives the affine transform from the first picture's pixels to another's, as two rows of three
 * numbers. Returns false if training has not aligned that picture yet. */
RETICLE_API bool reticle_pm2d_trainer_alignment(const ReticlePm2dTrainer *trainer, size_t index,
                                                double transform[6]);

/* Returns a copy for a search through a calibration: its pictures are resampled into the top view.
 * Several pictures must have been aligned by training, and are taken to show the part where the
 * first one does. A shape keeps its size, in the top view's pixels. A drawing takes its size from
 * the calibration's plane, whose unit must be the millimetre. */
RETICLE_API ReticlePm2dTrainer *reticle_pm2d_trainer_rectify(const ReticlePm2dTrainer *trainer,
                                                             const ReticleTopView *view,
                                                             ReticleError *error);

/* Returns false if the first picture was not added as a whole frame of the top view's camera. Its
 * place in the frame is then unknown, and reticle_pm2d_trainer_rectify() takes it for the centre.
 */
RETICLE_API bool reticle_pm2d_trainer_has_place(const ReticlePm2dTrainer *trainer,
                                                const ReticleTopView *view);

/* Trains a model. It first aligns the pictures that have no alignment yet, and cuts each down to
 * the part. For a shape, a drawing or a cut-out, it stores the search setting "polarity" unless
 * there is one. Fails if there are too few edges, or if a picture does not share the first one's.
 */
RETICLE_API ReticlePm2dModel *reticle_pm2d_trainer_train(ReticlePm2dTrainer *trainer,
                                                         ReticleError *error);

/* Returns the bytes of the trainer's model file. The caller frees them with reticle_free(). */
RETICLE_API void *reticle_pm2d_trainer_write(const ReticlePm2dTrainer *trainer, size_t *size,
                                             ReticleError *error);

/* Makes a trainer from the bytes of a model file of any version up to this release's. */
RETICLE_API ReticlePm2dTrainer *reticle_pm2d_trainer_read(const void *bytes, size_t size,
                                                          ReticleError *error);
