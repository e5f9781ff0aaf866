/* Lists the pages of a TIFF file with libtiff, and decodes those that GraphicsMagick does badly:
 *
 * - Signed, floating-point and more than 16-bit samples. It maps the whole range of such a type
 * onto 16 bits, which leaves real data black or white.
 * - YCbCr. It flips each strip of a page that is not stored upright.
 * - The grey and RGB pages of a long stack. It reads all earlier directories again for each page.
 */
#include <math.h>
#include <tiffio.h>

#include "camera/samples.h"
#include "core/memory.h"
#include "imageio/decoders.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFFOpenOptions, TIFFOpenOptionsFree)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReticleScratch, reticle_scratch_clear)

typedef struct {
    unsigned index;  /* among all of the file's directories */
    uint64_t offset; /* of its directory; 0 for one that cannot be read */
} Page;

struct TiffPages {
    TIFF *tiff;
    GArray *pages; /* Page */
    char *message; /* libtiff's last error */
};

/* Keeps an error of libtiff. For warnings, `pages` is NULL. */
__attribute__((format(printf, 4, 0))) static int
on_tiff_message(TIFF *tiff, void *data, const char *module, const char *format, va_list arguments)
{
    TiffPages *pages = data;
    if (pages) {
        g_free(pages->message);
        pages->message = g_strdup_vprintf(format, arguments);
    }
    return 1; /* keeps libtiff from printing it */
}

static bool damaged(const TiffPages *pages, ReticleError *error)
{
    return RETICLE_FAIL(error, DAMAGED, "the TIFF file is cut off or damaged (%s); " PICTURE_ADVICE,
                        pages->message ? pages->message : "no cause given");
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag, uint32_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static float float_tag(TIFF *tiff, uint32_t tag)
{
    float value = 0;
    TIFFGetField(tiff, tag, &value);
    return value;
}

/* A directory that cannot be read is listed as a last page, so that its loss is reported after the
 * pages before it were searched. */
static void list_pages(TiffPages *pages)
{
    const Page first = {0, TIFFCurrentDirOffset(pages->tiff)};
    for (Page page = first;; page = (Page){page.index + 1, TIFFCurrentDirOffset(pages->tiff)}) {
        if (!(long_tag(pages->tiff, TIFFTAG_SUBFILETYPE, 0) &
              (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            g_array_append_val(pages->pages, page);
        if (TIFFLastDirectory(pages->tiff))
            break;
        if (!TIFFReadDirectory(pages->tiff)) {
            g_array_append_vals(pages->pages, &(Page){page.index + 1, 0}, 1);
            break;
        }
    }
    if (pages->pages->len == 0)
        g_array_append_val(pages->pages, first);
}

TiffPages *tiff_pages_open(const char *path, ReticleError *error)
{
    TiffPages *pages = g_new0(TiffPages, 1);
    pages->pages = g_array_new(FALSE, FALSE, sizeof(Page));
    g_autoptr(TIFFOpenOptions) options = TIFFOpenOptionsAlloc();
    if (options) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, on_tiff_message, pages);
        TIFFOpenOptionsSetWarningHandlerExtR(options, on_tiff_message, NULL);
        /* "m" turns off memory mapping, which would crash if the file shrank meanwhile. */
        pages->tiff = TIFFOpenExt(path, "rm", options);
    }
    if (!pages->tiff) {
        damaged(pages, error);
        tiff_pages_close(pages);
        return NULL;
    }
    list_pages(pages);
    return pages;
}

void tiff_pages_close(TiffPages *pages)
{
    if (pages->tiff)
        TIFFClose(pages->tiff);
    g_array_unref(pages->pages);
    g_free(pages->message);
    g_free(pages);
}

unsigned tiff_pages_count(const TiffPages *pages)
{
    return pages->pages->len;
}

/* How the current page stores its samples. A block is a tile or a strip. */
typedef struct {
    int width, height, block_width, block_height;
    int n_samples, n_colours; /* in each pixel */
    bool is_planar, has_alpha;
    ReticleSampleKind kind;
    size_t size; /* of a sample, in bytes */
} Storage;

/* An extra sample is alpha only if the file says so. */
static bool has_alpha(TIFF *tiff)
{
    uint16_t n = 0;
    const uint16_t *kinds = NULL;
    return TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &n, &kinds) && n > 0 &&
           kinds[0] != EXTRASAMPLE_UNSPECIFIED;
}

static ReticleSampleKind sample_kind(TIFF *tiff)
{
    switch (short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)) {
    case SAMPLEFORMAT_INT:
        return RETICLE_SAMPLE_SIGNED;
    case SAMPLEFORMAT_IEEEFP:
        return RETICLE_SAMPLE_FLOAT;
    default:
        return RETICLE_SAMPLE_UNSIGNED;
    }
}

