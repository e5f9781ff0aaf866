/* The tracking of pm2dmatch: the ids of its parts, and their count. */
#pragma once

#include "searchedframe.h"

/* Gives the parts their ids, frame after frame. It belongs to the streaming thread. */
typedef struct Pm2dPartIds Pm2dPartIds;

/* Registers GstReticleBeltMeta. Call it from class_init. */
void pm2d_part_ids_register_meta(void);

/* `element` maps the frames and posts the warnings. It must outlive the ids. */
Pm2dPartIds *pm2d_part_ids_new(GstReticleTransform *element, ReticleError *error);
void pm2d_part_ids_free(Pm2dPartIds *ids);

/* Forgets the parts, as after a seek. Ids keep rising. */
void pm2d_part_ids_forget(Pm2dPartIds *ids);

/* Before each frame's search: sets `has_travel` and `travel`. */
bool pm2d_part_ids_predict(Pm2dPartIds *ids, Pm2dSearchedFrame *searched, GstBuffer *buffer,
                           ReticleError *error);

/* Tracks the frame's matches if the settings ask for it. The functions below then describe that
 * frame, and may be called only if the settings do. */
bool pm2d_part_ids_update(Pm2dPartIds *ids, const Pm2dSearchedFrame *searched, GstBuffer *buffer,
                          ReticleError *error);

/* Returns the id of the match with that index. */
guint64 pm2d_part_ids_get(const Pm2dPartIds *ids, size_t match);

/* Returns the timestamp of the frame in which that match's part got its id. */
GstClockTime pm2d_part_ids_first_seen(const Pm2dPartIds *ids, size_t match);

/* Returns the counter of ids, for the matchers downstream to share (see GstReticleOutlineMeta). */
guint64 *pm2d_part_ids_counter(const Pm2dPartIds *ids);

/* These add the fields of tracking to one match's entry, and to the frame's result. */
void pm2d_part_ids_describe_match(const Pm2dPartIds *ids, size_t match, GstStructure *entry);
void pm2d_part_ids_describe_frame(const Pm2dPartIds *ids, GstStructure *result);
