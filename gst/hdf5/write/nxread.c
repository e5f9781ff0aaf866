/* Reads fields and attributes of any type that means the same in another file. */
#include "nxread.h"

#include "../datasets.h"

/* HDF5 needs kilobytes of memory for each chunk that one read touches, so a field is read in bands
 * of about this many chunks. */
#define CHUNKS_PER_READ 1024
/* The most chunks in the thinnest possible band, which is one chunk thick. */
#define MAX_CHUNKS_PER_BAND 16384

static guint64 saturating_product(guint64 a, guint64 b)
{
    guint64 product;
    return g_uint64_checked_mul(&product, a, b) ? product : G_MAXUINT64;
}

static guint64 count_bytes(int rank, const hsize_t *shape, size_t element_size)
{
    guint64 size = element_size;
    for (int i = 0; i < rank; i++)
        size = saturating_product(size, shape[i]);
    return size;
}

guint64 nx_field_size(const Node *field)
{
    hsize_t shape[H5S_MAX_RANK];
    const int rank = node_shape(field, shape);
    g_auto(H5Id) type = H5Dget_type(field->id);
    return count_bytes(rank, shape, H5Tget_size(type));
}

/* Whether values of the type hold no addresses, which would be void in another file. */
static bool is_self_contained(hid_t type)
{
    if (H5Tis_variable_str(type) > 0)
        return false;
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_FLOAT:
    case H5T_STRING:
    case H5T_BITFIELD:
    case H5T_OPAQUE:
    case H5T_ENUM:
        return true;
    case H5T_ARRAY: {
        g_auto(H5Id) element = H5Tget_super(type);
        return is_self_contained(element);
    }
    case H5T_COMPOUND:
        for (int i = 0; i < H5Tget_nmembers(type); i++) {
            g_auto(H5Id) member = H5Tget_member_type(type, (unsigned)i);
            if (!is_self_contained(member))
                return false;
        }
        return true;
    default:
        return false;
    }
}

/* Gives the value `size` bytes of zeros out of the budget, and returns them. */
static void *allocate(NxValue *value, guint64 size, NxBudget *budget, ReticleError *error)
{
    void *bytes = size <= budget->n_bytes ? g_try_malloc0(size) : NULL;
    if (!bytes) {
        reticle_error_set(error, RETICLE_ERROR_TOO_LARGE, "it is too large");
        return NULL;
    }
    budget->n_bytes -= size;
    g_clear_pointer(&value->bytes, g_bytes_unref);
    value->bytes = g_bytes_new_take(bytes, size);
    return bytes;
}

/* Sets the value's type and shape, and `*size` to its number of bytes. */
static bool read_header(NxValue *value, hid_t type, hid_t space, guint64 *size, ReticleError *error)
{
    value->type = H5Tcopy(type);
    value->rank = H5Sget_simple_extent_dims(space, value->shape, NULL);
    if (value->type <= 0 || value->rank < 0)
        return RETICLE_FAIL(error, DAMAGED, "it is damaged");
    if (H5Tis_variable_str(type) <= 0 && !is_self_contained(type))
        return RETICLE_FAIL(error, UNSUPPORTED, "its type holds references or varies in length");
    const bool is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
    *size = is_null ? 0 : count_bytes(value->rank, value->shape, H5Tget_size(type));
    return true;
}

/* If the value holds pointers to strings that HDF5 has allocated, frees those, and puts strings of
 * a fixed length in their place. */
static bool fix_string_length(NxValue *value, NxBudget *budget, ReticleError *error)
{
    if (H5Tis_variable_str(value->type) <= 0)
        return true;
    g_autoptr(GBytes) pointers = g_steal_pointer(&value->bytes);
    char *const *strings = g_bytes_get_data(pointers, NULL);
    const size_t n = g_bytes_get_size(pointers) / sizeof *strings;
    size_t length = 1;
    for (size_t i = 0; i < n; i++)
        length = MAX(length, strings[i] ? strlen(strings[i]) + 1 : 0);
    char *texts = allocate(value, saturating_product(n, length), budget, error);
    for (size_t i = 0; i < n; i++) {
        if (texts && strings[i])
            g_strlcpy(texts + i * length, strings[i], length);
        H5free_memory(strings[i]);
    }
    const H5T_cset_t encoding = H5Tget_cset(value->type);
    h5_close(&value->type);
    value->type = H5Tcopy(H5T_C_S1);
    H5Tset_size(value->type, length);
    H5Tset_cset(value->type, encoding);
    return texts != NULL;
}

