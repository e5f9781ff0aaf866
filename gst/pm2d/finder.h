/* Searches a stream's frames for a set of models, whatever the frames' format.
 *
 * A matcher searches one grey frame with square pixels. So the finder sorts the models by the mix
 * of channels that they need, runs one matcher for each mix, and merges the matches in the camera's
 * own pixels. Where the frames call for it, a model is trained again: on luma for grey frames, for
 * pixels that are not square, and in the top view of a calibration. A finder belongs to the
 * streaming thread. */
#pragma once

#include "base/analyzer.h"
#include "pm2d/explanation.h"
#include "searchedframe.h"

typedef struct Pm2dFinder Pm2dFinder;

/* Makes a finder for the element's present caps. The element must outlive it. */
Pm2dFinder *pm2d_finder_new(GstReticleAnalyzer *element, Pm2dModelSet *models, ReticleError *error);
void pm2d_finder_free(Pm2dFinder *finder);

/* Has the finder search for `models` from here on, or returns false if they need a new finder. */
bool pm2d_finder_adopt(Pm2dFinder *finder, Pm2dModelSet *models);

/* During the element's `analyze`: searches the buffer, with its pyramid if it has one, and fills
 * `found`, `details`, `trained`, `planes` and `finder`. Those stay valid until the finder's next
 * use. */
bool pm2d_finder_search(Pm2dFinder *finder, GstBuffer *buffer, Pm2dSearchedFrame *searched,
                        ReticleError *error);

/* After that search: gives the frame's luma with square pixels, on the host. It stays valid until
 * the finder's next use, and while `analyze` runs. */
bool pm2d_finder_luma(Pm2dFinder *finder, GstBuffer *buffer, ReticleImage *luma,
                      ReticleError *error);

typedef struct {
    ReticlePm2dExplanation *explanation; /* in the searched pixels; the caller frees it */
    const Pm2dFinder *finder;

    /* The explanation's pose in the camera's pixels, and its model, which is NULL without a pose.
     */
    ReticlePm2dMatch match;
    ReticlePm2dDetails details;
    const Pm2dTrained *trained;
} Pm2dExplained;

/* Moves a point from the pixels that are searched, those of the grey frame or the top view, to the
 * camera's. */
void pm2d_finder_to_frame(const Pm2dFinder *finder, double *x, double *y);

/* Releases the box of Pm2dSearchedFrame.view. */
void pm2d_view_box_unref(gpointer box);

/* After that search: explains it at a point of the camera's frame. */
bool pm2d_finder_explain(Pm2dFinder *finder, GstBuffer *buffer, const ReticlePm2dOptions *options,
                         double x, double y, Pm2dExplained *explained, ReticleError *error);
