/* Merges projections with MPI's non-blocking collectives. They are polled, so that a wait can end
 * when the element stops or another rank fails. */
#include "ranks.h"

#include <mpi.h>

#include "fold/fold.h"

/* A plane is reduced in pieces of this many pixels, because MPI's counts are ints, and because it
 * allocates copies of the data at each level of its reduction tree. */
#define PIECE_PIXELS ((size_t)1 << 20)
/* The tag of the empty message with which a rank tells the others that it has failed. */
#define FAILURE_TAG 1
/* MPI makes progress only inside calls to it. A wait therefore polls without pause for
 * SPIN_MICROSECONDS, and only then sleeps between polls. */
#define SPIN_MICROSECONDS 20000
#define SLEEP_MICROSECONDS 500

/* A Contribution travels as an array of these 64-bit fields. */
enum {
    PRESENT,
    FORMAT,
    WIDTH,
    HEIGHT,
    FRAMES,
    MISSING,
    N_FIELDS
};

struct Ranks {
    MPI_Comm world; /* our own duplicate of MPI_COMM_WORLD */
    int own, n;
    const gint *interrupted;
    bool request_pending; /* a wait was abandoned, so MPI may still write to `contributions` */
    gint64 (*contributions)[N_FIELDS]; /* by rank */
};

/* The number of ranks_join() calls in this process that have not ended in a finished run. */
static gint n_unfinished;

/* Runs at exit. After a failure MPI_Finalize() is left out on purpose: a process that exits without
 * it makes the launcher end the whole job. */
static void finalise(void)
{
    int done;
    if (g_atomic_int_get(&n_unfinished) == 0 && MPI_Finalized(&done) == MPI_SUCCESS && !done)
        MPI_Finalize();
}

static bool check(int status, ReticleError *error)
{
    if (status == MPI_SUCCESS)
        return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(status, text, &length);
    return RETICLE_FAIL(error, READ, "MPI failed (%s)", text);
}

static bool start_mpi(ReticleError *error)
{
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    int started, ended, level;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended)
        return RETICLE_FAIL(error, INVALID, "MPI has been finalised already");
    if (started) {
        if (!check(MPI_Query_thread(&level), error))
            return false;
    } else {
        if (!check(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level), error))
            return false;
        atexit(finalise);
    }
    if (level < MPI_THREAD_SERIALIZED)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "MPI was started for one thread only; ask for MPI_THREAD_MULTIPLE");
    return true;
}

Ranks *ranks_join(const gint *interrupted, ReticleError *error)
{
    MPI_Comm world;
    if (!start_mpi(error) || !check(MPI_Comm_dup(MPI_COMM_WORLD, &world), error))
        return NULL;
    g_atomic_int_inc(&n_unfinished);
    Ranks *ranks = g_new0(Ranks, 1);
    ranks->world = world;
    ranks->interrupted = interrupted;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &ranks->own);
    MPI_Comm_size(world, &ranks->n);
    ranks->contributions = g_malloc0_n((size_t)ranks->n, sizeof *ranks->contributions);
    return ranks;
}

void ranks_leave(Ranks *ranks, bool finished)
{
    /* A job of one rank has nobody to tell, and can always be finalised. */
    finished |= ranks->n == 1;
    for (int rank = 0; !finished && rank < ranks->n; rank++) {
        MPI_Request request;
        if (rank != ranks->own &&
            MPI_Isend(NULL, 0, MPI_BYTE, rank, FAILURE_TAG, ranks->world, &request) == MPI_SUCCESS)
            MPI_Request_free(&request);
    }
    if (finished) {
        MPI_Comm_free(&ranks->world);
        g_atomic_int_add(&n_unfinished, -1);
    }
    if (!ranks->request_pending)
        g_free(ranks->contributions);
    g_free(ranks);
}

int ranks_own(const Ranks *ranks)
{
    return ranks->own;
}

int ranks_count(const Ranks *ranks)
{
    return ranks->n;
}

/* Waits for a request. `status` is the return value of the call that started it. */
static GstFlowReturn wait_for(Ranks *ranks, int status, MPI_Request *request, ReticleError *error)
{
    ranks->request_pending = true;
    for (const gint64 start = g_get_monotonic_time(); check(status, error);) {
        int done = 0, other_failed = 0;
        MPI_Status notice;
        status = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (status == MPI_SUCCESS && done) {
            ranks->request_pending = false;
            return GST_FLOW_OK;
        }
        if (g_atomic_int_get(ranks->interrupted))
            return GST_FLOW_FLUSHING;
        if (MPI_Iprobe(MPI_ANY_SOURCE, FAILURE_TAG, ranks->world, &other_failed, &notice) ==
                MPI_SUCCESS &&
            other_failed) {
            reticle_error_set(error, RETICLE_ERROR_READ,
                              "rank %d failed or was stopped, so the projection is incomplete",
                              notice.MPI_SOURCE);
            break;
        }
        if (g_get_monotonic_time() - start > SPIN_MICROSECONDS)
            g_usleep(SLEEP_MICROSECONDS);
    }
    return GST_FLOW_ERROR;
}

