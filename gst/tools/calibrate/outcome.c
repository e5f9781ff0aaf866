/* Collects the results and warnings of a calibration. */
#include "outcome.h"

#include "tools/cli/terminal.h"

void outcome_leave_out(Outcome *outcome, const char *file, guint line, const char *reason)
{
    json_t *entry = json_pack("{so}", "file", gst_reticle_json_from_text(file));
    if (line > 0) {
        json_object_set_new(entry, "line", json_integer(line));
        terminal_report(STATUS_OK, "warning: %s: line %u is left out: %s", file, line, reason);
    } else {
        terminal_report(STATUS_OK, "warning: %s is left out: %s", file, reason);
    }
    json_object_set_new(entry, "reason", gst_reticle_json_from_text(reason));
    json_array_append_new(outcome->left_out, entry);
}

static void on_warning(void *data, const char *name, size_t point, const char *reason)
{
    Outcome *outcome = data;
    if (name) {
        outcome_leave_out(outcome, name,
                          point == SIZE_MAX ? 0 : g_array_index(outcome->lines, guint, point),
                          reason);
        return;
    }
    terminal_report(STATUS_OK, "warning: %s", reason);
    g_string_append_printf(outcome->doubt, "%s%s", outcome->doubt->len > 0 ? ". Also, " : "",
                           reason);
}

bool outcome_init(Outcome *outcome, ReticleError *error)
{
    *outcome = (Outcome){.calibrator = reticle_calibrator_new(on_warning, outcome, error),
                         .left_out = json_array(),
                         .doubt = g_string_new(NULL)};
    return outcome->calibrator;
}

void outcome_clear(Outcome *outcome)
{
    reticle_calibrator_free(outcome->calibrator);
    json_decref(outcome->left_out);
    if (outcome->doubt)
        g_string_free(outcome->doubt, TRUE);
}
