/* Reads and writes model files. docs/formats.md has their layout.
 *
 * A file of version 2 is a sequence of tagged sections. Numbers are little-endian, like every
 * machine that the project builds on. */
#include "pm2d/train/file.h"

#include <math.h>
#include <string.h>

#include "core/convert.h"
#include "core/memory.h"
#include "core/util.h"
#include "pm2d/train/trainer_private.h"

/* As with PNG's signature, a transfer that changes line ends or drops the top bit alters these
 * bytes. */
#define MAGIC "\x89RPM2D\r\n"
#define MAGIC_SIZE 8
/* The bytes before the line end identify a model file even after its line ends were changed. */
#define MAGIC_PREFIX_SIZE 6
#define TAG_SIZE 4
#define CHECKSUM_SIZE sizeof(uint64_t)
/* The most that an alignment may enlarge or shrink a picture, and how far it may move it. */
#define MAX_ALIGNMENT_SCALE 16.0
#define MAX_ALIGNMENT_SHIFT 1e7

typedef struct {
    char magic[MAGIC_SIZE];
    uint32_t version;
} Preamble;

/* In version 1, this header follows the preamble. The picture and the mask follow it. */
typedef struct __attribute__((packed)) {
    uint32_t width, height, pixel_size, has_mask, has_origin;
    int32_t levels, features, symmetry, unused;
    double min_contrast, origin_x, origin_y;
} Version1;

typedef struct {
    char tag[TAG_SIZE];
    uint32_t size; /* of the content that follows, in bytes */
} SectionHeader;

typedef struct {
    int32_t levels, features, symmetry, has_origin;
    double min_contrast, origin_x, origin_y;
} TrainingSection;

/* The planes and the alpha follow it. */
typedef struct {
    uint32_t width, height, pixel_size, n_planes, has_alpha, is_aligned;
    Pm2dAffine alignment;
} PictureSection;

typedef struct {
    uint32_t kind, unused;
    double sizes[2];
} ShapeSection;

/* The contours and the vertices follow it. */
typedef struct {
    double unit, pixel_size;
    uint32_t is_mirrored, n_contours, n_vertices, unused;
} DrawingSection;

_Static_assert(sizeof(DrawingSection) == 32 && sizeof(DrawingContour) == 8 &&
                   sizeof(DrawingVertex) == 24,
               "the structs have no padding");
_Static_assert(sizeof(Preamble) + sizeof(Version1) == 72 && sizeof(TrainingSection) == 40 &&
                   sizeof(PictureSection) == 72 && sizeof(ShapeSection) == 24,
               "the structs have no padding");

bool reticle_pm2d_is_model_file(const void *bytes, size_t size)
{
    return size >= MAGIC_PREFIX_SIZE && memcmp(bytes, MAGIC, MAGIC_PREFIX_SIZE) == 0;
}

/* Returns the 64-bit FNV-1a hash. */
static uint64_t checksum_of(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ bytes[i]) * 0x100000001b3;
    return sum;
}

static size_t size_of_pixels(const ReticleImage *image)
{
    return (size_t)image->width * (size_t)image->height * reticle_format_info(image->format)->size;
}

/* Writing */

/* A file is written twice: first with no `bytes`, to learn its size. */
typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t section; /* where the header of the open section starts */
} Writer;

static void put(Writer *writer, const void *data, size_t size)
{
    if (writer->bytes)
        memcpy(writer->bytes + writer->size, data, size);
    writer->size += size;
}

/* Writes nothing for an image with no data. */
static void put_image(Writer *writer, const ReticleImage *image)
{
    if (!image->data)
        return;
    if (writer->bytes) {
        const ReticleImage packed = reticle_image_packed(writer->bytes + writer->size, image->width,
                                                         image->height, image->format);
        reticle_convert_copy(image, &packed);
    }
    writer->size += size_of_pixels(image);
}

static void begin_section(Writer *writer, const char *tag)
{
    SectionHeader header = {0};
    memcpy(header.tag, tag, TAG_SIZE);
    writer->section = writer->size;
    put(writer, &header, sizeof header);
}

static void end_section(Writer *writer)
{
    if (writer->bytes)
        *(UnalignedU32 *)(writer->bytes + writer->section + TAG_SIZE) =
            (uint32_t)(writer->size - writer->section - sizeof(SectionHeader));
}