/* Adds the fields that `rank` has sent to `total`. */
static bool add_contribution(Contribution *total, const gint64 *contribution, int rank,
                             ReticleError *error)
{
    const GstReticleLayout layout = {
        .media = GST_RETICLE_MEDIA_PROJECTION,
        .format = (ReticleFormat)contribution[FORMAT],
        .width = (int)contribution[WIDTH],
        .height = (int)contribution[HEIGHT],
        .channels = 1,
        .fps_d = 1,
        .sentinel = reticle_sentinel_default((ReticleFormat)contribution[FORMAT])};
    if (total->present && !gst_reticle_layout_same_shape(&layout, &total->layout))
        return RETICLE_FAIL(
            error, INVALID,
            "rank %d has a projection of %dx%d %s, and the ranks before it one of %dx%d %s", rank,
            layout.width, layout.height, reticle_format_info(layout.format)->name,
            total->layout.width, total->layout.height,
            reticle_format_info(total->layout.format)->name);
    total->present = true;
    total->layout = layout;
    total->facts.frames += MIN((guint64)contribution[FRAMES], (guint64)RETICLE_FOLD_MAX_FRAMES + 1);
    total->facts.missing += (guint64)contribution[MISSING];
    if (total->facts.frames > RETICLE_FOLD_MAX_FRAMES)
        return RETICLE_FAIL(error, TOO_LARGE, "a projection holds %d frames at most",
                            RETICLE_FOLD_MAX_FRAMES);
    return true;
}

GstFlowReturn ranks_gather(Ranks *ranks, Contribution *contribution, ReticleError *error)
{
    const gint64 own[N_FIELDS] = {contribution->present,
                                  contribution->layout.format,
                                  contribution->layout.width,
                                  contribution->layout.height,
                                  (gint64)contribution->facts.frames,
                                  (gint64)contribution->facts.missing};
    memcpy(ranks->contributions[ranks->own], own, sizeof own);
    MPI_Request request;
    const int status = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks->contributions,
                                      N_FIELDS, MPI_INT64_T, ranks->world, &request);
    const GstFlowReturn flow = wait_for(ranks, status, &request, error);
    if (flow != GST_FLOW_OK)
        return flow;
    *contribution = (Contribution){.facts.final = TRUE};
    for (int rank = 0; rank < ranks->n; rank++)
        if (ranks->contributions[rank][PRESENT] &&
            !add_contribution(contribution, ranks->contributions[rank], rank, error))
            return GST_FLOW_ERROR;
    return GST_FLOW_OK;
}

GstFlowReturn ranks_reduce(Ranks *ranks, const ReticleProjection *projection, ReticleError *error)
{
    if (ranks->n == 1)
        return GST_FLOW_OK;
    const MPI_Datatype types[RETICLE_N_INTEGER_FORMATS] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
                                                           MPI_INT8_T,  MPI_INT16_T,  MPI_INT32_T};
    const struct {
        void *values;
        size_t size;
        MPI_Datatype type;
        MPI_Op operation;
    } planes[] = {{projection->sum, sizeof(int64_t), MPI_INT64_T, MPI_SUM},
                  {projection->count, sizeof(uint32_t), MPI_UINT32_T, MPI_SUM},
                  {projection->max, reticle_format_info(projection->format)->size,
                   types[projection->format], MPI_MAX}};
    const size_t n_pixels = (size_t)projection->width * (size_t)projection->height;
    const bool is_root = ranks->own == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(planes); i++) {
        for (size_t first = 0; first < n_pixels; first += PIECE_PIXELS) {
            void *piece = (guint8 *)planes[i].values + first * planes[i].size;
            MPI_Request request;
            const int status = MPI_Ireduce(is_root ? MPI_IN_PLACE : piece, is_root ? piece : NULL,
                                           (int)MIN(PIECE_PIXELS, n_pixels - first), planes[i].type,
                                           planes[i].operation, 0, ranks->world, &request);
            const GstFlowReturn flow = wait_for(ranks, status, &request, error);
            if (flow != GST_FLOW_OK)
                return flow;
        }
    }
    return GST_FLOW_OK;
}
