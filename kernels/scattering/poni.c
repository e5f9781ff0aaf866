/* Reads pyFAI's PONI files.
 *
 * A file has lines of "Key: value", and comments that start with '#'. pyFAI appends each new
 * calibration to the file, so the last value of a key counts. Version 1 has the pixel size and the
 * spline as keys. Later versions have them in `Detector_config`, a JSON object on one line. */
#include "scattering/poni.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text/text.h"
#include "core/util.h"
#include "scattering/detectors.h"

#define NEWEST_VERSION 3
#define MAX_VALUE 1024 /* bytes in the text of one number or name */
#define MAX_SIDE 1e9   /* pixels */
#define ANGSTROM 1e-10 /* metres */

/* Values past these, in metres, are in another unit by mistake. */
#define MAX_WAVELENGTH 1e-5
#define MAX_PIXEL_SIZE 0.02
#define MAX_LENGTH 1000.0
#define MIN_LENGTH 1e-15

typedef enum {
    KEY_VERSION,
    KEY_DETECTOR,
    KEY_CONFIG,
    KEY_PIXEL1,
    KEY_PIXEL2,
    KEY_SPLINE,
    KEY_PARALLAX,
    KEY_DISTANCE,
    KEY_PONI1,
    KEY_PONI2,
    KEY_ROT1,
    KEY_ROT2,
    KEY_ROT3,
    KEY_WAVELENGTH,
    N_KEYS,
} Key;

static const char *const key_names[N_KEYS] = {
    "poni_version", "Detector",   "Detector_config", "PixelSize1", "PixelSize2", "SplineFile",
    "Parallax",     "Distance",   "Poni1",           "Poni2",      "Rot1",       "Rot2",
    "Rot3",         "Wavelength",
};

/* Removes the first and last character if they are `open` and `close`. */
static bool unwrap(Text *text, char open, char close)
{
    if (text->end - text->start < 2 || *text->start != open || text->end[-1] != close)
        return false;
    *text = text_trim((Text){text->start + 1, text->end - 1});
    return true;
}

static Text unquote(Text text)
{
    if (!unwrap(&text, '"', '"'))
        unwrap(&text, '\'', '\'');
    return text;
}

static bool is_unset(Text text)
{
    return text.start == text.end || text_is(text, "none") || text_is(text, "null");
}

/* Cuts `*rest` at its first `separator` outside quotes and brackets, and returns what is before. */
static Text next_item(Text *rest, char separator)
{
    const char *c = rest->start;
    char quote = 0;
    for (ptrdiff_t depth = 0; c < rest->end && (quote || depth > 0 || *c != separator); c++) {
        if (quote && *c == '\\' && c + 1 < rest->end)
            c++;
        else if (quote && *c == quote)
            quote = 0;
        else if (!quote && (*c == '"' || *c == '\''))
            quote = *c;
        else if (!quote)
            depth += (*c == '[' || *c == '{') - (*c == ']' || *c == '}');
    }
    const Text item = text_trim((Text){rest->start, c});
    *rest = text_trim((Text){c < rest->end ? c + 1 : c, rest->end});
    return item;
}

static void copy_text(Text text, char copy[MAX_VALUE])
{
    const size_t length = min_size((size_t)(text.end - text.start), MAX_VALUE - 1);
    if (length)
        memcpy(copy, text.start, length);
    copy[length] = '\0';
}

static bool read_number(Text text, const char *name, double *number, ReticleError *error)
{
    if (!text.start)
        return RETICLE_FAIL(error, INVALID, "there is no line \"%s: ...\", which a PONI file has",
                            name);
    Text rest = unquote(text);
    if (!text_take_number(&rest, number) || rest.start < rest.end)
        return RETICLE_FAIL(error, INVALID, "%s is \"%.*s\", which is not a number%s", name,
                            TEXT_ARGUMENTS(text),
                            text_starts_with(rest, ",") ? "; write it with a decimal point" : "");
    return true;
}

/* Reads a length that is above 0 and at most `most`. */
static bool read_length(Text text, const char *name, double most, double *length,
                        ReticleError *error)
{
    if (!read_number(text, name, length, error))
        return false;
    if (*length < MIN_LENGTH || *length > most)
        return RETICLE_FAIL(error, INVALID, "%s is %.*s, but must be above 0 and in metres", name,
                            TEXT_ARGUMENTS(text));
    return true;
}

