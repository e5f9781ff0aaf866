/* Carries out the tracker's steps in the streaming thread. It makes each series' metadata and
 * frames for the base class, keeps the counts, and posts them with their warnings. */
#pragma once

#include "base/seriessrc.h"
#include "tracker.h"

typedef enum {
    RECEIVED,
    MISSING,
    REPEATED,
    DAMAGED,
    STRAY,
    N_COUNTERS
} Counter;

/* The open series. It is all zeros between series. */
typedef struct {
    char *name;
    GstStructure *metadata;
    int mask_width, mask_height; /* of the metadata's pixel mask; 0 if there is none */
    char *mask_channel;          /* the channel to which that mask belongs, or NULL */
    guint64 next_frame;          /* one past the highest number received */
    guint64 counts[N_COUNTERS];
} OpenSeries;

typedef struct {
    GstReticleSeriesSrc *source;
    const char *uri;
    guint64 counts[N_COUNTERS]; /* of all series since the start; under the source's object lock */
    OpenSeries series;
    guint n_closed;       /* series */
    guint64 n_new_strays; /* since the last warning that gave their number */
    ReticleBslz4 *codec;  /* created when it is needed */
} Assembler;

/* Sets the counts to 0. `uri` must last until assembler_stop(), after which the counts remain. */
void assembler_start(Assembler *self, GstReticleSeriesSrc *source, const char *uri);
void assembler_stop(Assembler *self);

/* Only STEP_FRAME fills `frame`. Fails if a start message's pixel mask cannot be decoded, and the
 * series is then open without a mask. */
bool assembler_take_step(Assembler *self, const Step *step, GstReticleSeriesFrame *frame,
                         ReticleError *error);

void assembler_count_damaged(Assembler *self);

/* Warns of the number of strays that have had no warning yet. */
void assembler_report_strays(Assembler *self);

/* Posts a warning that begins with the detector's address. */
#define ASSEMBLER_WARN(self, format, ...)                                                         \
    do {                                                                                          \
        ReticleError warning;                                                                     \
        reticle_error_set(&warning, RETICLE_ERROR_READ, "%s: " format, (self)->uri, __VA_ARGS__); \
        gst_reticle_post_warning((self)->source, &warning);                                       \
    } while (false)
