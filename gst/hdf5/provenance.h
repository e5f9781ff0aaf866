/* Reads what a file says about which frames it holds: the group /entry/accounting that
 * write/accounting.c writes, and the identifiers in a master file. Callers hold the HDF5 lock. */
#pragma once

#include "base/runsrc.h"
#include "h5.h"

#define ACCOUNTING_GROUP "/entry/accounting"
#define ACCOUNTING_FRAMES ACCOUNTING_GROUP "/frames"
#define ACCOUNTING_SERIES ACCOUNTING_GROUP "/series"
#define ACCOUNTING_PROVENANCE ACCOUNTING_GROUP "/provenance"
#define ACCOUNTING_COLUMNS (sizeof(GstReticleRecordedFrame) / sizeof(gint64))

/* A struct that is all zeros holds nothing. */
typedef struct {
    GstReticleRecording *recording; /* NULL unless the file is a recording */
    GStrv lines; /* each projection's provenance; NULL unless the file has those */
    char *identifiers;
    GArray *first_rows; /* of each series, as guint64; NULL unless the file has several */
} Provenance;

/* Reads the file's accounting, if it has any and `is_whole_file`, and corrects `info` by it. `info`
 * then points into `provenance`. Errors do not name the file. */
bool provenance_read(Provenance *provenance, hid_t file, bool is_whole_file, bool following,
                     GstReticleRunInfo *info, ReticleError *error);
void provenance_clear(Provenance *provenance);

/* Attaches the provenance of the file's projection `index` to its buffer, if it has one. */
void provenance_attach(const Provenance *provenance, guint64 index, GstBuffer *projection);
