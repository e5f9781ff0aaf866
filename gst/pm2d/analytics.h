/* Attaches matches as GstAnalytics metadata, for GStreamer's own overlays and trackers. */
#pragma once

#include "partids.h"

/* Adds an object detection for each of the best matches to a writable buffer, and with tracking, a
 * related track. It exists only in a build with GStreamer's analytics library. */
void pm2d_attach_analytics(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids,
                           GstBuffer *buffer);
