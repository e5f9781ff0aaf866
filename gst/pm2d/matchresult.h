/* Turns what a search found into the result of pm2dmatch: part ids, fields and metas. */
#pragma once

#include "modelset.h"

/* Gives the parts their ids, frame after frame. It belongs to the streaming thread. */
typedef struct Pm2dPartIds Pm2dPartIds;

Pm2dPartIds *pm2d_part_ids_new(ReticleError *error);
void pm2d_part_ids_free(Pm2dPartIds *ids);

/* Forgets the parts, as after a seek. Ids keep rising. */
void pm2d_part_ids_forget(Pm2dPartIds *ids);

/* One searched frame. */
typedef struct {
    const Pm2dSettings *settings;
    ReticlePm2dResult found;
    int width, height;
    guint64 frame;    /* its number among the element's buffers */
    guint64 frame_id; /* the camera's sequence number, or GST_BUFFER_OFFSET_NONE */
} Pm2dSearchedFrame;

/* Tracks the parts if the settings ask for it, adds `matches` and the other fields to `result`, and
 * attaches the outlines and the bounding boxes to the frame's buffer. */
bool pm2d_report_matches(const Pm2dSearchedFrame *searched, Pm2dPartIds *ids, GstBuffer *buffer,
                         GstStructure *result, ReticleError *error);
