/* Inspects the parts that a matcher has found: measures the model's circles and any gauges, and
 * compares the contour and the surface with the model's.
 *
 * Positions are in the model's frame: a drawing's axes and units, or else the pixels of the model's
 * picture. Lengths are world units with a calibration, and the frame's pixels without. Results do
 * not depend on the instruction set. docs/inspection.md describes each check. */
#pragma once

#include "../pm2d/trainer.h"

#define RETICLE_MAX_GAUGES 256
/* An inspection lists at most this many flaws: the largest. */
#define RETICLE_MAX_FLAWS 64
/* The largest edge tolerance, in pixels. */
#define RETICLE_MAX_EDGE_TOLERANCE 60

/* An inspector holds what good parts of one model look like, and the result for the last part. Only
 * one thread at a time may use it. */
typedef struct ReticleInspector ReticleInspector;

/* `trainer` is the one that trained the matcher's model, and is not used after the call. `view` is
 * NULL or the matcher's top view, which must outlive the inspector. With a view, the trainer is the
 * one from reticle_pm2d_trainer_rectify(). */
RETICLE_API ReticleInspector *reticle_inspector_new(const ReticlePm2dTrainer *trainer,
                                                    const ReticleTopView *view,
                                                    ReticleError *error);
RETICLE_API void reticle_inspector_free(ReticleInspector *inspector);

/* The properties of pm2dinspect. Each starts as 0, which chooses it from the model. */
typedef enum {
    RETICLE_INSPECT_EDGE_TOLERANCE,     /* how far the contour may lie from the model's */
    RETICLE_INSPECT_DIAMETER_TOLERANCE, /* how far a circle's diameter may differ, either way */
    RETICLE_INSPECT_MIN_FLAW_SIZE,      /* smaller flaws are ignored */
    /* How far the surface's grey may differ, as a fraction of the part's contrast. 1 turns the
     * check off. */
    RETICLE_INSPECT_SURFACE_TOLERANCE,
} ReticleInspectSetting;

RETICLE_API bool reticle_inspector_set(ReticleInspector *inspector, ReticleInspectSetting setting,
                                       double value, ReticleError *error);

/* Returns the value that is set, or else the one that is chosen for a part of scale 1. A frame's
 * noise may raise a chosen tolerance. */
RETICLE_API double reticle_inspector_get(const ReticleInspector *inspector,
                                         ReticleInspectSetting setting);

/* A gauge names its features by points of the model's frame. Each point picks the nearest one. */
typedef enum {
    RETICLE_GAUGE_DISTANCE, /* between two features, each the centre of a circle or an edge */
    RETICLE_GAUGE_WIDTH,    /* between two edges, at right angles to them */
    RETICLE_GAUGE_DIAMETER, /* of the circle or the arc at the first point */
    RETICLE_GAUGE_ANGLE,    /* between two straight edges, from 0 to 180 degrees */
} ReticleGaugeKind;

/* Adds a gauge. `points` are x and y of the first point, and then of the second. The value passes
 * from `min` to `max`, which may be infinite. If `is_relative`, both count from the model's own
 * value. Fails if the model has no such features near the points. */
RETICLE_API bool reticle_inspector_add_gauge(ReticleInspector *inspector, const char *name,
                                             ReticleGaugeKind kind, const double points[4],
                                             double min, double max, bool is_relative,
                                             ReticleError *error);
RETICLE_API void reticle_inspector_clear_gauges(ReticleInspector *inspector);

/* Inspects one part in the U8 or U16 frame that was searched. `transform` is the match's
 * reticle_pm2d_matcher_top_view_transform(), and `scale` is its scale. The part is compared with
 * the model at that scale, or with a calibration at its true size. A stretch that the transform
 * holds counts as a deviation. */
RETICLE_API bool reticle_inspector_run(ReticleInspector *inspector, const ReticleImage *frame,
                                       const double transform[9], double scale,
                                       ReticleError *error);

/* The functions below give the result of the last run. */

/* Returns whether the whole part was inspected and every check holds. */
RETICLE_API bool reticle_inspector_passed(const ReticleInspector *inspector);

/* Returns the fraction of the part that was inspected. The rest lies outside the frame. */
RETICLE_API double reticle_inspector_inspected(const ReticleInspector *inspector);

/* Returns the largest distance of the contour from the model's: positive outside the part, and
 * negative inside. It is NaN if no edge was measured. */
RETICLE_API double reticle_inspector_deviation(const ReticleInspector *inspector);

typedef enum {
    RETICLE_FINDINGS_CIRCLES, /* one for each circle of the model, in a drawing's order */
    RETICLE_FINDINGS_GAUGES,  /* one for each gauge, in the order of adding */
    RETICLE_FINDINGS_FLAWS,   /* the largest first */
} ReticleFindings;

/* A measured circle, a measured gauge or a flaw. It is valid until its inspector changes. */
typedef struct ReticleFinding ReticleFinding;

/* Returns an item of a list, or NULL past the list's end. */
RETICLE_API const ReticleFinding *reticle_inspector_finding(const ReticleInspector *inspector,
                                                            ReticleFindings list, size_t index);

/* Returns a gauge's name, a flaw's kind ("missing", "extra" or "surface"), or "circle". */
RETICLE_API const char *reticle_finding_name(const ReticleFinding *finding);

/* Gives the centre of the model's circle or of a flaw, or the middle of a gauge. */
RETICLE_API void reticle_finding_position(const ReticleFinding *finding, double *x, double *y);

/* Returns a circle's diameter, a gauge's value or a flaw's size. It is NaN for a feature that is
 * absent or was not inspected. */
RETICLE_API double reticle_finding_value(const ReticleFinding *finding);

/* Returns the model's own diameter or value, or 0 for a flaw. */
RETICLE_API double reticle_finding_nominal(const ReticleFinding *finding);

RETICLE_API bool reticle_finding_passed(const ReticleFinding *finding);

/* Returns false for a circle or a gauge that reaches outside the frame, and for a circle that is
 * too small for the frame's blur. The part then fails, unless that circle is below the smallest
 * flaw. */
RETICLE_API bool reticle_finding_inspected(const ReticleFinding *finding);

/* Returns x and y of two points in the frame's pixels: a gauge's ends, or else opposite corners of
 * the bounding box. */
RETICLE_API const double *reticle_finding_pixels(const ReticleFinding *finding);
