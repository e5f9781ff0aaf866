/* Fuzzes line templates and lists of fields. An input is one of those, a NUL, and a result as JSON.
 * No text in the result may add a line end to a line of JSON or of a template. */
#include "lines/lines.h"

#include "fuzz.h"
#include "lines/fieldpath.h"

static bool has_line_feed(GBytes *line)
{
    const gsize size = g_bytes_get_size(line);
    return size > 0 && memchr(g_bytes_get_data(line, NULL), '\n', size);
}

static void write_lines(GstReticleLineFormat format, GstReticlePer per, const char *text,
                        json_t *result)
{
    const GstReticleLineSettings settings = {.per = per,
                                             .line_end = GST_RETICLE_LINE_END_NONE,
                                             .fields = text,
                                             .separator = ',',
                                             .template = text};
    ReticleError error = {0};
    g_autoptr(GstReticleLines) lines = gst_reticle_lines_new(format, &settings, &error);
    if (!explained(lines, &error) || !json_is_object(result))
        return;
    GQueue queue = G_QUEUE_INIT;
    explained(gst_reticle_lines_write(lines, result, &queue, &error), &error);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    const bool may_have_line_feed =
        format == GST_RETICLE_LINES_CSV || strchr(text, '\n') || strstr(lower, "{lf}");
    for (const GList *line = queue.head; line; line = line->next)
        require(may_have_line_feed || !has_line_feed(line->data));
    g_queue_clear_full(&queue, (GDestroyNotify)g_bytes_unref);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    const size_t used = MIN(strlen(text) + 1, size);
    g_autoptr(json_t) result = json_loadb((const char *)data + used, size - used, 0, NULL);
    for (int format = GST_RETICLE_LINES_JSON; format <= GST_RETICLE_LINES_TEXT; format++)
        for (int per = GST_RETICLE_PER_FRAME; per <= GST_RETICLE_PER_CROSSING; per++)
            write_lines(format, per, text, result);
    return 0;
}