/* Finds the last value of each key. Other lines are skipped, as pyFAI skips them. */
static void split_lines(Text file, Text values[N_KEYS])
{
    while (file.start < file.end) {
        Text line = {file.start, file.start};
        while (line.end < file.end && *line.end != '\n' && *line.end != '\r')
            line.end++;
        file.start = line.end + (line.end < file.end);

        const char *colon = memchr(line.start, ':', (size_t)(line.end - line.start));
        if (!colon)
            continue;
        const Text key = text_trim((Text){line.start, colon});
        for (int i = 0; i < N_KEYS; i++)
            if (text_is(key, key_names[i]) || (i == KEY_DISTANCE && text_is(key, "dist")))
                values[i] = text_trim((Text){colon + 1, line.end});
    }
}

static bool refuse_distortion(Text name, Text value, ReticleError *error)
{
    return RETICLE_FAIL(error, UNSUPPORTED,
                        "the distortion correction in %.*s (%.*s) is not applied; correct the "
                        "frames first, and calibrate without it",
                        TEXT_ARGUMENTS(name), TEXT_ARGUMENTS(value));
}

static bool read_shape(Text value, Poni *poni, ReticleError *error)
{
    Text list = value;
    double rows = 0, columns = 0;
    if (!unwrap(&list, '[', ']') || !read_number(next_item(&list, ','), "", &rows, NULL) ||
        !read_number(list, "", &columns, NULL) || rows < 1 || rows > MAX_SIDE || columns < 1 ||
        columns > MAX_SIDE)
        return RETICLE_FAIL(error, INVALID, "max_shape is %.*s, and not [rows, columns]",
                            TEXT_ARGUMENTS(value));
    poni->height = (int)rows;
    poni->width = (int)columns;
    return true;
}

/* The orientation says in which corner the first pixel is. 3 is pyFAI's own, and 0 means the
 * same. */
static bool read_orientation(Text value, Poni *poni, ReticleError *error)
{
    double number;
    if (!read_number(value, "orientation", &number, error))
        return false;
    if (number < 0 || number > 4 || number != floor(number))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "orientation %.*s is not applied; only 1 to 4 are, which flip the "
                            "frame and do not transpose it",
                            TEXT_ARGUMENTS(value));
    poni->flip1 = number == 1 || number == 2;
    poni->flip2 = number == 1 || number == 4;
    return true;
}

static bool read_config_member(Text key, Text value, Poni *poni, ReticleError *error)
{
    /* The sensor matters only to the parallax correction, and the modules only to pyFAI's mask. */
    if (is_unset(unquote(value)) || text_is(key, "sensor") || text_is(key, "module_size"))
        return true;
    if (text_is(key, "pixel1"))
        return read_length(value, "pixel1", MAX_PIXEL_SIZE, &poni->pixel1, error);
    if (text_is(key, "pixel2"))
        return read_length(value, "pixel2", MAX_PIXEL_SIZE, &poni->pixel2, error);
    if (text_is(key, "max_shape"))
        return read_shape(value, poni, error);
    if (text_is(key, "orientation"))
        return read_orientation(value, poni, error);
    if (text_is(key, "splineFile") || text_is(key, "x_offset_file") ||
        text_is(key, "y_offset_file") || text_is(key, "filename"))
        return refuse_distortion(key, value, error);
    return RETICLE_FAIL(error, UNSUPPORTED, "\"%.*s\" in Detector_config is not applied",
                        TEXT_ARGUMENTS(key));
}

static bool read_config(Text config, Poni *poni, ReticleError *error)
{
    if (!unwrap(&config, '{', '}'))
        return RETICLE_FAIL(error, INVALID, "Detector_config is not a JSON object on one line");
    while (config.start < config.end) {
        Text value = next_item(&config, ',');
        const Text key = unquote(next_item(&value, ':'));
        if (value.start == value.end)
            return RETICLE_FAIL(error, INVALID, "\"%.*s\" in Detector_config has no value",
                                TEXT_ARGUMENTS(key));
        if (!read_config_member(key, value, poni, error))
            return false;
    }
    return true;
}

static bool read_version1_detector(const Text values[N_KEYS], Poni *poni, ReticleError *error)
{
    if (is_unset(values[KEY_PIXEL1]) && is_unset(values[KEY_PIXEL2]))
        return true;
    return read_length(values[KEY_PIXEL1], "PixelSize1", MAX_PIXEL_SIZE, &poni->pixel1, error) &&
           read_length(values[KEY_PIXEL2], "PixelSize2", MAX_PIXEL_SIZE, &poni->pixel2, error);
}

