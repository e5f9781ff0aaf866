/* Encodes a mask in memory, and then writes it through a temporary file. */
#include "frameio/maskfile.h"

#include <tiffio.h>

#include "base/files.h"
#include "frameio/framefile.h"
#include "mask/mask.h"

/* The headers of EDF and .npy are padded to a multiple of these sizes, in bytes. */
#define EDF_BLOCK 512
#define NPY_BLOCK 64

typedef struct {
    const uint8_t *pixels;
    int width, height;
    size_t size;
} Mask;

typedef bool (*Encoder)(const Mask *mask, GString *file, ReticleError *error);

/* Appends spaces and `end`, so that the file's length becomes a multiple of `block`. */
static void pad_header(GString *file, size_t block, const char *end)
{
    while ((file->len + strlen(end)) % block != 0)
        g_string_append_c(file, ' ');
    g_string_append(file, end);
}

static bool encode_edf(const Mask *mask, GString *file, ReticleError *error)
{
    g_string_printf(file,
                    "{\nHeaderID = EH:000001:000000:000000 ;\nImage = 1 ;\n"
                    "ByteOrder = LowByteFirst ;\nDataType = UnsignedByte ;\n"
                    "Dim_1 = %d ;\nDim_2 = %d ;\nSize = %zu ;\n",
                    mask->width, mask->height, mask->size);
    pad_header(file, EDF_BLOCK, "}\n");
    g_string_append_len(file, (const char *)mask->pixels, (gssize)mask->size);
    return true;
}

/* The file starts with a signature, the version 1.0, and the length of the rest of the header. */
static bool encode_npy(const Mask *mask, GString *file, ReticleError *error)
{
    static const char start[10] = "\x93NUMPY\1";
    g_string_append_len(file, start, sizeof start);
    g_string_append_printf(file, "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d), }",
                           mask->height, mask->width);
    pad_header(file, NPY_BLOCK, "\n");
    const guint16 length = GUINT16_TO_LE((guint16)(file->len - sizeof start));
    memcpy(file->str + sizeof start - sizeof length, &length, sizeof length);
    g_string_append_len(file, (const char *)mask->pixels, (gssize)mask->size);
    return true;
}

/* XDS counts pixels from 1, and leaves out those that lie strictly between the two limits. */
static void append_xds_line(void *file, ReticleRect rectangle)
{
    g_string_append_printf(file, "UNTRUSTED_RECTANGLE= %d %d %d %d\n", rectangle.x,
                           rectangle.x + rectangle.width + 1, rectangle.y,
                           rectangle.y + rectangle.height + 1);
}

static bool encode_xds(const Mask *mask, GString *file, ReticleError *error)
{
    g_string_printf(file, "! The masked pixels of a detector of %d by %d pixels.\n", mask->width,
                    mask->height);
    return reticle_mask_to_rectangles(mask->pixels, mask->width, mask->height, append_xds_line,
                                      file, error);
}

/* A file in memory, as libtiff's client. */
typedef struct {
    GString *file;
    toff_t position;
} Destination;

static tmsize_t destination_read(thandle_t handle, void *bytes, tmsize_t size)
{
    return 0;
}

static tmsize_t destination_write(thandle_t handle, void *bytes, tmsize_t size)
{
    Destination *destination = handle;
    while (destination->file->len < destination->position)
        g_string_append_c(destination->file, 0);
    g_string_overwrite_len(destination->file, destination->position, bytes, size);
    destination->position += (toff_t)size;
    return size;
}

static toff_t destination_size(thandle_t handle)
{
    return ((Destination *)handle)->file->len;
}

static toff_t destination_seek(thandle_t handle, toff_t offset, int whence)
{
    Destination *destination = handle;
    if (whence == SEEK_CUR)
        offset += destination->position;
    else if (whence == SEEK_END)
        offset += destination->file->len;
    return destination->position = offset;
}

static int destination_close(thandle_t handle)
{
    return 0;
}

/* The file has one uncompressed strip, which even the simplest readers take. */
static bool encode_tiff(const Mask *mask, GString *file, ReticleError *error)
{
    Destination destination = {file, 0};
    TIFF *tiff = TIFFClientOpen("mask", "wl", &destination, destination_read, destination_write,
                                destination_seek, destination_close, destination_size, NULL, NULL);
    const bool written =
        tiff && TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, mask->width) &&
        TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, mask->height) &&
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, mask->height) &&
        TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8) &&
        TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) &&
        TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) &&
        TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) &&
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
        TIFFWriteRawStrip(tiff, 0, (void *)mask->pixels, (tmsize_t)mask->size) > 0 &&
        TIFFFlush(tiff);
    if (tiff)
        TIFFClose(tiff);
    if (!written)
        return RETICLE_FAIL(error, WRITE, "libtiff cannot encode it");
    return true;
}

static Encoder encoder_for(const char *path)
{
    static const struct {
        const char *extension;
        Encoder encode;
    } formats[] = {{".edf", encode_edf},
                   {".tif", encode_tiff},
                   {".tiff", encode_tiff},
                   {".npy", encode_npy},
                   {".xds", encode_xds}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strcasecmp(extension, formats[i].extension) == 0)
            return formats[i].encode;
    return NULL;
}

/* A file whose header is that of a frame, and whose pixels cannot be read, counts as one too. */
static bool holds_frame(const char *path)
{
    g_auto(FrameFile) file = {0};
    ReticleError ignored;
    ReticleImage image;
    if (!gst_reticle_frame_file_load(&file, path, &ignored))
        return false;
    const FrameHeader *header = &file.header;
    const bool is_mask =
        reticle_image_alloc(&image, header->width, header->height, header->format, NULL) &&
        gst_reticle_frame_file_decode(&file, image.data, &ignored) && reticle_image_is_mask(&image);
    reticle_free(image.data);
    return !is_mask;
}

static bool check_path(const char *name, ReticleError *error)
{
    if (!encoder_for(name))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "a mask's name must end in .edf, .tif, .tiff, .npy or .xds");
    g_autofree char *path = gst_reticle_follow_links(name);
    if (!gst_reticle_check_writable(path, 0, error))
        return false;
    if (holds_frame(path))
        return RETICLE_FAIL(error, WRITE,
                            "it holds a frame and not a mask of 0 and 1, and would be overwritten");
    return true;
}

static bool fail_in_file(const char *path, ReticleError *error)
{
    g_autofree char *name = g_filename_display_name(path);
    return RETICLE_FAIL_IN(error, "%s", name);
}

bool gst_reticle_mask_file_check(const char *path, ReticleError *error)
{
    return check_path(path, error) || fail_in_file(path, error);
}

bool gst_reticle_mask_file_write(const char *path, const uint8_t *mask, int width, int height,
                                 ReticleError *error)
{
    const Mask whole = {mask, width, height, (size_t)width * (size_t)height};
    g_autoptr(GString) file = g_string_new(NULL);
    if (!check_path(path, error) || !encoder_for(path)(&whole, file, error) ||
        !gst_reticle_write_file(path, file->str, file->len, error))
        return fail_in_file(path, error);
    return true;
}
