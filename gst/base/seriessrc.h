/* The base class of the sources of detector series.
 *
 * A subclass supplies frames through open() and read(). The base class sets the caps from each
 * frame, sends the events of meta/series.h, gives each buffer its frame number and timestamp,
 * implements `skip-damaged`, and posts errors. A source of files, whose frames can be read in any
 * order, derives from GstReticleRunSrc (base/runsrc.h), which adds seeking, sharding and following.
 *
 * The simplest read() only fills in the buffer and its layout, and gets one series with no
 * metadata. One that knows more calls the functions below, in this order for each series:
 *
 *     begin(), then any number of frames and of add_missing() calls, then end(). */
#pragma once

#include <gst/base/gstpushsrc.h>

#include "base/plugin.h"
#include "base/properties.h"
#include "meta/series.h"

RETICLE_API GType gst_reticle_series_src_get_type(void);
#define GST_TYPE_RETICLE_SERIES_SRC (gst_reticle_series_src_get_type())
#define GST_RETICLE_SERIES_SRC(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_SERIES_SRC, GstReticleSeriesSrc)
#define GST_RETICLE_SERIES_SRC_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_SERIES_SRC, GstReticleSeriesSrcClass)

/* read() returns this in place of GST_FLOW_ERROR if only one frame is unusable, and the next call
 * can go on after it. `skip-damaged` then decides between a warning and an error. */
#define GST_RETICLE_FLOW_DAMAGED GST_FLOW_CUSTOM_ERROR

/* The first member of a subclass's settings. */
typedef struct {
    bool skip_damaged;
} GstReticleSeriesSrcSettings;

/* One frame, as read() gives it. */
typedef struct {
    GstBuffer *buffer; /* the base class takes this reference */
    /* The buffer's layout. If it has no frame rate, the series' `frame-time` supplies one. */
    GstReticleLayout layout;
    /* `number` is the detector's number for the frame. `index` is the frame's position in the
     * stream: it becomes the buffer's offset and, unless the source is live, its timestamp in
     * frame periods. The two differ if a source reads only some of the frames. Both are preset to
     * the index after that of the previous frame, sound or skipped. */
    guint64 number, index;
} GstReticleSeriesFrame;

/* From open() to close(), subclasses may use the public members in those methods and in read(). */
typedef struct {
    GstPushSrc parent;
    const void *settings; /* the snapshot that was taken at the start */
    GstBufferPool *pool;  /* for gst_reticle_pool_acquire(); the base class frees it */
    GstStructure *series; /* the metadata of the current series; NULL between series */
    gint64 n_unreported;  /* missing frames that no event has reported yet */

    /* Private. */
    GstReticleLayout layout; /* of the current caps */
    bool start_sent;         /* the current series' start event has been pushed */
    guint64 next_index;
} GstReticleSeriesSrc;

typedef struct {
    GstPushSrcClass parent;

    /* Prepares for reading, when the element starts. It must not wait for a frame. */
    bool (*open)(GstReticleSeriesSrc *self, ReticleError *error);

    /* Fills `frame` with the next frame, in the streaming thread, and returns one of:
     *
     *     GST_FLOW_OK               If `frame->buffer` is still NULL, read() is called again.
     *     GST_FLOW_EOS              There are no more frames. The base class ends the series.
     *     GST_FLOW_FLUSHING         GstBaseSrc's unlock() has interrupted a wait.
     *     GST_RETICLE_FLOW_DAMAGED  `error` names the source, the frame and the cause.
     *     GST_FLOW_ERROR            The same, and reading cannot go on. */
    GstFlowReturn (*read)(GstReticleSeriesSrc *self, GstReticleSeriesFrame *frame,
                          ReticleError *error);

    /* Optional: frees what open() and read() made. It also runs after open() has failed. */
    void (*close)(GstReticleSeriesSrc *self);

    /* Optional: accounts for a damaged frame that was skipped. The default counts one frame as
     * missing. A subclass that finds missing frames from gaps in their numbers overrides it. */
    void (*skipped)(GstReticleSeriesSrc *self);
} GstReticleSeriesSrcClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleSeriesSrc, gst_object_unref)

/* Begins a series from the file or URI `source`, which may be in any encoding. Takes ownership of
 * `metadata`, which is NULL or named GST_RETICLE_SERIES_START. The start event waits for the first
 * frame, because it must follow the caps. No series may be current. */
RETICLE_API void gst_reticle_series_src_begin(GstReticleSeriesSrc *self, const char *source,
                                              GstStructure *metadata);

/* Counts frames as missing, or with a negative number as having arrived late after all. They are
 * reported before the next frame, or else in the series' end event. */
RETICLE_API void gst_reticle_series_src_add_missing(GstReticleSeriesSrc *self, gint64 n_frames);

/* Sends the caps, the start event and the segment for a series that will have no frames, so that
 * the elements downstream still output an empty result for it. */
RETICLE_API bool gst_reticle_series_src_start_empty(GstReticleSeriesSrc *self,
                                                    const GstReticleLayout *layout,
                                                    ReticleError *error);

/* Ends the current series, if there is one. The end event is sent only if the start event was. */
RETICLE_API void gst_reticle_series_src_end(GstReticleSeriesSrc *self);

/* Forgets the current series and its missing frames with no end event, as a seek must. */
RETICLE_API void gst_reticle_series_src_discard(GstReticleSeriesSrc *self);

/* The next two also serve the decoders and framefold, which have `skip-damaged` too. */

/* Creates the `skip-damaged` property. */
RETICLE_API GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags);

/* Posts `error`, which names a frame, as a warning that the frame was skipped. */
RETICLE_API void gst_reticle_warn_of_skip(gpointer element, ReticleError *error);
