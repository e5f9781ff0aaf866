/* Reads and writes calibration files.
 *
 * OpenCV and ROS use the same keys. Both write a matrix as a mapping with `rows`, `cols` and
 * `data`. A plain list of numbers, or a list of rows, is read too. Other keys are ignored. */
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "calib/calibration_private.h"
#include "core/memory.h"

#define MAX_DEPTH 32  /* of nested lists: libyaml's time grows with the square of the depth */
#define MAX_TEXT 4096 /* bytes of a written file: three times what its 32 numbers can take */
#define MAX_SIDE 1e6  /* pixels */

typedef enum {
    KEY_WIDTH,
    KEY_HEIGHT,
    KEY_CAMERA_MATRIX,
    KEY_DISTORTION,
    KEY_HOMOGRAPHY,
    KEY_FISHEYE,
    KEY_MODEL,
    KEY_NOMINAL,
    N_KEYS,
} Key;

static const char *const key_names[N_KEYS] = {
    "image_width", "image_height",  "camera_matrix",    "distortion_coefficients",
    "homography",  "fisheye_model", "distortion_model", "nominal_focal_length",
};

typedef struct {
    bool present;
    size_t n;
    double values[RETICLE_PM2D_MAX_DISTORTION];
} Entry;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* the latest one */
    int depth;
    locale_t c_locale;
    Entry entries[N_KEYS];
    ReticleError *error;
} Reader;

static size_t line_of(const Reader *reader)
{
    return reader->event.start_mark.line + 1;
}

static bool opens(const yaml_event_t *event)
{
    return event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
}

static bool next_event(Reader *reader)
{
    yaml_event_delete(&reader->event);
    const yaml_parser_t *parser = &reader->parser;
    if (!yaml_parser_parse(&reader->parser, &reader->event)) {
        if (parser->error == YAML_MEMORY_ERROR)
            return RETICLE_FAIL(reader->error, NO_MEMORY, "no memory to read the file");
        if (parser->error == YAML_READER_ERROR)
            return RETICLE_FAIL(reader->error, DAMAGED, "the file is not YAML text: %s at byte %zu",
                                parser->problem, parser->problem_offset);
        return RETICLE_FAIL(reader->error, DAMAGED,
                            "the file is cut off or is not YAML: line %zu: %s",
                            parser->problem_mark.line + 1, parser->problem);
    }
    const yaml_event_type_t type = reader->event.type;
    reader->depth += opens(&reader->event);
    reader->depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
    if (reader->depth > MAX_DEPTH)
        return RETICLE_FAIL(reader->error, TOO_LARGE, "line %zu: lists are nested over %d deep",
                            line_of(reader), MAX_DEPTH);
    return true;
}

/* Returns the text of the latest event, which is empty for anything but a scalar. */
static const char *text_of(const Reader *reader)
{
    const yaml_event_t *event = &reader->event;
    return event->type == YAML_SCALAR_EVENT ? (const char *)event->data.scalar.value : "";
}

static bool text_is(const Reader *reader, const char *word)
{
    return strcasecmp_l(text_of(reader), word, reader->c_locale) == 0;
}

/* Moves to the end of the value that the latest event starts. */
static bool skip_value(Reader *reader)
{
    const int outside = reader->depth - opens(&reader->event);
    while (reader->depth > outside)
        if (!next_event(reader))
            return false;
    return true;
}

static bool add_number(Reader *reader, const char *name, Entry *entry)
{
    const char *text = text_of(reader);
    char *end;
    const double value = strtod_l(text, &end, reader->c_locale);
    if (end == text || *end || !isfinite(value))
        return RETICLE_FAIL(reader->error, DAMAGED,
                            "line %zu: %s has \"%.60s\" in place of a number", line_of(reader),
                            name, text);
    if (entry->n == RETICLE_PM2D_MAX_DISTORTION)
        return RETICLE_FAIL(reader->error, DAMAGED,
                            "line %zu: %s has too many numbers; write decimals with a point",
                            line_of(reader), name);
    entry->values[entry->n++] = value;
    return true;
}

/* Reads a number, a list of numbers or a list of such lists. */
static bool read_numbers(Reader *reader, const char *name, Entry *entry)
{
    const int outside = reader->depth - opens(&reader->event);
    for (;;) {
        const yaml_event_type_t type = reader->event.type;
        if (type != YAML_SEQUENCE_START_EVENT && type != YAML_SEQUENCE_END_EVENT &&
            !add_number(reader, name, entry))
            return false;
        if (reader->depth == outside)
            return true;
        if (!next_event(reader))
            return false;
    }
}

