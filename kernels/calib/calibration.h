/* A camera's calibration: its lens, and the plane that it looks at.
 *
 * World coordinates lie on that plane, in the units that the calibration was made in. Pixel centres
 * lie at whole coordinates, with y down. */
#pragma once

#include "../pm2d/world.h"

/* A calibration changes only through reticle_calibration_set_part_height(). Otherwise any number of
 * threads may share it. */
typedef struct ReticleCalibration ReticleCalibration;

/* Makes a calibration for frames of `width` by `height` pixels; 0 by 0 means any size. The numbers
 * are those of reticle_pm2d_world_init(). */
RETICLE_API ReticleCalibration *reticle_calibration_new(int width, int height,
                                                        ReticleNumbers homography,
                                                        ReticleNumbers camera_matrix,
                                                        ReticleNumbers distortion,
                                                        ReticleError *error);
RETICLE_API ReticleCalibration *reticle_calibration_copy(const ReticleCalibration *calibration,
                                                         ReticleError *error);
RETICLE_API void reticle_calibration_free(ReticleCalibration *calibration);

/* These return the size of the calibrated frames in pixels, or 0 if it is not stated. */
RETICLE_API int reticle_calibration_width(const ReticleCalibration *calibration);
RETICLE_API int reticle_calibration_height(const ReticleCalibration *calibration);

/* Returns whether the calibration has a homography. If not, it only removes the lens's distortion,
 * and world coordinates are undistorted pixels. */
RETICLE_API bool reticle_calibration_has_plane(const ReticleCalibration *calibration);

/* Returns whether the calibration has a camera matrix that was measured. That of a fit to one plane
 * is nominal: it only scales the distortion. */
RETICLE_API bool reticle_calibration_has_focal_length(const ReticleCalibration *calibration);

/* Returns the side of the square that covers as much of the plane as the frame's central pixel, in
 * world units. If the frames' size is not stated, that pixel is taken to be (320, 240). */
RETICLE_API double reticle_calibration_pixel_size(const ReticleCalibration *calibration);

/* Fails if the calibration is for frames of another size. */
RETICLE_API bool reticle_calibration_check_size(const ReticleCalibration *calibration, int width,
                                                int height, ReticleError *error);

/* Measures on the plane that lies `height` world units nearer to the camera than the calibrated
 * one, such as the top of a thick part. Any height but 0 needs a homography and a focal length. */
RETICLE_API bool reticle_calibration_set_part_height(ReticleCalibration *calibration, double height,
                                                     ReticleError *error);

/* Returns the mapping for reticle_pm2d_world_place(). It is valid as long as the calibration. */
RETICLE_API const ReticlePm2dWorld *
reticle_calibration_world(const ReticleCalibration *calibration);

/* These move a point from the frame's pixels to the world, and back. A pixel that no ray reaches
 * through this lens becomes NaN. */
RETICLE_API void reticle_calibration_to_world(const ReticleCalibration *calibration, double *x,
                                              double *y);
RETICLE_API void reticle_calibration_to_pixel(const ReticleCalibration *calibration, double *x,
                                              double *y);

/* Makes a calibration from the bytes of a YAML file of OpenCV's or of ROS. */
RETICLE_API ReticleCalibration *reticle_calibration_read(const void *bytes, size_t size,
                                                         ReticleError *error);

/* Returns the text of a calibration file, which OpenCV reads too. The part's height is not stored.
 * The caller frees the text with reticle_free(). */
RETICLE_API char *reticle_calibration_write(const ReticleCalibration *calibration,
                                            ReticleError *error);
