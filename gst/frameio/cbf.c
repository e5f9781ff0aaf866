/* Parses CBF files. A CBF is a CIF text in which one text field is a MIME section:
 *
 *     --CIF-BINARY-FORMAT-SECTION--
 *     Content-Type: application/octet-stream; conversions="x-CBF_BYTE_OFFSET"
 *     X-Binary-Size: 6224641
 *     ...
 *     0C 1A 04 D5, the data, any padding
 *     --CIF-BINARY-FORMAT-SECTION----
 *
 * A miniCBF describes the experiment in another text field, and a full one in imgCIF's items. */
#include "frameio/formats.h"
#include "frameio/imgcif.h"
#include "frameio/keywords.h"

#define BOUNDARY "--CIF-BINARY-FORMAT-SECTION--"
#define LAST_BOUNDARY BOUNDARY "--"
#define DATA_MARK "\x0c\x1a\x04\xd5"
#define MD5_BASE64_LENGTH 24

static Keywords *split_mime_header(ByteSpan section, size_t size)
{
    g_autofree char *text = gst_reticle_byte_span_to_text(section, size);
    /* A line that starts with a space continues the one before it. */
    for (char *at = strchr(text, '\n'); at; at = strchr(at + 1, '\n'))
        if (at[1] == ' ' || at[1] == '\t')
            *at = ' ';
    Keywords *fields = keywords_new();
    keywords_add(fields, g_strdelimit(text, "\"\r", ' '), ':', "\n");
    return fields;
}

static bool read_type(const Keywords *mime, FrameHeader *header, ReticleError *error)
{
    static const PixelType types[] = {
        {"signed 8-bit integer", 'i', 1},
        {"unsigned 8-bit integer", 'u', 1},
        {"signed 16-bit integer", 'i', 2},
        {"unsigned 16-bit integer", 'u', 2},
        {"signed 32-bit integer", 'i', 4},
        {"unsigned 32-bit integer", 'u', 4},
        {"signed 64-bit integer", 'i', 8},
        {"unsigned 64-bit integer", 'u', 8},
        {"signed 32-bit real IEEE", 'f', 4},
        {"signed 64-bit real IEEE", 'f', 8},
        {0},
    };
    const char *type = keywords_get(mime, "X-Binary-Element-Type");
    header->storage.big_endian = keywords_is(mime, "X-Binary-Element-Byte-Order", "BIG_ENDIAN");
    return pixel_type_parse(types, type ? type : "signed 32-bit integer", header, error);
}

static bool read_size(const Keywords *mime, const Cif *cif, FrameHeader *header,
                      ReticleError *error)
{
    int64_t width = imgcif_dimension(cif, 1), height = imgcif_dimension(cif, 2), depth = 1;
    if (!keywords_get_count(mime, "X-Binary-Size-Fastest-Dimension", &width, error) ||
        !keywords_get_count(mime, "X-Binary-Size-Second-Dimension", &height, error) ||
        !keywords_get_count(mime, "X-Binary-Size-Third-Dimension", &depth, error))
        return false;
    if (depth > 1)
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    if (width == 0 || height == 0)
        return RETICLE_FAIL(error, DAMAGED, "its header does not give the frame's size");
    if (!frame_header_set_size(header, width, height, error))
        return false;
    int64_t n_elements = width * height;
    if (!keywords_get_count(mime, "X-Binary-Number-of-Elements", &n_elements, error))
        return false;
    if (n_elements != width * height)
        return RETICLE_FAIL(error, DAMAGED,
                            "its header gives %dx%d pixels, but %" G_GINT64_FORMAT " elements",
                            header->width, header->height, n_elements);
    return true;
}