/* Reads a mapping with `rows`, `cols` and `data`. */
static bool read_matrix(Reader *reader, const char *name, Entry *entry)
{
    Entry shape = {0};
    bool has_data = false;
    while (next_event(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            if (!has_data)
                return RETICLE_FAIL(reader->error, DAMAGED, "%s has no data", name);
            /* ROS writes 1 by 5 above the empty list of a camera without distortion. */
            if (shape.n == 2 && entry->n > 0 &&
                shape.values[0] * shape.values[1] != (double)entry->n)
                return RETICLE_FAIL(reader->error, DAMAGED,
                                    "%s has %zu numbers for its %g by %g rows and columns", name,
                                    entry->n, shape.values[0], shape.values[1]);
            return true;
        }
        Entry *target = text_is(reader, "rows") || text_is(reader, "cols") ? &shape : NULL;
        if (text_is(reader, "data")) {
            target = entry;
            has_data = true;
        }
        if (!skip_value(reader) || !next_event(reader))
            return false;
        if (!(target ? read_numbers(reader, name, target) : skip_value(reader)))
            return false;
    }
    return false;
}

static bool fail_on_lens_model(const char *model, ReticleError *error)
{
    return RETICLE_FAIL(error, UNSUPPORTED,
                        "the lens model \"%.60s\" is not supported; calibrate with plumb_bob or "
                        "rational_polynomial, or with reticle calibrate",
                        model);
}

/* Reads the key that the latest event starts, and its value. */
static bool read_entry(Reader *reader)
{
    Key key = 0;
    while (key < N_KEYS && !text_is(reader, key_names[key]))
        key++;
    if (!skip_value(reader) || !next_event(reader))
        return false;
    if (key == N_KEYS)
        return skip_value(reader);
    Entry *entry = &reader->entries[key];
    if (entry->present)
        return RETICLE_FAIL(reader->error, DAMAGED, "line %zu: %s is given twice; keep one",
                            line_of(reader), key_names[key]);
    entry->present = true;
    if (key == KEY_MODEL) {
        if (text_is(reader, "plumb_bob") || text_is(reader, "rational_polynomial") ||
            text_is(reader, ""))
            return skip_value(reader);
        return fail_on_lens_model(text_of(reader), reader->error);
    }
    if (reader->event.type == YAML_MAPPING_START_EVENT)
        return read_matrix(reader, key_names[key], entry);
    return read_numbers(reader, key_names[key], entry);
}

/* Reads the keys of every document, because OpenCV starts a new one when it appends to a file. */
static bool read_entries(Reader *reader)
{
    while (next_event(reader)) {
        const yaml_event_type_t type = reader->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type == YAML_MAPPING_START_EVENT && reader->depth == 1)
            continue;
        const bool is_key = reader->depth - opens(&reader->event) == 1;
        if (!(is_key ? read_entry(reader) : skip_value(reader)))
            return false;
    }
    return false;
}

static bool take_side(const Entry *entries, Key key, int *side, ReticleError *error)
{
    const Entry *entry = &entries[key];
    const double value = entry->values[0];
    if (entry->present && (entry->n != 1 || value < 0 || value > MAX_SIDE || value != floor(value)))
        return RETICLE_FAIL(error, DAMAGED, "%s is not a whole number of pixels", key_names[key]);
    *side = (int)value;
    return true;
}

static bool check_entries(const Entry *entries, ReticleError *error)
{
    if (entries[KEY_FISHEYE].values[0] != 0)
        return fail_on_lens_model("fisheye", error);
    const bool has_camera = entries[KEY_CAMERA_MATRIX].present;
    if (!has_camera && !entries[KEY_HOMOGRAPHY].present)
        return RETICLE_FAIL(error, DAMAGED,
                            "the file has neither camera_matrix nor homography; give the YAML "
                            "file that reticle calibrate, OpenCV or ROS wrote");
    if (has_camera && !entries[KEY_DISTORTION].present)
        return RETICLE_FAIL(error, DAMAGED,
                            "the file has camera_matrix but no distortion_coefficients; for a lens "
                            "without distortion, write \"distortion_coefficients: []\"");
    for (Key key = KEY_CAMERA_MATRIX; key <= KEY_HOMOGRAPHY; key++)
        if (key != KEY_DISTORTION && entries[key].present && entries[key].n != 9)
            return RETICLE_FAIL(error, DAMAGED, "%s has %zu numbers instead of 9", key_names[key],
                                entries[key].n);
    return true;
}

static ReticleNumbers numbers_of(const Entry *entry)
{
    return (ReticleNumbers){entry->values, entry->n};
}

