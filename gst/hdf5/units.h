/* Converts the numbers of a NeXus file from the unit that their `units` attribute names. */
#pragma once

#include <glib.h>

#include "core/error.h"

typedef enum {
    UNIT_UNSPECIFIED, /* no text, or a placeholder such as "NX_LENGTH" */
    UNIT_LENGTH,
    UNIT_TIME,
    UNIT_PIXEL,
    UNIT_OTHER, /* a known unit of another kind, such as "keV" or "Hz" */
} UnitKind;

typedef struct {
    UnitKind kind;
    double size; /* of a length in metres, and of a time in seconds */
} Unit;

/* Parses a unit's name or symbol, with an optional factor in front: "mm", "Angstroms", "1e-6 m".
 * `text` may be NULL. Fails for a unit that is unknown. Any thread may call this function. */
bool unit_parse(const char *text, Unit *unit, ReticleError *error);
