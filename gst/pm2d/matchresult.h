/* Turns what a search found into the result of pm2dmatch: fields and metas. */
#pragma once

#include "partids.h"

/* Tracks the parts if the settings ask for it, adds `matches` and the other fields to `result`, and
 * attaches the outlines and the bounding boxes to the frame's buffer. */
bool pm2d_report_matches(const Pm2dSearchedFrame *searched, Pm2dPartIds *ids, GstBuffer *buffer,
                         GstStructure *result, ReticleError *error);
