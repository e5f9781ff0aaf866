/* Draws symmetric and nearly symmetric parts in known poses, bright on a dark background. */
#pragma once

#include "check.h"
#include "pm2d/matcher.h"

/* The outline's distance from the centre is `radius`, give or take the teeth. Sizes are in pixels.
 */
typedef struct {
    double radius;
    int n_teeth; /* 0 for a smooth outline */
    double tooth_height;
    double hole_radius; /* of a hole at the centre; 0 for none */
    double key_radius;  /* of a small hole that breaks the symmetry; 0 for none */
} Wheel;

/* A ring with a keyway that the coarse levels cannot see, so that most poses need a scan. */
extern const Wheel keyed_ring;

/* Returns a picture of the wheel at angle 0, in the middle of a square. */
ReticleImage wheel_picture(Check *check, const Wheel *wheel);

#define MAX_WHEELS 64

typedef struct {
    ReticleImage frame;
    int n;
    struct {
        double x, y, angle; /* as in a match */
    } poses[MAX_WHEELS];
} WheelScene;

/* Returns a frame with rows and columns of wheels, each at a random angle. */
WheelScene wheel_scene(Check *check, const Wheel *wheel, int n_columns, int n_rows);

/* Returns how many matches have the angle of the wheel that they lie on, up to `period` degrees.
 * Fails the case if a match lies on no wheel. */
int count_right_angles(const WheelScene *scene, const ReticlePm2dResult *result, double period);
