#include "output.h"

#include "base/properties.h"
#include "lines/fieldpath.h"
#include "tools/cli/terminal.h"

#define CSV_FIELDS(id) "source,frame," id "model,x,y,angle,scale,score"

static const struct {
    const char *name, *factory;
} formats[] = {
    [GST_RETICLE_LINES_JSON] = {"json", "resultjson"},
    [GST_RETICLE_LINES_CSV] = {"csv", "resultcsv"},
    [GST_RETICLE_LINES_TEXT] = {"text", "resulttext"},
};

static bool choose_format(const Options *options, GstReticleLineFormat *format, ReticleError *error)
{
    const char *name = options_text(options, "format");
    if (!name)
        name = options_given(options, "template") ? "text" : "json";
    for (*format = 0; *format < G_N_ELEMENTS(formats); ++*format)
        if (g_ascii_strcasecmp(name, formats[*format].name) == 0)
            return true;
    return RETICLE_FAIL(error, INVALID, "--format takes json, csv or text, not \"%s\"", name);
}

static bool check_options(const Options *options, GstReticleLineFormat format, ReticleError *error)
{
    for (size_t other = 0; other < G_N_ELEMENTS(formats); other++) {
        const char *name =
            options_first_only_for(options, formats[other].factory, formats[format].factory);
        if (name)
            return RETICLE_FAIL(error, INVALID, "--%s goes with --format %s, not %s", name,
                                formats[other].name, formats[format].name);
    }
    return true;
}

/* Returns an element that is never started. It turns the options into settings, with its defaults.
 */
static GstElement *element_for(const Options *options, GstReticleLineFormat format)
{
    GstElement *element = gst_element_factory_make(formats[format].factory, NULL);
    options_apply(options, element);
    return element ? gst_object_ref_sink(element) : NULL;
}

bool output_needs_tracking(const Options *options)
{
    if (!options_given(options, "per"))
        return false;
    g_autoptr(GstElement) element = element_for(options, GST_RETICLE_LINES_JSON);
    GstReticlePer per;
    g_object_get(element, "per", &per, NULL);
    return per >= GST_RETICLE_PER_NEW_PART;
}

bool output_open(const Options *options, GstReticleLines **lines, ReticleError *error)
{
    GstReticleLineFormat format;
    if (!choose_format(options, &format, error) || !check_options(options, format, error))
        return false;
    if (format == GST_RETICLE_LINES_JSON &&
        !options_first_only_for(options, "resultjson", "pm2dspread"))
        return true;
    g_autoptr(GstElement) element = element_for(options, format);
    if (!element)
        return RETICLE_FAIL(error, UNSUPPORTED, "the GStreamer element %s is not installed",
                            formats[format].factory);
    GST_RETICLE_AUTO_SETTINGS const GstReticleLineSettings *given =
        gst_reticle_settings_get_snapshot(element);
    GstReticleLineSettings settings = *given;
    if (settings.per == GST_RETICLE_PER_CROSSING && !options_given(options, "count-line"))
        return RETICLE_FAIL(error, INVALID, "--per crossing needs --count-line");
    const bool tracks = output_needs_tracking(options) || options_flag(options, "track") ||
                        options_given(options, "count-line");
    if (format == GST_RETICLE_LINES_CSV && !options_given(options, "fields"))
        settings.fields = tracks ? CSV_FIELDS("id,") : CSV_FIELDS("");
    *lines = gst_reticle_lines_new(format, &settings, error);
    return *lines != NULL;
}

bool output_print(GstReticleLines *lines, GstBuffer *buffer, guint64 frame, const char *source,
                  ReticleError *error)
{
    g_autoptr(json_t) result = gst_reticle_json_from_buffer(buffer, frame);
    json_object_set_new(result, "source", gst_reticle_json_from_text(source));
    GQueue queue = G_QUEUE_INIT;
    GBytes *header = frame == 0 ? gst_reticle_lines_header(lines) : NULL;
    if (header)
        g_queue_push_tail(&queue, header);
    bool succeeded = gst_reticle_lines_write(lines, result, &queue, error);
    for (ReticleError warning; gst_reticle_lines_pop_warning(lines, &warning);)
        terminal_report(STATUS_OK, "warning: %s", warning.message);
    for (const GList *line = queue.head; succeeded && line; line = line->next)
        succeeded =
            terminal_write(g_bytes_get_data(line->data, NULL), g_bytes_get_size(line->data), error);
    g_queue_clear_full(&queue, (GDestroyNotify)g_bytes_unref);
    return succeeded;
}
