/* The registry of result metas.
 *
 * A result is a GstStructure. It travels on its buffer as a GstCustomMeta, which any language can
 * read, and the same fields go into the bus message and the JSON line. An analyser registers its
 * type of result once; `resultjson` then writes it with no change of its own. */
#pragma once

#include <reticle/gst.h>

#include "meta/videotransform.h"

/* The description of a type of result. It must be static. */
typedef struct {
    const char *meta_name; /* of the GstCustomMeta, such as "GstReticleMatchMeta" */
    bool is_binary;        /* JSON leaves it out */

    /* The name of a field that holds an array of poses (see meta/poses.h), or NULL. Such a result
     * follows the picture through scaling, cropping and flipping, or is dropped where it cannot.
     * Any other result is copied as it is. */
    const char *poses_field;

    /* Joins a new result to the one that an earlier element attached. If this is NULL, the new
     * result replaces the earlier one. */
    void (*merge)(GstStructure *earlier, const GstStructure *added);
} GstReticleResultType;

/* Registers the types of GstReticleMetaKind, once for the process. */
RETICLE_API void gst_reticle_metas_init(void);

/* One of those types. */
RETICLE_API const GstReticleResultType *gst_reticle_result_type(GstReticleMetaKind kind);

/* Registers a further type, from class_init. A second call with the same type does nothing. */
RETICLE_API void gst_reticle_result_type_register(const GstReticleResultType *type);

/* Starts a result with the fields that all have: `frame`, and the buffer's `pts`. */
RETICLE_API GstStructure *gst_reticle_result_new(const char *name, guint64 frame,
                                                 GstBuffer *buffer);

/* The fields of the buffer's result of that type, which the buffer owns, or NULL. */
RETICLE_API GstStructure *gst_reticle_result_get(GstBuffer *buffer,
                                                 const GstReticleResultType *type);

/* Copies `fields` onto a writable buffer, merged with an earlier result if the type says how. */
RETICLE_API void gst_reticle_result_attach(GstBuffer *buffer, const GstReticleResultType *type,
                                           const GstStructure *fields);

/* Moves the poses of a writable buffer's result to where `map` takes their pixels. The buffer must
 * have a result of that type. */
RETICLE_API void gst_reticle_result_move(GstBuffer *buffer, const GstReticleResultType *type,
                                         const GstReticleAffine *map);

/* The same, but takes over `fields`, which saves the memory and the time of a copy. */
RETICLE_API void gst_reticle_result_attach_and_take(GstBuffer *buffer,
                                                    const GstReticleResultType *type,
                                                    GstStructure *fields);

/* Makes a copy of `fields` the writable buffer's result of that kind, in place of any other. */
RETICLE_API void gst_reticle_meta_set(GstBuffer *buffer, GstReticleMetaKind kind,
                                      const GstStructure *fields);

/* Calls `function` for each field of each result on the buffer that is not binary. The types of
 * GstReticleMetaKind come first, and the others follow by name, so the order does not depend on
 * which plugin was loaded first. */
RETICLE_API void gst_reticle_results_foreach_field(GstBuffer *buffer,
                                                   GstStructureForeachFunc function, gpointer data);

/* Sets each field of `from` in `to`. */
RETICLE_API void gst_reticle_copy_fields(GstStructure *to, const GstStructure *from);
