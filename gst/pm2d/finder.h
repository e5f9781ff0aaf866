/* Searches a stream's frames for a set of models, whatever the frames' format.
 *
 * A matcher searches one grey frame with square pixels. So the finder sorts the models by the mix
 * of channels that they need, runs one matcher for each mix, and merges the matches in the camera's
 * own pixels. Where the frames call for it, a model is trained again: on luma for grey frames, and
 * for pixels that are not square. A finder belongs to the streaming thread. */
#pragma once

#include "base/analyzer.h"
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

/* After that search: gives the grey frame with square pixels in which an entry of the model set was
 * sought, on the host, and the settings of its pyramid. The frame stays valid until the finder's
 * next use, and while `analyze` runs. */
bool pm2d_finder_grey_frame(Pm2dFinder *finder, GstBuffer *buffer, guint entry, ReticleImage *grey,
                            ReticlePm2dSpreadSettings *spread, ReticleError *error);

/* Does the same for the frame's luma. */
bool pm2d_finder_luma(Pm2dFinder *finder, GstBuffer *buffer, ReticleImage *luma,
                      ReticleError *error);

/* Returns the model that was sought for an entry. */
const Pm2dTrained *pm2d_finder_trained(const Pm2dFinder *finder, guint entry);

/* Returns the converter, which maps points and matches between the camera's and the grey frame. */
const ReticleConverter *pm2d_finder_converter(const Pm2dFinder *finder);