bool nx_read_attribute(const Node *node, const char *name, NxBudget *budget, NxValue *value,
                       ReticleError *error)
{
    g_auto(H5Id) attribute = H5Aopen(node->id, name, H5P_DEFAULT);
    g_auto(H5Id) type = H5Aget_type(attribute);
    g_auto(H5Id) space = H5Aget_space(attribute);
    guint64 size;
    if (!read_header(value, type, space, &size, error))
        return false;
    if (size == 0)
        return true;
    void *bytes = allocate(value, size, budget, error);
    if (!bytes)
        return false;
    if (H5Aread(attribute, value->type, bytes) < 0)
        return H5_FAIL(error, DAMAGED, "it cannot be read");
    if (!fix_string_length(value, budget, error))
        return false;
    if (g_bytes_get_size(value->bytes) + strlen(name) > OUTPUT_MAX_ATTRIBUTE_SIZE)
        return RETICLE_FAIL(error, TOO_LARGE, "it is too large for an attribute");
    return true;
}

static herr_t collect_name(hid_t object, const char *name, const H5A_info_t *info, void *names)
{
    g_strv_builder_add(names, name);
    return 0;
}

GStrv nx_list_attributes(const Node *node)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (H5Aiterate2(node->id, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, collect_name, names) < 0)
        return NULL;
    return g_strv_builder_end(names);
}

/* HDF5 reads a virtual dataset whose source is absent as its fill value, with no error. */
static bool check_sources(const Node *field, hid_t properties, ReticleError *error)
{
    size_t n_mappings = 0;
    H5Pget_virtual_count(properties, &n_mappings);
    for (size_t i = 0; i < n_mappings; i++) {
        g_autofree char *file_pattern = links_source_name(H5Pget_virtual_filename, properties, i);
        g_autofree char *path_pattern = links_source_name(H5Pget_virtual_dsetname, properties, i);
        if (!file_pattern || !path_pattern)
            return RETICLE_FAIL(error, DAMAGED, "its list of sources is damaged");
        bool has_block = false;
        g_autofree char *name = links_expand_name(file_pattern, 0, &has_block);
        g_autofree char *path = links_expand_name(path_pattern, 0, &has_block);
        g_autofree char *file = links_resolve_source(field->file_name, name);
        g_auto(Node) source = {0};
        if (!node_open(&source, file, path, error))
            return RETICLE_FAIL_IN(error, "its source %s", file);
        /* HDF5 crashes on virtual datasets that map to each other. */
        g_auto(H5Id) source_properties = H5Dget_create_plist(source.id);
        if (H5Pget_layout(source_properties) == H5D_VIRTUAL)
            return RETICLE_FAIL(error, UNSUPPORTED, "it and its source are both virtual");
    }
    return true;
}

static bool has_detector_codec(hid_t properties)
{
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter == H5_FILTER_BITSHUFFLE || filter == H5_FILTER_LZ4)
            return true;
    }
    return false;
}

/* Detectors compress a flat field as they do their frames. Reading it as a stack needs no plugin.
 */
static bool read_as_stack(const Node *field, NxValue *value, char *bytes, ReticleError *error)
{
    g_auto(Stack) stack = {0};
    if (!datasets_open(&stack, field->file_name, field->path, (StackOptions){0}, error))
        return false;
    h5_close(&value->type);
    value->type = H5Tcopy(h5_type_of(stack.layout.format));
    const guint64 n_planes = stack.n_planes;
    if (gst_reticle_layout_size(&stack.layout) * n_planes != g_bytes_get_size(value->bytes))
        return RETICLE_FAIL(error, UNSUPPORTED, "it has changed, or its type cannot be decoded");
    const size_t plane_size = g_bytes_get_size(value->bytes) / n_planes;
    Reader reader = {0};
    bool read = true;
    for (guint64 i = 0; read && i < n_planes; i++)
        read = stack_read_pixels(&stack, i, &reader, bytes + i * plane_size, error);
    reader_clear(&reader);
    return read;
}

