/* Collects the results and warnings of a calibration. */
#include "outcome.h"

#include <math.h>

#include "tools/cli/terminal.h"

Outcome outcome_new(void)
{
    return (Outcome){.residuals = g_array_new(FALSE, FALSE, sizeof(Residual)),
                     .left_out = json_array(),
                     .doubt = g_string_new(NULL)};
}

void outcome_clear(Outcome *outcome)
{
    reticle_calibration_free(outcome->calibration);
    g_array_unref(outcome->residuals);
    json_decref(outcome->left_out);
    g_string_free(outcome->doubt, TRUE);
}

Residual residual_of(const ReticleCalibration *calibration, ReticlePointPair pair)
{
    double x = pair.world_x, y = pair.world_y;
    reticle_calibration_to_pixel(calibration, &x, &y);
    return (Residual){pair.pixel_x, pair.pixel_y, x - pair.pixel_x, y - pair.pixel_y,
                      .is_used = true};
}

void outcome_leave_out(Outcome *outcome, const char *file, guint line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *reason = g_strdup_vprintf(format, values);
    va_end(values);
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

void outcome_doubt(Outcome *outcome, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *reason = g_strdup_vprintf(format, values);
    va_end(values);
    terminal_report(STATUS_OK, "warning: %s", reason);
    g_string_append_printf(outcome->doubt, "%s%s", outcome->doubt->len > 0 ? ". Also, " : "",
                           reason);
}

double outcome_rms(const Outcome *outcome)
{
    double squares = 0, n = 0;
    for (guint i = 0; i < outcome->residuals->len; i++) {
        const Residual *residual = &g_array_index(outcome->residuals, Residual, i);
        if (residual->is_used) {
            squares += residual->dx * residual->dx + residual->dy * residual->dy;
            n++;
        }
    }
    return sqrt(squares / n);
}
