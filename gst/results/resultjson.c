/**
 * SECTION:element-resultjson
 *
 * Turns the results on each buffer into one line of JSON, with the same fields as the metas.
 * `fields` limits the line to some of them, and `per` gives a line to each match or each new part
 * instead.
 *
 * |[
 * gst-launch-1.0 -q detectortestsrc num-buffers=20 ! framefold frames=10 ! resultjson ! \
 *     fdsink
 * ]|
 */
#include "elements.h"
#include "formatter.h"

G_DECLARE_FINAL_TYPE(GstResultJson, gst_result_json, GST, RESULT_JSON, GstResultFormatter)

struct _GstResultJson {
    GstResultFormatter parent;
};

GST_RETICLE_ELEMENT_DEFINE(resultjson, GstResultJson, gst_result_json, GST_TYPE_RESULT_FORMATTER)

static void gst_result_json_class_init(GstResultJsonClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("fields", "Fields",
                             "The fields to write, such as frame,id,world.x (default: all)", NULL,
                             GST_RETICLE_PARAM_READY),
         LINE_SETTING(fields)},
        {0},
    };
    gst_result_formatter_class_setup(klass, GST_RETICLE_LINES_JSON, "application/x-json",
                                     properties);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Results to JSON", "Formatter/Metadata",
        "Writes each buffer's matches or projection as a line of JSON", GST_RETICLE_AUTHOR);
}

static void gst_result_json_init(GstResultJson *self)
{
}
