/* Tells the per-frame fields of a source from the others, by their shapes, names and classes. */
#include "nxscan.h"

#include "../nexus.h"

static bool is_image(const NxScan *scan, const hsize_t shape[2])
{
    return shape[0] == (hsize_t)scan->height && shape[1] == (hsize_t)scan->width;
}

/* Whether a field has one image for each module, where the frames have that too. */
static bool is_module_stack(const NxScan *scan, int rank, const hsize_t *shape)
{
    return scan->n_modules > 1 && rank == 3 && shape[0] == (hsize_t)scan->n_modules &&
           is_image(scan, shape + 1);
}

/* NeXus does not mark per-frame fields, so they are known by their length. These fields have a
 * length of their own, which may equal the number of frames by chance. */
static bool has_own_length(const NxScan *scan, const Node *group, const char *name, int rank,
                           const hsize_t *shape)
{
    g_autofree char *nexus_class = h5_read_string_attribute(group->id, "NX_class");
    if (NX_MATCHES(nexus_class, "NXdetector_module", "NXdetector_group", "NXdetector_channel",
                   "NX*geometry", "NXtranslation", "NXorientation", "NXshape", "NXlog", "NXnote"))
        return true;
    if (NX_MATCHES(name, "data_origin", "data_size", "*pixel_mask*", "flatfield*", "*_table"))
        return true;
    if (rank == 2 && is_image(scan, shape))
        return true;
    if (is_module_stack(scan, rank, shape))
        return true;
    /* These are per-frame only if they have one more dimension than a single value has. */
    if (NX_MATCHES(name, "*_matrix"))
        return rank <= 2;
    if (NX_MATCHES(name, "incident_beam_size", "extent", "*_stokes", "unit_cell*", "*_weights",
                   "threshold_energy", "sample_orientation"))
        return rank == 1;
    /* A field with weights is a spectrum. */
    g_autofree char *weights = g_strconcat(name, "_weights", NULL);
    return rank == 1 && node_has_link(group, weights);
}

bool nx_is_axis(const Node *group, const Node *field)
{
    return H5Aexists(field->id, "transformation_type") > 0 ||
           nexus_is_class(group, "NXtransformations");
}

static bool is_frame_count(const NxScan *scan, hsize_t length)
{
    return length == scan->n_frames || length == scan->n_planned ||
           (scan->rank == 1 && length == scan->shape[0]);
}

static bool is_extendible(const Node *field)
{
    g_auto(H5Id) space = H5Dget_space(field->id);
    hsize_t shape[H5S_MAX_RANK], max_shape[H5S_MAX_RANK];
    return H5Sget_simple_extent_dims(space, shape, max_shape) > 0 && max_shape[0] > shape[0];
}

/* Returns the dimension of a raster scan along which an axis runs, or -1 if that is not certain. */
static int find_scan_dimension(const NxScan *scan, const char *name, hsize_t length)
{
    g_autofree char *attribute = g_strconcat(name, "_indices", NULL);
    g_auto(H5Id) indices = H5Aopen(scan->data->id, attribute, H5P_DEFAULT);
    g_auto(H5Id) space = H5Aget_space(indices);
    int dimension = -1;
    if (H5Sget_simple_extent_npoints(space) == 1 &&
        H5Aread(indices, H5T_NATIVE_INT, &dimension) >= 0 && dimension >= 0 &&
        dimension < scan->rank && scan->shape[dimension] == length)
        return dimension;
    int n_candidates = 0;
    for (int i = 0; i < scan->rank; i++) {
        if (scan->shape[i] == length) {
            dimension = i;
            n_candidates++;
        }
    }
    return n_candidates == 1 ? dimension : -1;
}

