/* Fuzzes the readers of calibration files and of files of points, and fits the points. Whatever
 * gives a calibration must be written as a file that reads back. */
#include <string.h>

#include "calib/planefit.h"
#include "core/memory.h"
#include "fuzz.h"
#include "tools/calibrate/pointfile.h"

static void require_round_trip(const ReticleCalibration *calibration)
{
    char *text = reticle_calibration_write(calibration, NULL);
    require(text);
    ReticleCalibration *copy = reticle_calibration_read(text, strlen(text), NULL);
    require(copy && reticle_calibration_width(copy) == reticle_calibration_width(calibration));
    reticle_calibration_free(copy);
    reticle_free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ReticleError error = {0};
    ReticleCalibration *calibration = reticle_calibration_read(data, size, &error);
    if (explained(calibration, &error))
        require_round_trip(calibration);
    reticle_calibration_free(calibration);

    error = (ReticleError){0};
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(PointFile) file = {0};
    if (!explained(point_file_parse(&file, text, &error), &error))
        return 0;
    require(file.pairs->len == file.lines->len);
    ReticlePlaneFit *fit = reticle_plane_fit_new(&g_array_index(file.pairs, double, 0),
                                                 file.pairs->len, 0, 0, NULL, &error);
    if (explained(fit, &error))
        require_round_trip(reticle_plane_fit_calibration(fit));
    reticle_plane_fit_free(fit);
    return 0;
}