/* Returns how many pixels of `size` metres a side of `count` unbinned ones is read out as. */
static int binned_count(int count, const NamedDetector *detector, double size)
{
    return count / (int)fmax(1, round(size * 1e6 / detector->pixel_size));
}

/* Fills in what the detector's name says and the file does not. */
static bool apply_name(Text text, Poni *poni, ReticleError *error)
{
    char name[MAX_VALUE];
    copy_text(text, name);
    if (named_detector_is_irregular(name))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the pixels of the detector %s are not a flat regular grid, and that "
                            "distortion is not applied",
                            name);
    if (strpbrk(name, "/\\") || strstr(name, ".h5") || strstr(name, ".nxs"))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the distortion correction in the detector file %s is not applied",
                            name);

    const NamedDetector *detector = named_detector_find(name);
    if (detector && !detector->is_binned && !poni->pixel1 && !poni->pixel2)
        poni->pixel1 = poni->pixel2 = detector->pixel_size / 1e6;
    if (!poni->pixel1 || !poni->pixel2)
        return RETICLE_FAIL(error, INVALID,
                            "the pixel size of the detector \"%s\" is not known; give pixel1 and "
                            "pixel2 in Detector_config, in metres",
                            name);
    if (detector) {
        poni->width =
            binned_count(poni->width ? poni->width : detector->width, detector, poni->pixel2);
        poni->height =
            binned_count(poni->height ? poni->height : detector->height, detector, poni->pixel1);
    }
    return true;
}

static bool read_detector(const Text values[N_KEYS], Poni *poni, ReticleError *error)
{
    if (!is_unset(values[KEY_PARALLAX]) && !text_is(values[KEY_PARALLAX], "false"))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the parallax correction is not applied; calibrate without it");
    /* The keys of version 1 may be left from an older calibration further up in the file. */
    if (!is_unset(values[KEY_CONFIG]))
        return read_config(values[KEY_CONFIG], poni, error) &&
               apply_name(values[KEY_DETECTOR], poni, error);
    if (!is_unset(values[KEY_SPLINE])) {
        const char *name = key_names[KEY_SPLINE];
        return refuse_distortion((Text){name, name + strlen(name)}, values[KEY_SPLINE], error);
    }
    return read_version1_detector(values, poni, error) &&
           apply_name(values[KEY_DETECTOR], poni, error);
}

static bool read_position(const Text values[N_KEYS], Poni *poni, ReticleError *error)
{
    if (!read_length(values[KEY_DISTANCE], "Distance", MAX_LENGTH, &poni->distance, error) ||
        !read_number(values[KEY_PONI1], "Poni1", &poni->poni1, error) ||
        !read_number(values[KEY_PONI2], "Poni2", &poni->poni2, error))
        return false;
    if (fabs(poni->poni1) > MAX_LENGTH || fabs(poni->poni2) > MAX_LENGTH)
        return RETICLE_FAIL(error, INVALID, "Poni1 and Poni2 must be in metres");
    for (int i = 0; i < 3; i++)
        if (!read_number(values[KEY_ROT1 + i], key_names[KEY_ROT1 + i], &poni->rotation[i], error))
            return false;
    if (is_unset(values[KEY_WAVELENGTH]))
        return true;
    if (!read_length(values[KEY_WAVELENGTH], "Wavelength", MAX_WAVELENGTH, &poni->wavelength,
                     error))
        return false;
    poni->wavelength /= ANGSTROM;
    return true;
}

bool poni_parse(const char *text, size_t size, Poni *poni, ReticleError *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!size)
        return RETICLE_FAIL(error, INVALID, "the PONI file is empty");
    if (memchr(text, '\0', size))
        return RETICLE_FAIL(error, INVALID,
                            "this is not a PONI file, which is text in ASCII or UTF-8, not UTF-16");
    Text file = {text, text + size}, values[N_KEYS] = {0};
    if (size >= 3 && !memcmp(text, byte_order_mark, 3))
        file.start += 3;
    split_lines(file, values);

    double version = 1;
    if (values[KEY_VERSION].start &&
        !read_number(values[KEY_VERSION], "poni_version", &version, error))
        return false;
    if (version > NEWEST_VERSION)
        return RETICLE_FAIL(error, UNSUPPORTED, "poni_version is %.*s, and the newest known is %d",
                            TEXT_ARGUMENTS(values[KEY_VERSION]), NEWEST_VERSION);
    *poni = (Poni){0};
    return read_position(values, poni, error) && read_detector(values, poni, error);
}
