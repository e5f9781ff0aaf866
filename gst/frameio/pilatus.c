/* Reads the text header of DECTRIS's detectors, which is the same in miniCBF and in TIFF:
 *
 *     # Pixel_size 172e-6 m x 172e-6 m
 *     # Beam_xy (1231.50, 1263.50) pixels
 */
#include <math.h>

#include "frameio/formats.h"
#include "frameio/keywords.h"

/* The first word of a line is its name. A colon or an equals sign may follow it. */
static Keywords *split_lines(const char *text)
{
    Keywords *lines = keywords_new();
    for (const char *line = text; *line; line += strspn(line, "\r\n")) {
        const char *end = line + strcspn(line, "\r\n"), *name = line + strspn(line, " \t");
        if (*name == '#') {
            name += strspn(name, "# \t");
            const size_t length = strcspn(name, " \t:=(\r\n");
            const char *start = name + length + strspn(name + length, " \t:=");
            char *value = g_strndup(start, (gsize)(end - start));
            g_hash_table_replace(lines, g_strndup(name, length), g_strstrip(value));
        }
        line = end;
    }
    return lines;
}

static void read_pixel_size(const char *text, FrameHeader *header)
{
    g_auto(GStrv) sizes = g_strsplit_set(text, "xX", 2);
    if (!sizes[0])
        return;
    header->pixel_size_x = header->pixel_size_y =
        quantity_parse(g_strstrip(sizes[0]), "Pixel_size", "m", header);
    if (sizes[1])
        header->pixel_size_y = quantity_parse(g_strstrip(sizes[1]), "Pixel_size", "m", header);
}

static void read_beam(const char *text, FrameHeader *header)
{
    g_autofree char *plain = g_strdelimit(g_strdup(text), "(),", ' ');
    char *after_x;
    const double x = g_ascii_strtod(plain, &after_x);
    if (after_x == plain)
        return;
    char *rest = g_strstrip(after_x);
    const double y = quantity_parse(rest, "Beam_xy", "pixels", header);
    if (isfinite(x) && isfinite(y)) {
        header->beam_x = x;
        header->beam_y = y;
    }
}

void pilatus_read_header(const char *text, FrameHeader *header)
{
    g_autoptr(Keywords) lines = split_lines(text);
    if (keywords_get(lines, "Pixel_size"))
        read_pixel_size(keywords_get(lines, "Pixel_size"), header);
    if (keywords_get(lines, "Beam_xy"))
        read_beam(keywords_get(lines, "Beam_xy"), header);
    header->distance = keywords_get_quantity(lines, "Detector_distance", "m", header);
    header->wavelength = keywords_get_quantity(lines, "Wavelength", "A", header);
    header->count_time = keywords_get_quantity(lines, "Exposure_time", "s", header);
    header->frame_time = keywords_get_quantity(lines, "Exposure_period", "s", header);
    header->saturation_value = keywords_get_quantity(lines, "Count_cutoff", "counts", header);
    frame_header_note_two_theta(header,
                                keywords_get_quantity(lines, "Detector_2theta", "deg", header));

    /* Converters give CCDs this header too, with the line "# CCD sensor". */
    if (keywords_get(lines, "CCD")) {
        header->underload_value = NAN;
        frame_header_note_integrating(header);
        return;
    }
    /* Only a detector that counts photons has these lines. */
    static const char *const counting[] = {"Silicon", "CdTe", "Threshold_setting", "Tau"};
    for (size_t i = 0; i < G_N_ELEMENTS(counting); i++)
        if (keywords_get(lines, counting[i]))
            frame_header_note_detector(header, "PILATUS");
    frame_header_note_detector(header, keywords_get(lines, "Detector"));
}
