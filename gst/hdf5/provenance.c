/* Loads the datasets of /entry/accounting, which base/recording.c and meta/provenance.c parse. */
#include "provenance.h"

#include "core/memory.h"
#include "meta/provenance.h"
#include "nexus.h"

typedef ReticleScratch Memory;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Memory, reticle_scratch_clear)

/* The texts by which NXmx and DECTRIS's firmware tell one acquisition from another. */
static const char *const identifier_paths[] = {
    "/entry/entry_identifier",
    "/entry/entry_identifier_uuid",
    "/entry/start_time",
    "/entry/instrument/detector/detector_number",
    "/entry/instrument/detector/serial_number",
    "/entry/instrument/detector/detectorSpecific/data_collection_date",
};

static char *read_identifiers(hid_t file)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(identifier_paths); i++) {
        g_auto(GStrv) strings = h5_read_strings(file, identifier_paths[i]);
        g_string_append_printf(text, "%s\n", strings[0] ? strings[0] : "");
    }
    return g_string_free(text, FALSE);
}

/* Reads a whole dataset of the shape [n] if `n_columns` is 0, and [n, n_columns] otherwise, into
 * `memory`. Returns its values followed by a zero byte, or NULL. */
static void *read_rows(hid_t file, const char *path, hid_t type, hsize_t n_columns, Memory *memory,
                       guint64 *n_rows, ReticleError *error)
{
    g_auto(H5Id) dataset = H5Dopen2(file, path, H5P_DEFAULT);
    if (dataset <= 0) {
        (void)H5_FAIL(error, DAMAGED, "it cannot be opened");
        return NULL;
    }
    g_auto(H5Id) space = H5Dget_space(dataset);
    hsize_t size[H5S_MAX_RANK] = {0};
    const size_t row_size = H5Tget_size(type) * MAX(n_columns, 1);
    if (H5Sget_simple_extent_dims(space, size, NULL) != (n_columns ? 2 : 1) ||
        size[1] != n_columns || size[0] >= G_MAXINT) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "it has the wrong shape");
        return NULL;
    }
    char *values = reticle_scratch_reserve(memory, size[0] + 1, row_size, error);
    if (!values ||
        (size[0] > 0 && !h5_read_block(dataset, (hsize_t[]){0, 0}, size, type, values, error)))
        return NULL;
    values[size[0] * row_size] = '\0';
    *n_rows = size[0];
    return values;
}

/* The accounting may be ahead of the pixels. It may be behind them only while it is being written.
 */
static bool limit_to_rows(GstReticleRunInfo *info, guint64 n_rows, bool following,
                          ReticleError *error)
{
    if (n_rows >= info->n_frames)
        return true;
    if (n_rows == 0 || !(following || info->being_written))
        return RETICLE_FAIL(error, DAMAGED,
                            "it covers only %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
                            " images; set dataset to read them without it",
                            n_rows, info->n_frames);
    info->n_frames = n_rows;
    return true;
}

static bool read_lines(Provenance *provenance, hid_t file, bool following, GstReticleRunInfo *info,
                       ReticleError *error)
{
    guint64 size;
    g_auto(Memory) memory = {0};
    char *text = read_rows(file, ACCOUNTING_PROVENANCE, H5T_NATIVE_UINT8, 0, &memory, &size, error);
    if (!text)
        return false;
    /* Whatever follows the last newline is unfinished. */
    while (size > 0 && text[size - 1] != '\n')
        text[--size] = '\0';
    if (!g_utf8_validate_len(text, size, NULL))
        return RETICLE_FAIL(error, DAMAGED, "it is not text");
    provenance->lines = g_strsplit(text, "\n", 0);
    return limit_to_rows(info, size > 0 ? g_strv_length(provenance->lines) - 1 : 0, following,
                         error);
}

