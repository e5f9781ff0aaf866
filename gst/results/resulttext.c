/**
 * SECTION:element-resulttext
 *
 * Fills `template` with the fields of each match, for a PLC or a robot that expects lines of its
 * own form. A result that is not a matcher's gives one line. In a text such as a model's name, the
 * characters that could end the field or the line are percent-encoded.
 *
 * |[
 * gst-launch-1.0 -q pm2dtestsrc num-buffers=5 ! pm2dmatch model=part.png ! \
 *     resulttext template='{frame:04d};{x:.2f};{y:.2f}' line-end=crlf ! fdsink
 * ]|
 */
#include "elements.h"
#include "formatter.h"

G_DECLARE_FINAL_TYPE(GstResultText, gst_result_text, GST, RESULT_TEXT, GstResultFormatter)

struct _GstResultText {
    GstResultFormatter parent;
};

GST_RETICLE_ELEMENT_DEFINE(resulttext, GstResultText, gst_result_text, GST_TYPE_RESULT_FORMATTER)

static void gst_result_text_class_init(GstResultTextClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {g_param_spec_string("template", "Template",
                             "A line with fields in braces, such as {id:04d};{x:.2f};{y:.2f}", NULL,
                             flags),
         LINE_SETTING(template)},
        {g_param_spec_string("heartbeat-template", "Heartbeat template",
                             "The line of a frame with no part. Setting it turns heartbeats on",
                             NULL, flags),
         LINE_SETTING(heartbeat_template)},
        {0},
    };
    gst_result_formatter_class_setup(klass, GST_RETICLE_LINES_TEXT, "text/plain", properties);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Results to text", "Formatter/Metadata",
        "Writes each match or result as a line that follows a template", GST_RETICLE_AUTHOR);
}

static void gst_result_text_init(GstResultText *self)
{
}