static bool read_packing(const Keywords *mime, ByteSpan data, FrameHeader *header,
                         ReticleError *error)
{
    g_autoptr(Keywords) parameters = keywords_new();
    const char *content_type = keywords_get(mime, "Content-Type");
    keywords_add(parameters, content_type ? content_type : "", '=', ";");
    const char *packing = keywords_get(parameters, "conversions");
    if (!packing || keywords_is(parameters, "conversions", "x-CBF_NONE"))
        return frame_header_set_raw_data(header, data, 0, error);
    if (!keywords_is(parameters, "conversions", "x-CBF_BYTE_OFFSET"))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "its packing, %.40s, cannot be read; CBFlib's cif2cbf -c byte_offset "
                            "converts it",
                            packing);
    if (!reticle_format_info(header->format)->is_integer || header->storage.big_endian)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "its packing, byte offsets of floats or in big-endian order, cannot be "
                            "read");
    /* This keeps a wrong header from causing a huge allocation. */
    if (data.size < (size_t)header->width * (size_t)header->height)
        return RETICLE_FAIL(
            error, DAMAGED,
            "its header disagrees with its data: %zu bytes cannot hold %dx%d pixels", data.size,
            header->width, header->height);
    header->packing = PACKING_BYTE_OFFSET;
    header->data = data;
    return true;
}

/* A digest that is malformed stays zero, and so fails the check like any other wrong one. */
static void read_md5(const Keywords *mime, FrameHeader *header)
{
    const char *text = keywords_get(mime, "Content-MD5");
    header->has_md5 = text && *text;
    if (!text || strlen(text) != MD5_BASE64_LENGTH)
        return;
    gsize size;
    g_autofree guchar *digest = g_base64_decode(text, &size);
    if (size == RETICLE_MD5_SIZE)
        memcpy(header->md5, digest, size);
}

/* Parses the text before and after the binary section as one. */
static Cif *parse_text(ByteSpan before, ByteSpan after)
{
    after = byte_span_from(
        after, MIN(byte_span_find(after, LAST_BOUNDARY) + strlen(LAST_BOUNDARY), after.size));
    g_autofree char *head = gst_reticle_byte_span_to_text(before, before.size);
    g_autofree char *tail = gst_reticle_byte_span_to_text(after, after.size);
    g_autofree char *text = g_strconcat(head, tail, NULL);
    return cif_parse(text);
}

static void read_experiment(const Cif *cif, FrameHeader *header)
{
    const char *convention = cif_get(cif, "_array_data.header_convention", 0);
    const char *contents = cif_get(cif, "_array_data.header_contents", 0);
    /* SLS_1.0 and SLS_1.1 are the first conventions of the PILATUS. */
    if (convention && g_str_has_prefix(convention, "SLS"))
        convention = "PILATUS";
    frame_header_note_detector(header, convention);
    /* Before there was an item for the detector's lines, they were comments of the CIF. */
    g_autofree char *text = gst_reticle_byte_span_to_text(header->text, header->text.size);
    pilatus_read_header(contents ? contents : text, header);
    imgcif_read_header(cif, header);
}

bool cbf_parse(ByteSpan file, FrameHeader *header, ReticleError *error)
{
    const size_t text_size = byte_span_find(file, BOUNDARY);
    const ByteSpan section = byte_span_from(file, text_size);
    const size_t mime_size = byte_span_find(section, DATA_MARK);
    g_autoptr(Keywords) mime = split_mime_header(section, mime_size);
    const char *encoding = keywords_get(mime, "Content-Transfer-Encoding");
    if (encoding && keywords_get(mime, "X-Binary-Size") &&
        !keywords_is(mime, "Content-Transfer-Encoding", "BINARY"))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "its encoding, %.40s, cannot be read; CBFlib's cif2cbf -e none "
                            "converts it",
                            encoding);
    if (mime_size == section.size)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is cut off in its header, or has no binary section");

    const ByteSpan rest = byte_span_from(section, mime_size + strlen(DATA_MARK));
    int64_t data_size;
    if (!keywords_require_count(mime, "X-Binary-Size", &data_size, error))
        return false;
    if ((size_t)data_size > rest.size)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is cut off: it has %zu of the %" G_GINT64_FORMAT
                            " bytes of data that its header gives",
                            rest.size, data_size);
    const ByteSpan after = byte_span_from(rest, (size_t)data_size);
    if (byte_span_find(after, "X-Binary-Size:") < after.size)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it holds several frames or panels, and only files of one can be read");

    g_autoptr(Cif) cif = parse_text((ByteSpan){file.data, text_size}, after);
    if (!read_type(mime, header, error) || !read_size(mime, cif, header, error) ||
        !read_packing(mime, (ByteSpan){rest.data, (size_t)data_size}, header, error))
        return false;
    header->text = (ByteSpan){file.data, text_size + mime_size};
    read_md5(mime, header);
    read_experiment(cif, header);
    return true;
}
