/* Parses NumPy's .npy files of two dimensions. The header is a Python dictionary:
 *
 *     {'descr': '<u2', 'fortran_order': False, 'shape': (1043, 981), }
 */
#include "frameio/formats.h"

#define VERSION_OFFSET 6
#define LENGTH_OFFSET 8

/* Returns the text from the value of `key` on, without an opening quotation mark, or "". */
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, "'\": ");
}

static bool read_type(const char *type, FrameHeader *header, ReticleError *error)
{
    const size_t length = strcspn(type, "'\"");
    if (length == 3 && strchr("<>|=", type[0]) && g_ascii_isdigit(type[2])) {
        header->storage.big_endian = type[0] == '>';
        const char kind = (char)(type[1] == 'b' ? 'u' : type[1]);
        if (strchr("uif", kind) && frame_header_set_format(header, kind, (size_t)(type[2] - '0')))
            return true;
    }
    return RETICLE_FAIL(error, UNSUPPORTED, "pixels of the type \"%.*s\" cannot be read",
                        (int)MIN(length, 40), type);
}

static bool read_shape(const char *shape, FrameHeader *header, ReticleError *error)
{
    if (*shape != '(')
        return RETICLE_FAIL(error, DAMAGED, "its header has no shape");
    int64_t height = 1, width = 1;
    int rank = 0;
    /* Python 2 wrote an L after each number. */
    for (const char *at = shape + strspn(shape, "( "); g_ascii_isdigit(*at); rank++) {
        if (height != 1)
            return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
        char *end;
        height = width;
        width = g_ascii_strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    if (rank < 2)
        return RETICLE_FAIL(error, UNSUPPORTED, "its array has fewer than two dimensions");
    return frame_header_set_size(header, width, height, error);
}

bool npy_parse(ByteSpan file, FrameHeader *header, ReticleError *error)
{
    uint32_t length = 0;
    if (file.size < LENGTH_OFFSET + sizeof length)
        return RETICLE_FAIL(error, DAMAGED, "it is cut off in its header");
    const size_t length_size = file.data[VERSION_OFFSET] == 1 ? 2 : 4;
    memcpy(&length, file.data + LENGTH_OFFSET, length_size);
    const ByteSpan rest = byte_span_from(file, LENGTH_OFFSET + length_size);
    if (length > rest.size)
        return RETICLE_FAIL(error, DAMAGED, "it is cut off in its header");
    header->text = (ByteSpan){rest.data, length};
    g_autofree char *text = gst_reticle_byte_span_to_text(rest, length);
    header->storage.by_columns = g_str_has_prefix(value_of(text, "fortran_order"), "True");
    return read_type(value_of(text, "descr"), header, error) &&
           read_shape(value_of(text, "shape"), header, error) &&
           frame_header_set_raw_data(header, byte_span_from(rest, length), 0, error);
}
