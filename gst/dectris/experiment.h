/* Reads what a start message says about the detector, its position and the goniometer. */
#pragma once

#include <gst/gst.h>
#include <jansson.h>

/* Sets the field `experiment` of `metadata` (docs/formats.md), unless the message says nothing of
 * that. `fields` is the configuration of stream `version` 1, or the start message of version 2.
 * `metadata` has the beam centre, the distance and the pixel size already, where they are known. */
void experiment_read(GstStructure *metadata, const json_t *fields, int version);
