/* Reads and writes calibration files. */
#include "calib/calibration.h"

ReticleCalibration *reticle_calibration_read(const void *bytes, size_t size, ReticleError *error)
{
    reticle_error_set(error, RETICLE_ERROR_INVALID, "this build reads no calibration files");
    return NULL;
}