static ReticleCalibration *calibration_of(const Entry *entries, ReticleError *error)
{
    int width, height;
    if (!check_entries(entries, error) || !take_side(entries, KEY_WIDTH, &width, error) ||
        !take_side(entries, KEY_HEIGHT, &height, error))
        return NULL;
    ReticleCalibration *calibration = reticle_calibration_new(
        width, height, numbers_of(&entries[KEY_HOMOGRAPHY]),
        numbers_of(&entries[KEY_CAMERA_MATRIX]), numbers_of(&entries[KEY_DISTORTION]), error);
    if (calibration && entries[KEY_NOMINAL].values[0] != 0)
        calibration_mark_nominal(calibration);
    return calibration;
}

/* Returns the offset of the line end after OpenCV's "%YAML:1.0", which is not valid YAML, or 0 if
 * there is no such line. Blank lines, comments and a byte order mark may come before it. */
static size_t skip_directive(const char *text, size_t size)
{
    size_t at = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (; at < size; at++) {
        const bool is_directive = size - at >= 5 && memcmp(text + at, "%YAML", 5) == 0;
        if (!is_directive && text[at] != '#' && (unsigned char)text[at] > ' ')
            break;
        if (is_directive || text[at] == '#')
            while (at < size && text[at] != '\n' && text[at] != '\r')
                at++;
        if (is_directive)
            return at;
    }
    return 0;
}

ReticleCalibration *reticle_calibration_read(const void *bytes, size_t size, ReticleError *error)
{
    const char *text = size > 0 ? bytes : "";
    if (size >= 5 && memcmp(text, "<?xml", 5) == 0) {
        reticle_error_set(error, RETICLE_ERROR_UNSUPPORTED,
                          "the file is XML; have OpenCV write it under a name that ends in .yaml");
        return NULL;
    }
    Reader reader = {.c_locale = newlocale(LC_ALL_MASK, "C", NULL), .error = error};
    ReticleCalibration *calibration = NULL;
    if (reader.c_locale && yaml_parser_initialize(&reader.parser)) {
        const size_t start = skip_directive(text, size);
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text + start,
                                     size - start);
        if (read_entries(&reader))
            calibration = calibration_of(reader.entries, error);
        yaml_event_delete(&reader.event);
        yaml_parser_delete(&reader.parser);
    } else {
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY, "no memory to read the file");
    }
    if (reader.c_locale)
        freelocale(reader.c_locale);
    return calibration;
}

static void write_matrix(FILE *file, Key key, size_t rows, ReticleNumbers numbers)
{
    const size_t columns = numbers.n / rows;
    fprintf(file, "%s: !!opencv-matrix\n   rows: %zu\n   cols: %zu\n   dt: d\n   data: [",
            key_names[key], rows, columns);
    for (size_t i = 0; i < numbers.n; i++)
        fprintf(file, "%s %.16e%s", i > 0 && i % 3 == 0 ? "\n          " : "", numbers.values[i],
                i + 1 < numbers.n ? "," : " ]\n");
}

/* The distortion comes last. The reader requires it, and so notices a file that is cut off. */
static void write_entries(FILE *file, const ReticleCalibration *calibration)
{
    const ReticlePm2dWorld *lens = reticle_calibration_world(calibration);
    fputs("%YAML:1.0\n---\n", file);
    if (reticle_calibration_width(calibration) > 0)
        fprintf(file, "%s: %d\n%s: %d\n", key_names[KEY_WIDTH],
                reticle_calibration_width(calibration), key_names[KEY_HEIGHT],
                reticle_calibration_height(calibration));
    if (lens->fx != 0) {
        double camera[9];
        calibration_camera_matrix(lens, camera);
        if (!reticle_calibration_has_focal_length(calibration))
            fprintf(file, "%s: 1\n", key_names[KEY_NOMINAL]);
        write_matrix(file, KEY_CAMERA_MATRIX, 3, (ReticleNumbers){camera, 9});
    }
    if (reticle_calibration_has_plane(calibration) || lens->fx == 0)
        write_matrix(file, KEY_HOMOGRAPHY, 3,
                     (ReticleNumbers){calibration_table_homography(calibration), 9});
    if (lens->fx != 0)
        write_matrix(file, KEY_DISTORTION, 1,
                     lens->distorted ? calibration_distortion(lens)
                                     : (ReticleNumbers){lens->distortion, 5});
}

char *reticle_calibration_write(const ReticleCalibration *calibration, ReticleError *error)
{
    char *text = reticle_alloc_zeroed(MAX_TEXT, 1, error);
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    FILE *file = text && c_locale ? fmemopen(text, MAX_TEXT, "w") : NULL;
    if (file) {
        const locale_t before = uselocale(c_locale);
        write_entries(file, calibration);
        uselocale(before);
        fclose(file);
    } else {
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY, "no memory to write the calibration");
        reticle_free(text);
        text = NULL;
    }
    if (c_locale)
        freelocale(c_locale);
    return text;
}