static bool describe(TIFF *tiff, Storage *storage, ReticleError *error)
{
    const uint32_t width = long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0),
                   height = long_tag(tiff, TIFFTAG_IMAGELENGTH, 0);
    const uint32_t rows_per_strip = MIN(long_tag(tiff, TIFFTAG_ROWSPERSTRIP, height), height);
    const uint32_t block_width = long_tag(tiff, TIFFTAG_TILEWIDTH, width),
                   block_height = long_tag(tiff, TIFFTAG_TILELENGTH, rows_per_strip);
    if (!picture_check_size(width, height, error) ||
        !picture_check_size(block_width, block_height, error))
        return false;
    const int bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
              photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    *storage = (Storage){
        .width = (int)width,
        .height = (int)height,
        .block_width = (int)block_width,
        .block_height = (int)block_height,
        .n_samples = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .n_colours = photometric == PHOTOMETRIC_RGB ? 3 : 1,
        .is_planar =
            short_tag(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE,
        .has_alpha = has_alpha(tiff),
        .kind = sample_kind(tiff),
        .size = (size_t)bits / 8,
    };
    const bool is_known_size = bits == 16 || bits == 32 || bits == 64 ||
                               (storage->kind != RETICLE_SAMPLE_FLOAT && (bits == 8 || bits == 24));
    if (!is_known_size || photometric > PHOTOMETRIC_RGB ||
        short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) > SAMPLEFORMAT_VOID ||
        storage->n_samples < storage->n_colours + storage->has_alpha)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "a TIFF picture of signed, floating-point or wide samples must be grey "
            "or RGB, with real numbers of 8, 16, 32 or 64 bits; save it as such, or "
            "as PNG");
    return true;
}

/* Reads one block into the planes that it holds: `plane` if the page is planar, and otherwise all.
 * The planes lie one below the other in `stack`. */
static bool read_block(TIFF *tiff, const Storage *storage, int x, int y, int plane, void *block,
                       const ReticleImage *stack)
{
    const int n_columns = MIN(storage->block_width, storage->width - x),
              n_rows = MIN(storage->block_height, storage->height - y);
    const size_t step = storage->is_planar ? 1 : (size_t)storage->n_samples,
                 row_size = (size_t)storage->block_width * step * storage->size;
    const tmsize_t n_read =
        TIFFIsTiled(tiff)
            ? TIFFReadTile(tiff, block, (uint32_t)x, (uint32_t)y, 0, (uint16_t)plane)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, (uint32_t)y, (uint16_t)plane),
                                   block, -1);
    if (n_read < (tmsize_t)row_size * n_rows)
        return false;
    const int n_planes = storage->is_planar ? 1 : stack->height / storage->height;
    for (int c = 0; c < n_planes; c++)
        for (int row = 0; row < n_rows; row++)
            reticle_samples_to_float(
                (char *)block + (size_t)row * row_size + (size_t)c * storage->size, storage->kind,
                storage->size, step,
                (float *)reticle_image_row(stack, (plane + c) * storage->height + y + row) + x,
                (size_t)n_columns);
    return true;
}

static bool read_stack(TiffPages *pages, const Storage *storage, const ReticleImage *stack,
                       ReticleError *error)
{
    TIFF *tiff = pages->tiff;
    g_auto(ReticleScratch) block = {0};
    const tmsize_t block_size = TIFFIsTiled(tiff) ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (block_size <= 0)
        return damaged(pages, error);
    if (!reticle_scratch_reserve(&block, (size_t)block_size, 1, error))
        return false;
    const int n_passes = storage->is_planar ? stack->height / storage->height : 1;
    for (int plane = 0; plane < n_passes; plane++)
        for (int y = 0; y < storage->height; y += storage->block_height)
            for (int x = 0; x < storage->width; x += storage->block_width)
                if (!read_block(tiff, storage, x, y, plane, block.data, stack))
                    return damaged(pages, error);
    return true;
}

/* Returns the value of an opaque pixel's alpha. */
static double opaque_value(const Storage *storage)
{
    if (storage->kind == RETICLE_SAMPLE_FLOAT)
        return 1;
    return ldexp(1, 8 * (int)storage->size - (storage->kind == RETICLE_SAMPLE_SIGNED)) - 1;
}

