/* Trains models from picture files, drawings, model files and frames, and saves them as model
 * files. Also reads calibration files. */
#pragma once

#include "matchsettings.h"
#include "pm2d/results.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticlePm2dTrainer, reticle_pm2d_trainer_free)

/* A trained model with the trainer that made it. It is reference-counted and never changes. */
typedef struct {
    ReticlePm2dTrainer *trainer;
    ReticlePm2dModel *model;
    ReticleMix mix;                         /* in which colour frames are searched for it */
    double pixel_aspect;                    /* of its pictures; 1 if they do not state it */
    ReticlePm2dRectification rectification; /* all zeros unless its pictures are rectified */
    GBytes *outlines[RETICLE_PM2D_MAX_MODEL_LEVELS]; /* ReticlePm2dStroke in the picture's pixels,
                                                        by level */
} Pm2dTrained;

#define pm2d_trained_ref(trained) ((Pm2dTrained *)g_atomic_rc_box_acquire(trained))
void pm2d_trained_unref(gpointer trained);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dTrained, pm2d_trained_unref)

/* Trains on a rectangle of a frame, which has one plane of grey or three of colour. */
Pm2dTrained *pm2d_trained_new(const ReticleImage *planes, int n_planes, double pixel_aspect,
                              ReticleRect rect, const Pm2dModelSettings *settings,
                              ReticleError *error);

/* Trains on pictures, a drawing, a shape or a model file. The settings of training that are not 0
 * override the file's. The error names the file. */
Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error);

/* Returns the model of the same pictures in another mix, or with another pixel aspect ratio, which
 * may be 0 for 1. That is a new reference to `trained` if neither changes the model. */
Pm2dTrained *pm2d_trained_vary(Pm2dTrained *trained, ReticleMix mix, double pixel_aspect,
                               ReticleError *error);

/* Returns the model in a mix of channels, for a search through a top view. */
Pm2dTrained *pm2d_trained_rectify(Pm2dTrained *trained, ReticleMix mix, const ReticleTopView *view,
                                  ReticleError *error);

/* Reads a calibration file, and moves its plane to the part's height. The error names the file. */
ReticleCalibration *pm2d_calibration_load(const char *path, double part_height,
                                          ReticleError *error);

/* Writes a model file atomically, with the search properties that the user has set in `settings`.
 * It refuses to replace any file but a model file or an empty one. */
bool pm2d_trained_save(const Pm2dTrained *trained, const Pm2dModelSettings *settings,
                       const char *path, ReticleError *error);