bool nx_scan_classify(const NxScan *scan, const Node *group, const Node *field, const char *name,
                      int *n_frame_axes, guint64 *frames_per_row, ReticleError *error)
{
    hsize_t shape[H5S_MAX_RANK];
    const int rank = node_shape(field, shape);
    if (rank == 0)
        return true;
    if (H5Aexists(field->id, NX_PER_FRAME_ATTRIBUTE) > 0) {
        *n_frame_axes = 1;
        return true;
    }
    /* A single value holds for every frame. */
    const bool is_single = shape[0] == 1 && (rank == 1 || scan->rank == 1);
    if (is_single || has_own_length(scan, group, name, rank, shape))
        return true;
    if (scan->rank > 1 && rank >= scan->rank &&
        memcmp(shape, scan->shape, (size_t)scan->rank * sizeof *shape) == 0) {
        *n_frame_axes = scan->rank;
        return true;
    }
    const bool moves = rank == 1 && nx_is_axis(group, field);
    if (moves && scan->is_later_part)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it is not known where in the scan `dataset` starts");
    if (is_frame_count(scan, shape[0]) || (scan->is_growing && is_extendible(field)) ||
        (moves && scan->rank == 1)) {
        *n_frame_axes = 1;
        return true;
    }
    const bool is_plotted = rank == 1 && group == scan->data && scan->rank > 1;
    if (!moves && !is_plotted)
        return true;

    const int dimension = find_scan_dimension(scan, name, shape[0]);
    if (dimension < 0 && moves)
        return RETICLE_FAIL(error, UNSUPPORTED, "its dimension of the scan is not known");
    if (dimension < 0)
        return true;
    *n_frame_axes = 1;
    *frames_per_row = 1;
    for (int i = dimension + 1; i < scan->rank; i++)
        *frames_per_row *= scan->shape[i];
    return true;
}

bool nx_scan_holds_frames(const NxScan *scan, const Node *field)
{
    hsize_t shape[H5S_MAX_RANK];
    const int rank = node_shape(field, shape);
    if (rank < 3 || !is_image(scan, shape + rank - 2) || is_module_stack(scan, rank, shape))
        return false;
    return is_frame_count(scan, shape[0]) || shape[0] == scan->shape[0] ||
           (scan->is_growing && is_extendible(field));
}

bool nx_sums_up_an_axis(const Node *group, const char *name)
{
    static const char *const suffixes[] = {"_start", "_increment", "_range_total"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (!g_str_has_suffix(name, suffixes[i]))
            continue;
        g_autofree char *axis = g_strndup(name, strlen(name) - strlen(suffixes[i]));
        return NX_MATCHES(axis, "omega", "phi", "chi", "kappa", "two_theta") ||
               (*axis && node_has_link(group, axis));
    }
    return false;
}

/* The copy's frames have their modules one below the other, where the source has a dimension for
 * them. This rewrites a module's [module, y, x] as [y, x]. */
static void remove_module_index(const NxScan *scan, const char *name, NxValue *value)
{
    if (value->rank != 1 || value->shape[0] != 3 || H5Tget_class(value->type) != H5T_INTEGER ||
        H5Tget_size(value->type) > sizeof(gint32) * 2)
        return;
    gint64 room[3];
    memcpy(room, g_bytes_get_data(value->bytes, NULL), g_bytes_get_size(value->bytes));
    if (H5Tconvert(value->type, H5T_NATIVE_INT32, 3, room, NULL, H5P_DEFAULT) < 0)
        return;
    gint32 old[3];
    memcpy(old, room, sizeof old);
    gint64 numbers[2] = {old[1], old[2]};
    if (g_str_equal(name, "data_origin"))
        numbers[0] += (gint64)old[0] * scan->height;
    if (g_str_equal(name, "data_size"))
        numbers[0] *= old[0];
    nx_value_clear(value);
    *value = nx_numbers(H5T_NATIVE_INT64, 2, numbers);
}

void nx_scan_reshape(const NxScan *scan, const char *name, int n_frame_axes, NxValue *value)
{
    /* The copy's frames have one dimension that counts them, whatever the source's had, and
     * none for modules. */
    const int n_merged = is_module_stack(scan, value->rank, value->shape) ? 2 : n_frame_axes;
    for (int i = 1; i < n_merged; i++) {
        value->shape[0] *= value->shape[1];
        value->rank--;
        memmove(value->shape + 1, value->shape + 2, (size_t)(value->rank - 1) * sizeof(hsize_t));
    }
    if (scan->n_modules > 1 && NX_MATCHES(name, "data_origin", "data_size", "data_stride"))
        remove_module_index(scan, name, value);
}

void nx_scan_read_shape(NxScan *scan, const Node *data)
{
    scan->data = data;
    g_autofree char *signal = nexus_signal(scan->data);
    g_auto(Node) frames = {0};
    hsize_t *shape = scan->shape;
    int rank = 0;
    if (node_open_at(&frames, scan->data, signal ? signal : "data", NULL))
        rank = node_shape(&frames, shape);
    if (rank < 3)
        shape[0] = scan->n_frames;
    scan->rank = 1;
    guint64 product = shape[0];
    for (int i = 1; i < rank - 2 && product < scan->n_planned; i++) {
        if (!g_uint64_checked_mul(&product, product, shape[i]))
            return;
        if (product == scan->n_planned)
            scan->rank = i + 1;
    }
}
