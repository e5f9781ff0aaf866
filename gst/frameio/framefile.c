/* Loads a frame file, and passes it to the parser and the decoder of its format. */
#include "frameio/framefile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "frameio/compression.h"
#include "frameio/formats.h"

/* The largest file, before and after decompression. */
#define MAX_FILE_SIZE ((size_t)4 << 30)
/* This many bytes at a file's start tell its format. */
#define MAGIC_SIZE 64

typedef bool (*Parser)(ByteSpan file, FrameHeader *header, ReticleError *error);

static bool has_magic(ByteSpan file, const char *magic, size_t size)
{
    return file.size >= size && memcmp(file.data, magic, size) == 0;
}

static Packing compression_of(ByteSpan file)
{
    if (byte_span_has_prefix(file, "\x1f\x8b"))
        return PACKING_GZIP;
    return byte_span_has_prefix(file, "BZh") ? PACKING_BZIP2 : PACKING_NONE;
}

static Parser parser_of(ByteSpan file)
{
    /* The version 43, "+", is BigTIFF. */
    if (has_magic(file, "II*", 4) || has_magic(file, "MM\0*", 4) || has_magic(file, "II+", 4) ||
        has_magic(file, "MM\0+", 4))
        return tiff_parse;
    if (byte_span_has_prefix(file, "\x93NUMPY"))
        return npy_parse;
    g_autofree char *start = gst_reticle_byte_span_to_text(file, MAGIC_SIZE);
    if (g_ascii_strncasecmp(start, "###CBF", strlen("###CBF")) == 0)
        return cbf_parse;
    if (start[0] == '{' && g_str_has_prefix(start + strspn(start, "{ \r\n"), "HEADER_BYTES"))
        return smv_parse;
    return start[strspn(start, "\r\n")] == '{' ? edf_parse : NULL;
}

static bool fail_for_format(ByteSpan file, ReticleError *error)
{
    static const char *const others[][2] = {
        {"\x89HDF", "an HDF5 file, which hdf5src reads"},
        {"\x89PNG", "a PNG picture"},
        {"\xff\xd8\xff", "a JPEG picture"},
        {"\xd2\x04", "a mar345 file"},
        {"FORMAT :", "a Bruker frame"},
        {"R-AXIS", "an R-AXIS frame"},
        {"OD ", "an Oxford Diffraction frame"},
        {"\xfd\x37zXZ", "compressed with xz"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (byte_span_has_prefix(file, others[i][0]))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "it is %s, and not CBF, TIFF, EDF, SMV, MarCCD or .npy",
                                others[i][1]);
    if (file.size == 0)
        return RETICLE_FAIL(error, DAMAGED, "it is empty");
    return RETICLE_FAIL(error, DAMAGED,
                        "it is damaged, or is not CBF, TIFF, EDF, SMV, MarCCD or .npy");
}

bool gst_reticle_frame_file_parse(FrameFile *file, ByteSpan bytes, ReticleError *error)
{
    frame_header_init(&file->header);
    const Packing compression = compression_of(bytes);
    if (compression != PACKING_NONE &&
        !decompress(compression, bytes, MAX_FILE_SIZE, &file->decompressed, &bytes, error))
        return false;
    const Parser parse = parser_of(bytes);
    return parse ? parse(bytes, &file->header, error) : fail_for_format(bytes, error);
}

/* Reads the first `*size` bytes of a file, or all of it if it is shorter. The file is copied and
 * not mapped, because a mapping would crash the process if a writer shortened the file. */
static bool read_start(const char *path, uint8_t *bytes, size_t *size, ReticleError *error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int cause = descriptor < 0 ? errno : 0;
    size_t done = 0;
    while (cause == 0 && done < *size) {
        const ssize_t length = read(descriptor, bytes + done, *size - done);
        if (length == 0)
            break;
        if (length > 0)
            done += (size_t)length;
        else if (errno != EINTR)
            cause = errno;
    }
    if (descriptor >= 0)
        close(descriptor);
    *size = done;
    if (cause != 0)
        reticle_error_set(error, cause == ENOENT ? RETICLE_ERROR_NOT_FOUND : RETICLE_ERROR_READ,
                          "%s", g_strerror(cause));
    return cause == 0;
}

bool gst_reticle_frame_file_load(FrameFile *file, const char *path, ReticleError *error)
{
    struct stat status;
    if (!gst_reticle_check_regular_file(path, &status, error))
        return false;
    size_t size = (size_t)status.st_size;
    if (size > MAX_FILE_SIZE)
        return RETICLE_FAIL(error, TOO_LARGE, "it has more than %zu bytes", MAX_FILE_SIZE);
    /* The files of a run differ a little in size. An eighth more saves most reallocations. */
    if (size >= file->stored.capacity &&
        !reticle_scratch_reserve(&file->stored, size + size / 8 + 1, 1, error))
        return false;
    return read_start(path, file->stored.data, &size, error) &&
           gst_reticle_frame_file_parse(file, (ByteSpan){file->stored.data, size}, error);
}

void gst_reticle_frame_file_clear(FrameFile *file)
{
    reticle_scratch_clear(&file->stored);
    reticle_scratch_clear(&file->decompressed);
}

static void digest_one(ReticleMd5Message *message)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    gsize size = sizeof message->digest;
    g_checksum_update(checksum, message->bytes, (gssize)message->size);
    g_checksum_get_digest(checksum, message->digest, &size);
}

