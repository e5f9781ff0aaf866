/* Gauges: distances, widths, diameters and angles between features of the contours. */
#pragma once

#include "inspect/part.h"

/* A circle's centre, or a stretch of a contour. */
typedef struct {
    int contour;
    int first, n;    /* the stretch, which may wrap round a closed contour; none for a centre */
    GeoPoint anchor; /* the centre, or the point of the stretch that was asked for */
    GeoPoint normal; /* of a stretch at its anchor */
    bool is_line;    /* the stretch is a whole straight edge */
} InspectFeature;

typedef struct {
    char *name;
    ReticleGaugeKind kind;
    InspectFeature features[2];
    double nominal; /* in the reference's pixels, or in degrees */
    double min, max;
    bool is_relative;
} InspectGauge;

/* Fills in the features and the nominal value of a gauge that has its kind. `points` are in the
 * model's frame, and `spare` has room for every point of the reference. */
bool inspect_gauge_attach(InspectGauge *gauge, const InspectReference *reference,
                          const double points[4], GeoPoint *spare, ReticleError *error);

/* Returns how far the edges of a part within the limits may lie from the model's, in pixels. */
double inspect_gauge_reach(const InspectGauge *gauge, double unit);

/* Measures a gauge on a part whose contours have been inspected. */
ReticleFinding inspect_gauge_measure(const InspectGauge *gauge, const InspectPart *part);