static bool decode_numbers(TiffPages *pages, Picture *picture, ReticleError *error)
{
    TIFF *tiff = pages->tiff;
    Storage storage;
    if (!describe(tiff, &storage, error))
        return false;
    const int width = storage.width, height = storage.height,
              n_rows = height * (storage.n_colours + storage.has_alpha);
    const bool is_bytes = storage.kind == RETICLE_SAMPLE_UNSIGNED && storage.size == 1;
    const ReticleFormat format = is_bytes ? RETICLE_FORMAT_U8 : RETICLE_FORMAT_U16;
    g_auto(ReticleScratch) numbers = {0};
    const ReticleImage stack = reticle_image_packed(
        reticle_scratch_reserve(&numbers, (size_t)n_rows, (size_t)width * sizeof(float), error),
        width, n_rows, RETICLE_FORMAT_F32);
    if (!stack.data || !read_stack(pages, &storage, &stack, error) ||
        !picture_alloc(picture, width, height, storage.n_colours, format, error) ||
        (storage.has_alpha && !picture_alloc_alpha(picture, error)))
        return false;

    const ReticleImage colours =
        reticle_image_crop(&stack, 0, 0, width, height * storage.n_colours);
    ReticleSampleScale scale =
        reticle_samples_choose_scale(&colours, storage.kind != RETICLE_SAMPLE_FLOAT);
    if (short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) == PHOTOMETRIC_MINISWHITE)
        scale = (ReticleSampleScale){
            scale.zero + (double)reticle_format_info(format)->highest / scale.gain, -scale.gain};
    for (int c = 0; c < storage.n_colours + storage.has_alpha; c++) {
        const ReticleImage plane = reticle_image_crop(&stack, 0, c * height, width, height);
        if (c < storage.n_colours)
            reticle_samples_quantise(&plane, scale, &picture->planes[c]);
        else
            reticle_samples_quantise(&plane,
                                     (ReticleSampleScale){0, G_MAXUINT8 / opaque_value(&storage)},
                                     &picture->alpha);
    }
    return true;
}

static bool decode_ycbcr(TiffPages *pages, Picture *picture, ReticleError *error)
{
    TIFF *tiff = pages->tiff;
    const uint32_t width = long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0),
                   height = long_tag(tiff, TIFFTAG_IMAGELENGTH, 0);
    g_auto(ReticleScratch) rgba = {0};
    if (!picture_check_size(width, height, error) ||
        !reticle_scratch_reserve(&rgba, (size_t)width * height, sizeof(uint32_t), error))
        return false;
    /* libtiff flips nothing if it is asked for the file's own orientation. */
    if (!TIFFReadRGBAImageOriented(tiff, width, height, rgba.data,
                                   short_tag(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT), true))
        return damaged(pages, error);
    const ReticleImage pixels = {rgba.data, (ptrdiff_t)(width * sizeof(uint32_t)), (int)width,
                                 (int)height, RETICLE_FORMAT_U8};
    return picture_from_rgb(picture, &pixels, 4, false, error);
}

bool tiff_pages_decode(TiffPages *pages, FILE *file, unsigned page, Picture *picture,
                       ReticleError *error)
{
    TIFF *tiff = pages->tiff;
    const Page found = g_array_index(pages->pages, Page, page);
    if (found.offset == 0 || !TIFFSetSubDirectory(tiff, found.offset))
        return damaged(pages, error);
    const int bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
              photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    const bool is_plain = (bits == 8 || bits == 16) && photometric <= PHOTOMETRIC_RGB;
    const bool as_numbers =
        sample_kind(tiff) != RETICLE_SAMPLE_UNSIGNED || bits > 16 || (is_plain && page > 0);
    if (!as_numbers && photometric != PHOTOMETRIC_YCBCR) {
        const bool decoded = picture_decode_with_magick(file, "TIFF", found.index, picture, error);
        if (!has_alpha(tiff))
            g_clear_pointer(&picture->alpha.data, reticle_free);
        return decoded;
    }
    if (!(as_numbers ? decode_numbers : decode_ycbcr)(pages, picture, error))
        return false;
    picture_set_resolution(picture, float_tag(tiff, TIFFTAG_XRESOLUTION),
                           float_tag(tiff, TIFFTAG_YRESOLUTION));
    return picture_turn_upright(picture, short_tag(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT),
                                error);
}