static bool read_recording(Provenance *provenance, hid_t file, bool following,
                           GstReticleRunInfo *info, ReticleError *error)
{
    guint64 n_rows, log_size;
    g_auto(Memory) table_memory = {0};
    g_auto(Memory) log_memory = {0};
    const GstReticleRecordedFrame *frames =
        read_rows(file, ACCOUNTING_FRAMES, H5T_NATIVE_INT64, ACCOUNTING_COLUMNS, &table_memory,
                  &n_rows, error);
    if (!frames || !limit_to_rows(info, n_rows, following, error))
        return RETICLE_FAIL_IN(error, ACCOUNTING_FRAMES);
    const char *log =
        read_rows(file, ACCOUNTING_SERIES, H5T_NATIVE_UINT8, 0, &log_memory, &log_size, error);
    if (!log)
        return RETICLE_FAIL_IN(error, ACCOUNTING_SERIES);
    provenance->recording =
        gst_reticle_recording_parse(log, log_size, frames, info->n_frames, error);
    if (!provenance->recording)
        return RETICLE_FAIL_IN(error, ACCOUNTING_GROUP);

    /* The recording knows what is missing better than a plan that was copied from its source. */
    info->recording = provenance->recording;
    info->n_missing = 0;
    info->may_grow = !gst_reticle_recording_is_closed(info->recording);
    info->warning.code = RETICLE_ERROR_NONE;
    if (gst_reticle_recording_is_cut_off(info->recording) && (info->may_grow || !following))
        reticle_error_set(&info->warning, RETICLE_ERROR_NOT_FOUND,
                          "%s: the recording ends after %" G_GUINT64_FORMAT
                          " frames, in the middle of a series",
                          info->location, info->n_frames);
    return true;
}

static bool read_first_rows(Provenance *provenance, hid_t file, GstReticleRunInfo *info,
                            ReticleError *error)
{
    if (H5Lexists(file, NEXUS_SERIES_FIRST_ROWS, H5P_DEFAULT) == 0)
        return true;
    guint64 n;
    g_auto(Memory) memory = {0};
    const guint64 *rows =
        read_rows(file, NEXUS_SERIES_FIRST_ROWS, H5T_NATIVE_UINT64, 0, &memory, &n, error);
    if (!rows)
        return RETICLE_FAIL_IN(error, NEXUS_SERIES_FIRST_ROWS);
    provenance->first_rows = g_array_new(FALSE, FALSE, sizeof *rows);
    info->first_rows = g_array_append_vals(provenance->first_rows, rows, (guint)n);
    return true;
}

bool provenance_read(Provenance *provenance, hid_t file, bool is_whole_file, bool following,
                     GstReticleRunInfo *info, ReticleError *error)
{
    info->identifiers = provenance->identifiers = read_identifiers(file);
    /* A master file may link to the /entry of one of our files, and so to its accounting too. */
    if (!is_whole_file || H5Aexists(file, H5_VERSION_ATTRIBUTE) <= 0 ||
        H5Lexists(file, ACCOUNTING_GROUP, H5P_DEFAULT) <= 0)
        return true;
    if (!read_first_rows(provenance, file, info, error))
        return false;
    if (!info->has_projections)
        return read_recording(provenance, file, following, info, error);
    if (!read_lines(provenance, file, following, info, error))
        return RETICLE_FAIL_IN(error, ACCOUNTING_PROVENANCE);
    return true;
}

void provenance_clear(Provenance *provenance)
{
    g_clear_pointer(&provenance->recording, gst_reticle_recording_free);
    g_clear_pointer(&provenance->first_rows, g_array_unref);
    g_clear_pointer(&provenance->lines, g_strfreev);
    g_clear_pointer(&provenance->identifiers, g_free);
}

void provenance_attach(const Provenance *provenance, guint64 index, GstBuffer *projection)
{
    if (provenance->lines && provenance->lines[index][0])
        gst_reticle_provenance_set_text(projection, provenance->lines[index]);
}
