/* The base class of the sources that read a run: one series of frames on disk, numbered from 0,
 * which can be read in any order.
 *
 * A subclass opens the run and reads frames by number. To GstReticleSeriesSrc, this class adds the
 * frame selection (`first-frame`, `frame-step`, `shard`), the following of a run that is still
 * being written (`follow`, `follow-timeout`), seeking, the duration, and reading ahead. */
#pragma once

#include "base/recording.h"
#include "base/seriessrc.h"

RETICLE_API GType gst_reticle_run_src_get_type(void);
#define GST_TYPE_RETICLE_RUN_SRC (gst_reticle_run_src_get_type())
#define GST_RETICLE_RUN_SRC(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_RUN_SRC, GstReticleRunSrc)
#define GST_RETICLE_RUN_SRC_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_RUN_SRC, GstReticleRunSrcClass)

/* The most frames in a run. The limit is far above any real run, and low enough that no sum or
 * product of frame numbers overflows. */
#define GST_RETICLE_RUN_MAX_FRAMES ((guint64)1 << 40)

/* The frames to read: the buffer with index i holds frame `first + i * step`. */
typedef struct {
    guint64 first, step;
} GstReticleFrameSelection;

/* The first member of a subclass's settings. */
typedef struct {
    GstReticleSeriesSrcSettings parent;
    const char *shard;
    guint64 first_frame;
    guint frame_step;
    bool follow;
    GstClockTime follow_timeout;
    GstReticleFrameSelection selection; /* derived from the first three */
    GstReticleSelection shards;         /* the same, with the shard kept apart */
} GstReticleRunSrcSettings;

/* What open_run() finds out about a run. Only the first two members must be set. */
typedef struct {
    const char *location; /* names the run in messages; it stays valid until close_run() */
    guint64 n_frames;     /* the number of frames that can be read, which is at least 1 */
    guint64 n_missing;    /* the number of planned frames after those, which were not written */
    /* Says why the run ends early. Its code is RETICLE_ERROR_NONE if the run does not. */
    ReticleError warning;
    bool may_grow;      /* nothing shows that the run has all of its frames yet */
    bool being_written; /* a writer is known to have one of the run's files open */
    /* The "frames" are partial projections. A damaged one is never skipped, because it stands for
     * many frames, and the series gets no end event. */
    bool has_projections;

    /* These three stay valid until close_run(), and may be NULL. */
    const char *identifiers; /* any text of the run that tells it from others (meta/runid.h) */
    const GstReticleRecording *recording; /* gives the frames their numbers and their series */
    const GArray *first_rows; /* as guint64: where each series starts, if there are several */
} GstReticleRunInfo;

typedef struct {
    GstReticleSeriesSrc parent;
    /* For open_run(): the element is waiting for frames, so a file that cannot be opened may only
     * be unfinished. It starts as the `follow` property, and becomes false at the timeout. */
    bool following;
    /* For read_metadata(): which of the run's series is wanted. Only our own files have several. */
    guint series_index;

    /* The rest is private. These belong to the streaming thread. */
    GstReticleFrameSelection selection;
    bool is_open;
    GstReticleRunInfo info;
    GstStructure *metadata;      /* NULL until the run has been opened once */
    guint64 next, next_prefetch; /* buffer indices */
    bool warned;                 /* `info.warning` has been posted */
    bool was_being_written;
    GstReticleSeriesFrame last; /* the last frame, if it was read early and is still to be output */
    guint n_failures;           /* the failed reads of a followed run since the last sound frame */
    guint64 first_index;        /* the buffer at which reading started, after the last seek */
    GstReticleReplay replay;    /* empty unless the run is a recording */
    guint replay_series;        /* the index of the current series, or else of the next one */
    gint64 waiting_since;       /* monotonic time in microseconds; 0 unless a frame is overdue */

    /* These are written under the object lock, because other threads use them too. */
    GstReticleLayout timing; /* only its frame rate is set */
    guint64 n_buffers;       /* the number of selected frames, as far as it is known */
    bool interrupted;        /* a wait for frames must end */
    GCond wake;              /* signals `interrupted` */
} GstReticleRunSrc;

/* What is to be expected of a frame of a followed run, which is absent or damaged so far. */
typedef enum {
    GST_RETICLE_FRAME_LOST,    /* nothing: its error stands */
    GST_RETICLE_FRAME_AWAITED, /* it may come, and is waited for until `follow-timeout` */
    GST_RETICLE_FRAME_GROWING, /* more of it has come since the last try, so the timeout restarts */
} GstReticleFrameOutlook;

/* A subclass that overrides open() or close() of the parent class must chain up. */
typedef struct {
    GstReticleSeriesSrcClass parent;

    /* Opens the run and fills `info`, which starts as zeros. While the element follows a run, it
     * closes and reopens the run whenever it needs a frame that is not there yet, and takes the
     * codes RETICLE_ERROR_NOT_FOUND and RETICLE_ERROR_DAMAGED to mean "try again later". */
    bool (*open_run)(GstReticleRunSrc *self, GstReticleRunInfo *info, ReticleError *error);

    /* Reads the frame `number`, which is below `info->n_frames`, and sets all of `*layout` but the
     * frame rate. The error names the file and the frame. `skip-damaged` skips a frame that fails
     * with RETICLE_ERROR_NOT_FOUND or RETICLE_ERROR_DAMAGED. */
    GstBuffer *(*read_frame)(GstReticleRunSrc *self, guint64 number, GstReticleLayout *layout,
                             ReticleError *error);

    /* Optional: undoes a successful open_run(). */
    void (*close_run)(GstReticleRunSrc *self);

    /* Optional: returns the series' metadata, named GST_RETICLE_SERIES_START. It is called when
     * the run has first been opened, and again whenever `series_index` changes. */
    GstStructure *(*read_metadata)(GstReticleRunSrc *self);

    /* Optional, for a run with gaps: returns the first frame from `number` on that the run has, or
     * may still get. `number` is below `info->n_frames`. The frames before the result count as
     * missing, with no error. */
    guint64 (*skip_gap)(GstReticleRunSrc *self, guint64 number);

    /* Optional: judges a frame that read_frame() has just found absent or damaged, while following.
     * The default tries again for about a second, or for as long as the run is `being_written`. */
    GstReticleFrameOutlook (*get_outlook)(GstReticleRunSrc *self, guint64 number);

    /* Optional: starts loading a frame that will be read soon, without waiting for it.
     * `sequential` promises that no frames are left out. */
    void (*prefetch)(GstReticleRunSrc *self, guint64 number, bool sequential);

    /* Optional: frees the memory that is kept for further frames, once the last one has been read.
     * The elements downstream can then use it for their results. A seek may bring more reads. */
    void (*release_memory)(GstReticleRunSrc *self);
} GstReticleRunSrcClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleRunSrc, gst_object_unref)

/* For a read_frame() that reads several frames at once: returns the frame that is selected `ahead`
 * buffers after the one that is due. The result is past the run's end if that frame is, if it is
 * after a seek's stop position, or if it has been read already. */
RETICLE_API guint64 gst_reticle_run_src_upcoming(const GstReticleRunSrc *self, guint ahead);

/* Returns this process's MPI rank and the job's size as "I/N", or NULL if no launcher has started
 * it. They come from the launcher's environment, so that a source needs no MPI library. */
RETICLE_API char *gst_reticle_launcher_shard(void);
