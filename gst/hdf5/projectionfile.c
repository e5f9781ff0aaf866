#include "projectionfile.h"

#include "memory/frame.h"
#include "memory/pool.h"
#include "meta/projectionmeta.h"
#include "meta/resultmeta.h"

bool projection_file_is(hid_t file)
{
    return H5Lexists(file, "/entry/data/sum", H5P_DEFAULT) > 0 &&
           H5Lexists(file, "/entry/data/count", H5P_DEFAULT) > 0 &&
           H5Lexists(file, PROJECTION_FILE_DATASET, H5P_DEFAULT) > 0;
}

bool projection_file_check(hid_t file, ReticleError *error)
{
    g_auto(H5Id) attribute = H5Aopen(file, H5_VERSION_ATTRIBUTE, H5P_DEFAULT);
    g_auto(H5Id) space = H5Aget_space(attribute);
    int version = 0;
    if (H5Sget_simple_extent_npoints(space) == 1 &&
        H5Aread(attribute, H5T_NATIVE_INT, &version) >= 0 && version > H5_FORMAT_VERSION)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "it has format version %d, and this release reads up to %d; upgrade gst-reticle",
            version, H5_FORMAT_VERSION);
    return true;
}

/* A slice of a dataset that is [n, y, x] as `max` is, or with `rank` 1 [n]. */
static bool read_slice(const Stack *max, const char *name, int rank, guint64 index, hid_t type,
                       void *values, ReticleError *error)
{
    g_autofree char *path = g_strconcat("/entry/data/", name, NULL);
    g_auto(H5Id) dataset = H5Dopen2(max->file, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Dget_space(dataset);
    const hsize_t wanted[3] = {max->size[FRAME], max->size[ROW], max->size[COLUMN]};
    hsize_t size[H5S_MAX_RANK];
    if (H5Sget_simple_extent_dims(space, size, NULL) != rank ||
        memcmp(size, wanted, (size_t)rank * sizeof *size) != 0)
        return RETICLE_FAIL(error, DAMAGED, "%s is absent, or differs in shape from max", path);
    return h5_read_block(dataset, (hsize_t[3]){index}, (hsize_t[3]){1, wanted[1], wanted[2]}, type,
                         values, error) ||
           RETICLE_FAIL_IN(error, "%s", path);
}

static bool read_shadow(const Stack *max, guint64 index, Reader *reader, GstBuffer *projection,
                        ReticleError *error)
{
    if (H5Lexists(max->file, "/entry/data/shadow", H5P_DEFAULT) <= 0)
        return true;
    g_autoptr(GstBuffer) mask =
        gst_reticle_pool_acquire(&reader->pools[1], gst_reticle_layout_pixels(&max->layout), error);
    g_auto(GstReticleBytes) held = {0};
    if (!mask || !gst_reticle_bytes_map(&held, mask, GST_MAP_WRITE) ||
        !read_slice(max, "shadow", 3, index, H5T_NATIVE_UINT8, held.map.data, error))
        return false;
    gst_reticle_shadow_set(projection, mask);
    return true;
}

GstBuffer *projection_file_read(Stack *max, guint64 index, Reader *reader, GstReticleLayout *layout,
                                ReticleError *error)
{
    *layout = max->layout;
    layout->media = GST_RETICLE_MEDIA_PROJECTION;
    if (max->mappings || !reticle_format_info(layout->format)->is_integer) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          PROJECTION_FILE_DATASET " is no plain dataset of integers");
        return NULL;
    }
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(&reader->pools[0], gst_reticle_layout_size(layout), error);
    g_auto(GstReticleFrame) frame = {0};
    GstReticleProjectionFacts facts = {.final = TRUE};
    if (!buffer || !gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    reticle_projection_clear_gaps(&frame.projection);
    if (!stack_read_pixels(max, (Plane){index, 0}, reader, frame.projection.max, error) ||
        !read_slice(max, "sum", 3, index, H5T_NATIVE_INT64, frame.projection.sum, error) ||
        !read_slice(max, "count", 3, index, H5T_NATIVE_UINT32, frame.projection.count, error) ||
        !read_slice(max, "frames", 1, index, H5T_NATIVE_UINT64, &facts.frames, error) ||
        (H5Lexists(max->file, "/entry/data/missing", H5P_DEFAULT) > 0 &&
         !read_slice(max, "missing", 1, index, H5T_NATIVE_UINT64, &facts.missing, error)) ||
        !read_shadow(max, index, reader, buffer, error))
        return NULL;
    g_autoptr(GstStructure) fields = gst_structure_new_empty("hdf5src");
    gst_reticle_result_set_projection(fields, &facts);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
    return g_steal_pointer(&buffer);
}