static void put_section(Writer *writer, const char *tag, const void *content, size_t size)
{
    begin_section(writer, tag);
    put(writer, content, size);
    end_section(writer);
}

static void put_picture(Writer *writer, const Pm2dPicture *picture)
{
    const ReticleImage *planes = picture->planes;
    const PictureSection header = {(uint32_t)planes->width,
                                   (uint32_t)planes->height,
                                   (uint32_t)reticle_format_info(planes->format)->size,
                                   (uint32_t)picture->n_planes,
                                   picture->alpha.data != NULL,
                                   picture->is_aligned,
                                   picture->alignment};
    begin_section(writer, "PICT");
    put(writer, &header, sizeof header);
    for (int i = 0; i < picture->n_planes; i++)
        put_image(writer, &planes[i]);
    put_image(writer, &picture->alpha);
    end_section(writer);
}

static void put_drawing(Writer *writer, const ReticleDrawing *drawing, const DrawingLayout *layout)
{
    const DrawingSection header = {.unit = drawing->unit,
                                   .pixel_size = layout->pixel_size,
                                   .is_mirrored = layout->is_mirrored,
                                   .n_contours = (uint32_t)drawing->n_contours,
                                   .n_vertices = (uint32_t)drawing->n_vertices};
    begin_section(writer, "DRAW");
    put(writer, &header, sizeof header);
    put(writer, drawing->contours, drawing->n_contours * sizeof *drawing->contours);
    put(writer, drawing->vertices, drawing->n_vertices * sizeof *drawing->vertices);
    end_section(writer);
}

static void put_version_2(Writer *writer, const void *data)
{
    const ReticlePm2dTrainer *trainer = data;
    const ReticlePm2dTraining *asked = &trainer->training;
    const TrainingSection training = {asked->levels,     asked->features,     asked->symmetry,
                                      asked->has_origin, asked->min_contrast, asked->origin_x,
                                      asked->origin_y};
    put_section(writer, "TRNG", &training, sizeof training);
    for (size_t i = 0; i < trainer->n_pictures; i++)
        put_picture(writer, &trainer->pictures[i]);
    if (trainer->mask.data) {
        begin_section(writer, "MASK");
        put_image(writer, &trainer->mask);
        end_section(writer);
    }
    const ShapeSection shape = {
        trainer->shape.kind, 0, {trainer->shape.sizes[0], trainer->shape.sizes[1]}};
    if (shape.kind)
        put_section(writer, "SHAP", &shape, sizeof shape);
    if (trainer->drawing)
        put_drawing(writer, trainer->drawing, &trainer->layout);
    if (trainer->source.width > 0)
        put_section(writer, "crop", &trainer->source, sizeof trainer->source);
    if (trainer->has_channel_mix)
        put_section(writer, "CMIX", trainer->channel_mix, sizeof trainer->channel_mix);
    if (trainer->pixel_aspect != 0)
        put_section(writer, "ASPT", &trainer->pixel_aspect, sizeof trainer->pixel_aspect);
    for (size_t i = 0; i < trainer->n_settings; i++) {
        const Pm2dSearchSetting *setting = &trainer->settings[i];
        begin_section(writer, "SRCH");
        put(writer, setting->name, strlen(setting->name) + 1);
        put(writer, setting->value, strlen(setting->value) + 1);
        end_section(writer);
    }
    put_section(writer, "STOP", "", 0);
}

static void put_version_1(Writer *writer, const void *data)
{
    const ReticlePm2dRecipe *recipe = data;
    const ReticlePm2dTraining *training = &recipe->training;
    const Version1 header = {
        .width = (uint32_t)recipe->picture.width,
        .height = (uint32_t)recipe->picture.height,
        .pixel_size = recipe->picture.format == RETICLE_FORMAT_U16 ? 2 : 1,
        .has_mask = recipe->mask.data != NULL,
        .has_origin = training->has_origin,
        .levels = training->levels,
        .features = training->features,
        .symmetry = training->symmetry,
        .min_contrast = training->min_contrast,
        .origin_x = training->origin_x,
        .origin_y = training->origin_y,
    };
    put(writer, &header, sizeof header);
    put_image(writer, &recipe->picture);
    put_image(writer, &recipe->mask);
}

