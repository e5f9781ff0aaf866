/* Masks for the elements: the `mask` file that a user gives, and the mask of a projection. */
#pragma once

#include "meta/layout.h"

/* The bit of an NXmx mask for the pixels of a `mask` file. NXmx leaves it undefined, and rejects a
 * pixel for it as for all of the lower 16 bits. */
#define GST_RETICLE_MASK_FILE_BIT (1U << 9)

/* Reads the file of a `mask` property, a file of projections, or any that
 * gst_reticle_frame_file_read() takes. Returns one byte per pixel, which is 1 where the file is not
 * 0. The error names the property and the file. */
RETICLE_API GBytes *gst_reticle_mask_read(const char *path, int *width, int *height,
                                          ReticleError *error);

/* Fails unless the mask from `path` has the size of the frames. */
RETICLE_API bool gst_reticle_mask_check_size(const char *path, int width, int height,
                                             const GstReticleLayout *layout, ReticleError *error);

/* Gives a series' pixel mask, joined with the file at `path`, as one NXmx word per pixel. The
 * shadow that a file of projections has in its pixel mask is left out. `metadata` and `path` may be
 * NULL. `*mask` is a new reference, or NULL if there is neither mask. */
RETICLE_API bool gst_reticle_series_mask_with_file(const GstStructure *metadata,
                                                   const GstReticleLayout *layout, const char *path,
                                                   GstBuffer **mask, ReticleError *error);

/* Makes the mask of a writable projection from its planes, its shadow and `pixel_mask`, which may
 * be NULL. Attaches the mask, and sets the field `mask` of `result` to the numbers of its pixels.
 */
RETICLE_API bool gst_reticle_mask_attach(GstBuffer *projection, const GstReticleLayout *layout,
                                         GstBuffer *pixel_mask, guint margin, int n_threads,
                                         GstStructure *result, ReticleError *error);

/* Returns a new reference to the projection's mask. If it has none, one is made with the pixel mask
 * in `metadata`, which may be NULL. */
RETICLE_API GstBuffer *gst_reticle_mask_get_or_make(GstBuffer *projection,
                                                    const GstReticleLayout *layout,
                                                    const GstStructure *metadata,
                                                    ReticleError *error);
