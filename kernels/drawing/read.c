/* Tells a file's format, and takes it through its reader to a drawing. */
#include "drawing/contours.h"
#include "drawing/dxf_groups.h"
#include "drawing/formats.h"

#define UNIT_NAMES "mm, cm, m, um, inch, foot, mil, pt or px"

bool reticle_drawing_parse_unit(const char *text, double *unit, ReticleError *error)
{
    static const struct {
        const char *name;
        double millimetres;
    } units[] = {
        {"mm", 1},         {"cm", 10},       {"m", 1000},       {"um", 1e-3},    {"in", 25.4},
        {"inch", 25.4},    {"inches", 25.4}, {"ft", 304.8},     {"foot", 304.8}, {"mil", 25.4e-3},
        {"pt", 25.4 / 72}, {"pc", 25.4 / 6}, {"px", 25.4 / 96}, {"", 1},
    };
    Text rest = text_trim(text_of(text));
    double factor = 1;
    const bool has_factor = text_take_number(&rest, &factor);
    for (size_t i = 0; i < N_ELEMENTS(units) && factor > 0; i++) {
        if (text_is(text_trim(rest), units[i].name) && (has_factor || *units[i].name)) {
            *unit = factor * units[i].millimetres;
            return true;
        }
    }
    return RETICLE_FAIL(error, INVALID,
                        "\"%.200s\" is no unit; write " UNIT_NAMES ", or a length such as 0.5mm",
                        text);
}

/* AutoCAD's own format starts with its version, such as AC1027. */
static bool is_dwg(Text file)
{
    return text_length(file) > 6 && memcmp(file.start, "AC10", 4) == 0 && file.start[6] == '\0';
}

ReticleDrawingFormat reticle_drawing_format(const void *bytes, size_t size)
{
    if (size == 0)
        return RETICLE_DRAWING_NONE;
    const Text file = {bytes, (const char *)bytes + size};
    if (is_dwg(file))
        return RETICLE_DRAWING_DWG;
    if (dxf_is_file(file))
        return RETICLE_DRAWING_DXF;
    return svg_is_file(file) ? RETICLE_DRAWING_SVG : RETICLE_DRAWING_NONE;
}

static void read_format(Sketch *sketch, const char *bytes, size_t size)
{
    switch (reticle_drawing_format(bytes, size)) {
    case RETICLE_DRAWING_DXF:
        dxf_read(sketch, (Text){bytes, bytes + size});
        break;
    case RETICLE_DRAWING_SVG:
        svg_read(sketch, (Text){bytes, bytes + size});
        break;
    case RETICLE_DRAWING_DWG:
        SKETCH_FAIL(sketch, UNSUPPORTED, "a DWG file cannot be read; save the drawing as DXF");
        break;
    case RETICLE_DRAWING_NONE:
        SKETCH_FAIL(sketch, UNSUPPORTED, "the file %s; save the drawing as DXF or as plain SVG",
                    size ? "does not start as a drawing does" : "is empty");
        break;
    }
}

ReticleDrawing *reticle_drawing_read(const void *bytes, size_t size, const char *layers,
                                     double unit, ReticleError *error)
{
    Sketch sketch = {.chosen = layers && text_length(text_trim(text_of(layers))) ? layers : NULL,
                     .unit = unit};
    if (size > RETICLE_DRAWING_MAX_FILE_SIZE)
        SKETCH_FAIL(&sketch, TOO_LARGE,
                    "the file is larger than %zu MiB; save the part's outline alone",
                    RETICLE_DRAWING_MAX_FILE_SIZE >> 20);
    if (!(unit >= 0 && isfinite(unit)))
        SKETCH_FAIL(&sketch, INVALID, "the drawing's unit cannot be %g mm", unit);
    sketch_find_layer(&sketch, "");
    if (!sketch.failed)
        read_format(&sketch, bytes, size);
    sketch_check_chosen(&sketch);
    if (sketch.unit == 0 && sketch.n_segments > 0)
        SKETCH_FAIL(&sketch, INVALID,
                    "the drawing states no units; set drawing-units to " UNIT_NAMES
                    ", or save it with units");
    ReticleDrawing *drawing = sketch_finish(&sketch);
    if (!drawing && error)
        *error = sketch.error;
    sketch_clear(&sketch);
    return drawing;
}
