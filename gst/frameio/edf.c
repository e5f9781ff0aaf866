/* Parses the ESRF Data Format. A file is a sequence of blocks, each of which is a header
 * "{ Name = value ; ... }" that ends its line, and then its data. The geometry is that of the
 * format's keywords for SAXS. */
#include <math.h>

#include "frameio/formats.h"
#include "frameio/keywords.h"

/* Writers may pad a block's data to a multiple of this many bytes. */
#define BLOCK_BOUNDARY 512

static ByteSpan skip_blanks(ByteSpan bytes)
{
    while (bytes.size > 0 && (bytes.data[0] == '\0' || g_ascii_isspace(bytes.data[0])))
        bytes = byte_span_from(bytes, 1);
    return bytes;
}

/* Adds the keywords of the header that starts `*rest`, and advances that to the block's data. */
static bool read_keywords(ByteSpan *rest, Keywords *keywords, ReticleError *error)
{
    *rest = skip_blanks(*rest);
    const size_t limit = MIN(rest->size, FRAME_HEADER_MAX_TEXT);
    for (size_t end = 1; end < limit; end++) {
        const ByteSpan from_end = byte_span_from(*rest, end);
        if (!byte_span_has_prefix(from_end, "}\n") && !byte_span_has_prefix(from_end, "}\r\n"))
            continue;
        g_autofree char *text = gst_reticle_byte_span_to_text(byte_span_from(*rest, 1), end - 1);
        keywords_add(keywords, text, '=', ";");
        *rest = byte_span_from(from_end, byte_span_find(from_end, "\n") + 1);
        return true;
    }
    return RETICLE_FAIL(error, DAMAGED, "it is cut off in its header");
}

static bool read_layout(const Keywords *keywords, FrameHeader *header, ReticleError *error)
{
    static const PixelType types[] = {
        {"SignedByte", 'i', 1},
        {"Signed8", 'i', 1},
        {"UnsignedByte", 'u', 1},
        {"Unsigned8", 'u', 1},
        {"SignedShort", 'i', 2},
        {"Signed16", 'i', 2},
        {"UnsignedShort", 'u', 2},
        {"Unsigned16", 'u', 2},
        {"UnsignedShortInteger", 'u', 2},
        {"SignedInteger", 'i', 4},
        {"Signed32", 'i', 4},
        {"SignedLong", 'i', 4},
        {"Unsigned32", 'u', 4},
        {"UnsignedInteger", 'u', 4},
        {"UnsignedLong", 'u', 4},
        {"Signed64", 'i', 8},
        {"Unsigned64", 'u', 8},
        {"FloatValue", 'f', 4},
        {"Float", 'f', 4},
        {"FloatIEEE32", 'f', 4},
        {"Float32", 'f', 4},
        {"DoubleValue", 'f', 8},
        {"Double", 'f', 8},
        {"FloatIEEE64", 'f', 8},
        {"DoubleIEEE64", 'f', 8},
        {0},
    };
    int64_t width, height = 1, depth = 1;
    if (!keywords_require_count(keywords, "Dim_1", &width, error) ||
        !keywords_get_count(keywords, "Dim_2", &height, error) ||
        !keywords_get_count(keywords, "Dim_3", &depth, error))
        return false;
    if (depth > 1)
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    const char *type = keywords_get(keywords, "DataType");
    if (!frame_header_set_size(header, width, height, error) ||
        !pixel_type_parse(types, type ? type : "UnsignedShort", header, error))
        return false;
    header->storage.big_endian = keywords_is(keywords, "ByteOrder", "HighByteFirst");
    if (!header->storage.big_endian && !keywords_is(keywords, "ByteOrder", "LowByteFirst") &&
        reticle_format_info(header->format)->size > 1)
        return RETICLE_FAIL(error, DAMAGED,
                            "its header has no ByteOrder of LowByteFirst or HighByteFirst");
    return true;
}

/* Takes the block's data from the start of `*rest`, and advances that to the block's end. */
static bool read_data(const Keywords *keywords, ByteSpan *rest, FrameHeader *header,
                      ReticleError *error)
{
    if (keywords_get(keywords, "EDF_BinaryFileName"))
        return RETICLE_FAIL(error, UNSUPPORTED, "its pixels are in another file, %.200s",
                            keywords_get(keywords, "EDF_BinaryFileName"));
    const size_t stored_size = frame_header_stored_size(header);
    int64_t size = (int64_t)stored_size;
    if (!keywords_get_count(keywords, "Size", &size, error) ||
        !keywords_get_count(keywords, "EDF_BinarySize", &size, error))
        return false;
    if ((size_t)size > rest->size)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is cut off: it has %zu of the %" G_GINT64_FORMAT
                            " bytes of data that its header gives",
                            rest->size, size);
    header->data = (ByteSpan){rest->data, (size_t)size};
    *rest = byte_span_from(*rest, (size_t)size);

    const char *name = keywords_get(keywords, "Compression");
    g_autofree char *packing = g_ascii_strdown(name ? name : "", -1);
    if (!*packing || g_str_has_prefix(packing, "no") || g_str_equal(packing, "uncompressed")) {
        const size_t padding = size % BLOCK_BOUNDARY == 0 ? BLOCK_BOUNDARY - 1 : 0;
        return frame_header_set_raw_data(header, header->data, padding, error);
    }
    if (g_str_has_prefix(packing, "gz"))
        header->packing = PACKING_GZIP;
    else if (g_str_has_prefix(packing, "bz"))
        header->packing = PACKING_BZIP2;
    else if (g_str_equal(packing, "z") || g_str_equal(packing, "zlib") ||
             g_str_equal(packing, "zcompression"))
        header->packing = PACKING_ZLIB;
    else
        return RETICLE_FAIL(error, UNSUPPORTED, "its packing, %.40s, cannot be read", name);
    return true;
}