/* Returns a file of the preamble, of what `put_body` writes, and of the checksum. */
static void *write_file(uint32_t version, void (*put_body)(Writer *, const void *),
                        const void *data, size_t *size, ReticleError *error)
{
    Writer writer = {.size = sizeof(Preamble) + CHECKSUM_SIZE};
    put_body(&writer, data);
    *size = writer.size;
    if (*size > RETICLE_PM2D_MAX_FILE_SIZE) {
        reticle_error_set(error, RETICLE_ERROR_TOO_LARGE,
                          "the model file would take %zu MiB, and the limit is %d; use fewer or "
                          "smaller pictures",
                          *size >> 20, (int)(RETICLE_PM2D_MAX_FILE_SIZE >> 20));
        return NULL;
    }
    writer = (Writer){.bytes = reticle_alloc(*size, 1, error)};
    if (!writer.bytes)
        return NULL;
    put(&writer, MAGIC, MAGIC_SIZE);
    put(&writer, &version, sizeof version);
    put_body(&writer, data);
    const uint64_t checksum = checksum_of(writer.bytes, writer.size);
    put(&writer, &checksum, sizeof checksum);
    return writer.bytes;
}

void *reticle_pm2d_trainer_write(const ReticlePm2dTrainer *trainer, size_t *size,
                                 ReticleError *error)
{
    return write_file(RETICLE_PM2D_TRAINER_FILE_VERSION, put_version_2, trainer, size, error);
}

void *pm2d_write_version_1(const ReticlePm2dRecipe *recipe, size_t *size, ReticleError *error)
{
    return write_file(1, put_version_1, recipe, size, error);
}

/* Reading */

/* The bytes that are left to read. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} Span;

static bool damaged(const char *how, ReticleError *error)
{
    return RETICLE_FAIL(
        error, DAMAGED,
        "the model file is damaged: %s; copy it again, or save it anew from the picture", how);
}

/* Moves the first `size` bytes of a span into `taken`. */
static bool take_span(Span *span, size_t size, Span *taken, ReticleError *error)
{
    if (size > span->size)
        return damaged("it is cut off", error);
    *taken = (Span){span->bytes, size};
    span->bytes += size;
    span->size -= size;
    return true;
}

static bool take(Span *span, void *data, size_t size, ReticleError *error)
{
    Span taken;
    if (!take_span(span, size, &taken, error))
        return false;
    memcpy(data, taken.bytes, size);
    return true;
}

