/**
 * SECTION:element-resultcsv
 *
 * Turns results into a table for a spreadsheet, with a column for each of `fields` and a row for
 * each match. A result that is not a matcher's gives one row. Texts are quoted as RFC 4180 has it.
 *
 * |[
 * gst-launch-1.0 -q pm2dtestsrc num-buffers=5 ! pm2dmatch model=part.png ! resultcsv ! fdsink
 * ]|
 */
#include "elements.h"
#include "formatter.h"

G_DECLARE_FINAL_TYPE(GstResultCsv, gst_result_csv, GST, RESULT_CSV, GstResultFormatter)

struct _GstResultCsv {
    GstResultFormatter parent;
};

GST_RETICLE_ELEMENT_DEFINE(resultcsv, GstResultCsv, gst_result_csv, GST_TYPE_RESULT_FORMATTER)

static void gst_result_csv_class_init(GstResultCsvClass *klass)
{
    static const GEnumValue separators[] = {
        {',', "A comma", "comma"},
        {';', "A semicolon", "semicolon"},
        {'\t', "A tab", "tab"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {g_param_spec_string("fields", "Fields", "The columns, such as frame,id,world.x",
                             "frame,model,x,y,angle,scale,score", flags),
         LINE_SETTING(fields)},
        {g_param_spec_enum("separator", "Separator", "What stands between two cells",
                           gst_reticle_enum("GstReticleSeparator", separators), ',', flags),
         LINE_SETTING(separator)},
        {g_param_spec_boolean("decimal-comma", "Decimal comma", "Write 1,5 in place of 1.5", FALSE,
                              flags),
         LINE_SETTING(decimal_comma)},
        {g_param_spec_boolean("header", "Header", "Start with a row of the columns' names", TRUE,
                              flags),
         LINE_SETTING(header)},
        {g_param_spec_boolean("byte-order-mark", "Byte order mark",
                              "Start with the mark by which Excel recognises UTF-8", FALSE, flags),
         LINE_SETTING(byte_order_mark)},
        {g_param_spec_boolean("escape-formulas", "Escape formulas",
                              "Put an apostrophe before a text that a spreadsheet would evaluate",
                              TRUE, flags),
         LINE_SETTING(escape_formulas)},
        {0},
    };
    gst_result_formatter_class_setup(klass, GST_RETICLE_LINES_CSV, "text/csv", properties);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Results to CSV", "Formatter/Metadata",
        "Writes each match or result as a row of a table", GST_RETICLE_AUTHOR);
}

static void gst_result_csv_init(GstResultCsv *self)
{
}