void gst_reticle_frame_files_check_md5(const FrameFile *const *files, ReticleError *const *errors,
                                       int n_files)
{
    ReticleMd5Message messages[RETICLE_MD5_LANES] = {0};
    for (int i = 0; i < n_files; i++)
        messages[i] = (ReticleMd5Message){.bytes = files[i]->header.data.data,
                                          .size = files[i]->header.data.size};
    /* A lone message gains nothing from vectors. */
    if (n_files == 1)
        digest_one(&messages[0]);
    else
        reticle_md5_digests(messages, n_files);
    for (int i = 0; i < n_files; i++)
        if (memcmp(messages[i].digest, files[i]->header.md5, RETICLE_MD5_SIZE) != 0)
            reticle_error_set(errors[i], RETICLE_ERROR_DAMAGED,
                              "it is damaged: its data does not match the MD5 in its header");
}

static bool decode_compressed(const FrameHeader *header, const ReticleImage *image,
                              ReticleError *error)
{
    ReticleScratch scratch = {0};
    FrameHeader plain = *header;
    const bool ok =
        decompress(header->packing, header->data, MAX_FILE_SIZE, &scratch, &plain.data, error) &&
        frame_header_set_raw_data(&plain, plain.data, 0, error) &&
        reticle_unpack_pixels(plain.data.data, plain.storage, image, error);
    reticle_scratch_clear(&scratch);
    return ok;
}

bool gst_reticle_frame_file_decode(const FrameFile *file, void *pixels, ReticleError *error)
{
    const FrameHeader *header = &file->header;
    const ReticleImage image =
        reticle_image_packed(pixels, header->width, header->height, header->format);
    switch (header->packing) {
    case PACKING_NONE:
        return reticle_unpack_pixels(header->data.data, header->storage, &image, error);
    case PACKING_BYTE_OFFSET:
        if (header->storage.is_64_bit)
            return reticle_byte_offset_decode_64(header->data.data, header->data.size, &image,
                                                 error);
        return reticle_byte_offset_decode(header->data.data, header->data.size, &image, error);
    case PACKING_TIFF:
        return tiff_decode(header, &image, error);
    default:
        return decode_compressed(header, &image, error);
    }
}

static bool read_image(const char *path, ReticleImage *image, ReticleError *error)
{
    g_auto(FrameFile) file = {0};
    if (!gst_reticle_frame_file_load(&file, path, error))
        return false;
    const FrameHeader *header = &file.header;
    if (header->has_md5)
        gst_reticle_frame_files_check_md5((const FrameFile *[]){&file}, &error, 1);
    if (error->code != RETICLE_ERROR_NONE ||
        !reticle_image_alloc(image, header->width, header->height, header->format, error))
        return false;
    if (gst_reticle_frame_file_decode(&file, image->data, error))
        return true;
    g_clear_pointer(&image->data, reticle_free);
    return false;
}

bool gst_reticle_frame_file_read(const char *path, ReticleImage *image, ReticleError *error)
{
    ReticleError cause = {0};
    if (read_image(path, image, &cause))
        return true;
    if (error)
        *error = cause;
    return RETICLE_FAIL_IN(error, "%s", path);
}

bool gst_reticle_frame_file_is_likely(const char *path)
{
    uint8_t bytes[MAGIC_SIZE];
    ByteSpan start = {bytes, sizeof bytes};
    if (gst_reticle_check_regular_file(path, NULL, NULL) &&
        read_start(path, bytes, &start.size, NULL)) {
        if (parser_of(start))
            return true;
        if (byte_span_has_prefix(start, "\x89HDF"))
            return false;
    }
    return g_regex_match_simple("\\.(cbf|tiff?|edf|img|smv|mccd|marccd|npy|gz|bz2)$", path,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}