/* Takes a chunked field's chunks out of the budget, and sets `*n_rows` to the rows of one band. */
static bool plan_bands(hid_t properties, const NxValue *value, NxBudget *budget, hsize_t *n_rows,
                       ReticleError *error)
{
    hsize_t chunk[H5S_MAX_RANK];
    if (H5Pget_chunk(properties, H5S_MAX_RANK, chunk) != value->rank || value->rank == 0)
        return RETICLE_FAIL(error, DAMAGED, "it is damaged");
    const guint64 chunk_size = count_bytes(value->rank, chunk, H5Tget_size(value->type));
    if (chunk_size == 0 || chunk_size > budget->n_bytes + g_bytes_get_size(value->bytes))
        return RETICLE_FAIL(error, TOO_LARGE, "its chunks are too large");
    guint64 per_band = 1;
    for (int i = 1; i < value->rank; i++)
        per_band *= (value->shape[i] - 1) / chunk[i] + 1;
    const guint64 n_chunks = per_band * ((value->shape[0] - 1) / chunk[0] + 1);
    if (per_band > MAX_CHUNKS_PER_BAND || n_chunks > budget->n_chunks)
        return RETICLE_FAIL(error, TOO_LARGE, "it has too many chunks");
    budget->n_chunks -= n_chunks;
    *n_rows = chunk[0] * MAX(CHUNKS_PER_READ / per_band, 1);
    return true;
}

static bool read_in_bands(hid_t dataset, const NxValue *value, hsize_t n_rows, char *bytes,
                          ReticleError *error)
{
    const size_t row_size = g_bytes_get_size(value->bytes) / value->shape[0];
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    memcpy(count, value->shape, sizeof count);
    for (; start[0] < value->shape[0]; start[0] += n_rows) {
        count[0] = MIN(n_rows, value->shape[0] - start[0]);
        if (!h5_read_block(dataset, start, count, value->type, bytes + start[0] * row_size, error))
            return false;
    }
    return true;
}

static bool read_elements(const Node *field, NxBudget *budget, NxValue *value, void *bytes,
                          ReticleError *error)
{
    g_auto(H5Id) properties = H5Dget_create_plist(field->id);
    const H5D_layout_t layout = H5Pget_layout(properties);
    /* HDF5 looks for such files in the current folder, where they may be another run's. */
    if (H5Pget_external_count(properties) > 0)
        return RETICLE_FAIL(error, UNSUPPORTED, "its values are in raw files");
    if (layout == H5D_VIRTUAL && !check_sources(field, properties, error))
        return false;
    if (layout != H5D_CHUNKED) {
        if (H5Dread(field->id, value->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes) < 0)
            return H5_FAIL(error, DAMAGED, "it cannot be read");
        return true;
    }

    hsize_t n_rows;
    if (!plan_bands(properties, value, budget, &n_rows, error))
        return false;
    ReticleFormat format;
    if (has_detector_codec(properties) && value->rank >= 2 && h5_format_of(value->type, &format))
        return read_as_stack(field, value, bytes, error);
    return read_in_bands(field->id, value, n_rows, bytes, error);
}

bool nx_read_field(const Node *field, NxBudget *budget, NxValue *value, ReticleError *error)
{
    g_auto(H5Id) type = H5Dget_type(field->id);
    g_auto(H5Id) space = H5Dget_space(field->id);
    guint64 size;
    if (!read_header(value, type, space, &size, error))
        return false;
    if (size == 0)
        return true;
    void *bytes = allocate(value, size, budget, error);
    if (!bytes)
        return false;
    const bool read = read_elements(field, budget, value, bytes, error);
    /* This runs after a failure too, to free the strings that were read before it. */
    const bool fixed = fix_string_length(value, budget, read ? error : NULL);
    return read && fixed;
}