/* A frame may be followed by a block of its variances, whose id has "Error" in place of "Psd". */
static bool check_rest(ByteSpan rest, ReticleError *error)
{
    rest = skip_blanks(rest);
    if (rest.size == 0)
        return true;
    if (rest.data[0] != '{')
        return RETICLE_FAIL(error, DAMAGED,
                            "its header disagrees with its data: %zu bytes follow the frame",
                            rest.size);
    g_autoptr(Keywords) keywords = keywords_new();
    int64_t size = 0;
    if (!read_keywords(&rest, keywords, error) ||
        !keywords_get_count(keywords, "EDF_BinarySize", &size, error))
        return false;
    const char *id = keywords_get(keywords, "EDF_DataBlockID");
    if (!id || !strstr(id, ".Error") ||
        skip_blanks(byte_span_from(rest, MIN((size_t)size, rest.size))).size > 0)
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    return true;
}

/* Pixels within DDummy of Dummy have no reading. A Dummy that is itself within DDummy of 0 means
 * that there are none. */
static void read_dummy(const Keywords *keywords, FrameHeader *header)
{
    const ReticleFormatInfo *format = reticle_format_info(header->format);
    const double dummy = keywords_get_quantity(keywords, "Dummy", NULL, header);
    const double tolerance = fmax(keywords_get_quantity(keywords, "DDummy", NULL, header), 0);
    if (!(fabs(dummy) > tolerance))
        return;
    const double lowest = ceil(dummy - tolerance), highest = floor(dummy + tolerance);
    if (format->is_integer &&
        (highest < (double)format->lowest || lowest > (double)format->highest))
        return;
    /* A lone -1 or -2 is a PILATUS's mark, and the other of the two is then one as well. */
    if (format->is_integer && lowest == highest && (dummy > 0 || dummy < -2)) {
        header->has_sentinel = true;
        header->sentinel = (ReticleSentinel){true, (int64_t)lowest};
    } else if (dummy < 0) {
        /* A float's dummy is rounded to single precision, and the limit must lie above that. */
        const double limit = format->is_integer ? highest + 1 : (dummy + tolerance) * (1 - 1e-6);
        header->underload_value = fmax(header->underload_value, limit);
    } else {
        frame_header_warn(header, "pixels with its header's Dummy value are taken as readings; set "
                                  "max-valid to leave them out");
    }
}

/* Center counts pixels from the corner of the whole detector, and Offset is the frame's position on
 * it. */
static double read_centre(const Keywords *keywords, const char *centre, const char *offset,
                          FrameHeader *header)
{
    const double origin = keywords_get_quantity(keywords, offset, "pixels", header);
    return keywords_get_quantity(keywords, centre, "pixels", header) - (isnan(origin) ? 0 : origin);
}

static void read_experiment(const Keywords *keywords, FrameHeader *header)
{
    header->beam_x = read_centre(keywords, "Center_1", "Offset_1", header);
    header->beam_y = read_centre(keywords, "Center_2", "Offset_2", header);
    header->pixel_size_x = keywords_get_quantity(keywords, "PSize_1", "m", header);
    header->pixel_size_y = keywords_get_quantity(keywords, "PSize_2", "m", header);
    header->distance = keywords_get_quantity(keywords, "SampleDistance", "m", header);
    header->wavelength = keywords_get_quantity(keywords, "WaveLength", "m", header) * 1e10;
    /* The keyword is common outside SAXS too, and is then in a unit of the beamline's choice. */
    if (header->wavelength > 1e4) {
        header->wavelength = NAN;
        frame_header_warn(header, "its header's WaveLength is not in metres, and is not used");
    }
    header->count_time = keywords_get_quantity(
        keywords, keywords_get(keywords, "ExposureTime") ? "ExposureTime" : "count_time", "s",
        header);
    static const char *const names[] = {"DetectorModel", "DetectorName", "DetectorInfo",
                                        "DetectorType", "Detector"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        frame_header_note_detector(header, keywords_get(keywords, names[i]));
    read_dummy(keywords, header);
}

bool edf_parse(ByteSpan file, FrameHeader *header, ReticleError *error)
{
    g_autoptr(Keywords) keywords = keywords_new();
    ByteSpan rest = file;
    if (!read_keywords(&rest, keywords, error))
        return false;
    /* A general header has no data, and gives the defaults of the blocks after it. */
    if (keywords_get(keywords, "EDF_DataFormatVersion") &&
        !keywords_get(keywords, "EDF_DataBlockID") &&
        byte_span_has_prefix(skip_blanks(rest), "{")) {
        g_hash_table_remove(keywords, "EDF_BinarySize");
        g_hash_table_remove(keywords, "Size");
        if (!read_keywords(&rest, keywords, error))
            return false;
    }
    header->text = (ByteSpan){file.data, file.size - rest.size};
    if (!read_layout(keywords, header, error) || !read_data(keywords, &rest, header, error) ||
        !check_rest(rest, error))
        return false;
    read_experiment(keywords, header);
    return true;
}