/* Makes `image` a view of the span's next pixels. */
static bool take_image(Span *span, uint32_t width, uint32_t height, uint32_t pixel_size,
                       ReticleImage *image, ReticleError *error)
{
    if (width == 0 || height == 0 || (uint64_t)width * height > RETICLE_MAX_PIXELS ||
        (pixel_size != 1 && pixel_size != 2))
        return damaged("the size of a picture makes no sense", error);
    *image = reticle_image_packed((void *)span->bytes, (int)width, (int)height,
                                  pixel_size == 2 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    Span pixels;
    return take_span(span, size_of_pixels(image), &pixels, error);
}

static bool read_mask(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    if (trainer->n_pictures == 0 || trainer->mask.data)
        return damaged("a mask is out of place", error);
    const ReticleImage *picture = trainer->pictures[0].planes;
    ReticleImage mask;
    return take_image(span, (uint32_t)picture->width, (uint32_t)picture->height, 1, &mask, error) &&
           pm2d_copy_rect(&mask, reticle_image_bounds(&mask), &trainer->mask, error);
}

static bool read_version_1(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    Version1 header;
    ReticleImage picture;
    if (!take(span, &header, sizeof header, error))
        return false;
    if (header.has_mask > 1 || header.has_origin > 1)
        return damaged("its header makes no sense", error);
    trainer->training = (ReticlePm2dTraining){
        header.min_contrast, header.levels,   header.features, header.symmetry,
        header.has_origin,   header.origin_x, header.origin_y};
    return take_image(span, header.width, header.height, header.pixel_size, &picture, error) &&
           reticle_pm2d_trainer_add_picture(trainer, &picture, 1, NULL, NULL, error) &&
           (!header.has_mask || read_mask(span, trainer, error));
}

static bool read_training(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    TrainingSection stored;
    if (!take(span, &stored, sizeof stored, error))
        return false;
    trainer->training = (ReticlePm2dTraining){
        stored.min_contrast,    stored.levels,   stored.features, stored.symmetry,
        stored.has_origin != 0, stored.origin_x, stored.origin_y};
    return true;
}

static bool is_plausible(const Pm2dAffine *alignment)
{
    const double *m = alignment->m, area = m[0] * m[4] - m[1] * m[3];
    return hypot(m[0], m[3]) <= MAX_ALIGNMENT_SCALE && hypot(m[1], m[4]) <= MAX_ALIGNMENT_SCALE &&
           area >= 1 / (MAX_ALIGNMENT_SCALE * MAX_ALIGNMENT_SCALE) &&
           hypot(m[2], m[5]) <= MAX_ALIGNMENT_SHIFT;
}

static bool read_picture(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    PictureSection header;
    if (!take(span, &header, sizeof header, error))
        return false;
    if ((header.n_planes != 1 && header.n_planes != 3) || header.has_alpha > 1 ||
        header.is_aligned > 1 || !is_plausible(&header.alignment))
        return damaged("the header of a picture makes no sense", error);
    ReticleImage planes[3], alpha;
    for (uint32_t i = 0; i < header.n_planes; i++)
        if (!take_image(span, header.width, header.height, header.pixel_size, &planes[i], error))
            return false;
    if ((header.has_alpha && !take_image(span, header.width, header.height, 1, &alpha, error)) ||
        !reticle_pm2d_trainer_add_picture(trainer, planes, (int)header.n_planes,
                                          header.has_alpha ? &alpha : NULL, NULL, error))
        return false;
    if (trainer->n_pictures > 1) {
        Pm2dPicture *added = &trainer->pictures[trainer->n_pictures - 1];
        added->is_aligned = header.is_aligned;
        added->alignment = header.alignment;
    }
    return true;
}

static bool read_source(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    Pm2dSource source;
    if (!take(span, &source, sizeof source, error))
        return false;
    const ReticleImage *picture = trainer->pictures[0].planes;
    if (trainer->n_pictures == 0 || source.left < 0 || source.top < 0 ||
        (int64_t)source.left + picture->width > source.width ||
        (int64_t)source.top + picture->height > source.height)
        return damaged("the place of its picture makes no sense", error);
    trainer->source = source;
    return true;
}

static bool read_shape(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    ShapeSection shape;
    return take(span, &shape, sizeof shape, error) &&
           reticle_pm2d_trainer_set_shape(trainer, (ReticlePm2dShape)shape.kind, shape.sizes[0],
                                          shape.sizes[1], error);
}

static bool read_drawing(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    DrawingSection header;
    Span contours, vertices;
    if (!take(span, &header, sizeof header, error) ||
        !take_span(span, header.n_contours * sizeof(DrawingContour), &contours, error) ||
        !take_span(span, header.n_vertices * sizeof(DrawingVertex), &vertices, error))
        return false;
    ReticleDrawing *drawing = drawing_new(header.unit, contours.bytes, header.n_contours,
                                          vertices.bytes, header.n_vertices, error);
    const bool is_set =
        drawing && reticle_pm2d_trainer_set_drawing(trainer, drawing, header.pixel_size,
                                                    header.is_mirrored, error);
    reticle_drawing_free(drawing);
    return is_set;
}

static bool read_channel_mix(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    double weights[3];
    return take(span, weights, sizeof weights, error) &&
           reticle_pm2d_trainer_set_channel_mix(trainer, weights, error);
}

static bool read_pixel_aspect(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    double ratio;
    return take(span, &ratio, sizeof ratio, error) &&
           reticle_pm2d_trainer_set_pixel_aspect(trainer, ratio, error);
}

/* Takes printable ASCII text and the NUL that ends it. */
static bool take_text(Span *span, Span *text, ReticleError *error)
{
    size_t length = 0;
    while (length < span->size && span->bytes[length] >= ' ' && span->bytes[length] <= '~')
        length++;
    if (length == span->size || span->bytes[length] != '\0')
        return damaged("a search setting is no text", error);
    return take_span(span, length + 1, text, error);
}

static bool read_search_setting(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    Span name, value;
    return take_text(span, &name, error) && take_text(span, &value, error) &&
           reticle_pm2d_trainer_set_search_setting(trainer, (const char *)name.bytes,
                                                   (const char *)value.bytes, error);
}

/* Reads one section's content. As in PNG, a reader may skip a section that it does not know if the
 * tag starts with a small letter, and must refuse the file otherwise. */
static bool read_section(const char *tag, Span content, ReticlePm2dTrainer *trainer,
                         ReticleError *error)
{
    static const struct {
        const char *tag;
        bool (*read)(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error);
    } readers[] = {
        {"TRNG", read_training},       {"PICT", read_picture},     {"MASK", read_mask},
        {"SHAP", read_shape},          {"CMIX", read_channel_mix}, {"ASPT", read_pixel_aspect},
        {"SRCH", read_search_setting}, {"crop", read_source},      {"DRAW", read_drawing},
    };
    for (size_t i = 0; i < N_ELEMENTS(readers); i++) {
        if (memcmp(tag, readers[i].tag, TAG_SIZE) != 0)
            continue;
        if (!readers[i].read(&content, trainer, error))
            return false;
        if (content.size > 0)
            return damaged("a section is longer than its content", error);
        return true;
    }
    if (*tag >= 'a' && *tag <= 'z')
        return true;
    for (int i = 0; i < TAG_SIZE; i++)
        if (tag[i] < ' ' || tag[i] > '~')
            return damaged("the tag of a section is no text", error);
    return RETICLE_FAIL(error, UNSUPPORTED,
                        "the model file has a section \"%.4s\", which this release cannot read; "
                        "upgrade gst-reticle, or save the model anew from the picture",
                        tag);
}

/* Reads up to the section STOP. With no trainer, it only steps over the sections. */
static bool read_version_2(Span *span, ReticlePm2dTrainer *trainer, ReticleError *error)
{
    for (;;) {
        SectionHeader header;
        Span content;
        if (!take(span, &header, sizeof header, error) ||
            !take_span(span, header.size, &content, error))
            return false;
        if (memcmp(header.tag, "STOP", TAG_SIZE) == 0)
            return true;
        if (trainer && !read_section(header.tag, content, trainer, error))
            return false;
    }
}

static bool read_preamble(Span *span, uint32_t *version, ReticleError *error)
{
    Preamble preamble;
    if (span->size >= MAGIC_SIZE && memcmp(span->bytes, MAGIC, MAGIC_SIZE) != 0)
        return damaged("its signature is wrong, as after a transfer in text mode", error);
    if (!take(span, &preamble, sizeof preamble, error))
        return false;
    *version = preamble.version;
    if (*version > RETICLE_PM2D_TRAINER_FILE_VERSION)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "the model file has format version %u, and this release reads up to %d; "
            "upgrade gst-reticle, or save the model anew from the picture",
            *version, RETICLE_PM2D_TRAINER_FILE_VERSION);
    if (*version == 0)
        return damaged("its header makes no sense", error);
    return true;
}

/* Checks that `rest` is the checksum of the file's bytes before it, and nothing more. */
static bool check_end(const uint8_t *file, Span rest, ReticleError *error)
{
    const size_t summed = (size_t)(rest.bytes - file);
    uint64_t checksum;
    if (!take(&rest, &checksum, sizeof checksum, error))
        return false;
    if (rest.size > 0)
        return damaged("it is longer than its header says", error);
    if (checksum != checksum_of(file, summed))
        return damaged("its checksum is wrong", error);
    return true;
}

static bool read_file(const uint8_t *bytes, size_t size, ReticlePm2dTrainer *trainer,
                      ReticleError *error)
{
    Span span = {bytes, size};
    uint32_t version;
    if (!read_preamble(&span, &version, error))
        return false;
    if (version == 1)
        return read_version_1(&span, trainer, error) && check_end(bytes, span, error);
    /* The checksum comes first, so that a changed byte is reported as damage and not as a bad
     * setting or an unknown section. */
    Span end = span;
    return read_version_2(&end, NULL, error) && check_end(bytes, end, error) &&
           read_version_2(&span, trainer, error);
}

ReticlePm2dTrainer *reticle_pm2d_trainer_read(const void *bytes, size_t size, ReticleError *error)
{
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(error);
    if (trainer && read_file(bytes, size, trainer, error))
        return trainer;
    reticle_pm2d_trainer_free(trainer);
    return NULL;
}
