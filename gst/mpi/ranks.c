/* Merges projections with MPI's non-blocking collectives. They are polled, so that a wait can end
 * when the element stops or another rank fails. */
#include "ranks.h"

#include <mpi.h>

#include "base/runsrc.h"
#include "fold/fold.h"
#include "fold/variance.h"

/* A plane is reduced in pieces of this many pixels, because MPI's counts are ints, and because it
 * allocates copies of the data at each level of its reduction tree. */
#define PIECE_PIXELS ((size_t)1 << 20)
/* The tag of the empty message with which a rank tells the others that it has failed. */
#define FAILURE_TAG 1
/* The tag of the pieces of a projection that one rank sends to another, and their size in bytes. */
#define PROJECTION_TAG 2
#define PIECE_BYTES ((size_t)64 << 20)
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
    OVERLOADS,
    HAS_VARIANCE,
    TEXT_SIZE, /* of the provenance in bytes, with its final NUL */
    N_FIELDS
};

struct Ranks {
    MPI_Comm world; /* our own duplicate of MPI_COMM_WORLD */
    int own, n;
    const gint *interrupted;
    bool request_pending; /* a wait was abandoned, so MPI may still use the arrays below */
    gint64 (*contributions)[N_FIELDS]; /* by rank */
    char *texts;                       /* every rank's provenance, one after another */
    int *text_sizes, *text_offsets;    /* by rank */
};

/* MPI_THREAD_SERIALIZED allows only one thread at a time inside MPI, and each mpireduce element has
 * a thread of its own. Every MPI call is therefore made under this lock. No call that waits for
 * another rank is, because that rank may be waiting for another element of this process. */
static GMutex mpi_lock;
#define MPI_LOCK_SCOPE G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mpi_lock)

/* The number of ranks_join() calls in this process that have not ended in a finished run. */
static gint n_unfinished;

/* Runs at exit. After a failure MPI_Finalize() is left out on purpose: a process that exits without
 * it makes the launcher end the whole job. */
static void finalise(void)
{
    MPI_LOCK_SCOPE;
    int done;
    if (g_atomic_int_get(&n_unfinished) == 0 && MPI_Finalized(&done) == MPI_SUCCESS && !done)
        MPI_Finalize();
}

/* The caller holds the lock. */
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
    MPI_LOCK_SCOPE;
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

/* Under the launcher of another MPI, each process takes itself for a whole job of one rank, while
 * shard=mpi reads only the shard that the launcher's environment names. */
static bool check_launcher(ReticleError *error)
{
    MPI_LOCK_SCOPE;
    int rank = 0, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    g_autofree char *of_library = g_strdup_printf("%d/%d", rank, size);
    g_autofree char *of_launcher = gst_reticle_launcher_shard();
    if (!of_launcher || g_str_equal(of_launcher, of_library))
        return true;
    /* MPI_Finalize() would wait for ranks whose environment is right. */
    if (size > 1)
        g_atomic_int_inc(&n_unfinished);
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(version, &length);
    return RETICLE_FAIL(error, INVALID,
                        "the launcher has made this process rank %s, but MPI takes it for rank %s; "
                        "start the job with the mpirun of %.*s",
                        of_launcher, of_library, (int)strcspn(version, ",\n"), version);
}

static void pause_polling(gint64 start)
{
    if (g_get_monotonic_time() - start > SPIN_MICROSECONDS)
        g_usleep(SLEEP_MICROSECONDS);
    else
        g_thread_yield(); /* Another element may be waiting for the lock. */
}

/* Duplicates MPI_COMM_WORLD, and releases the lock while it waits for the other ranks. */
static bool duplicate_world(MPI_Comm *world, ReticleError *error)
{
    const gint64 start = g_get_monotonic_time();
    MPI_Request request;
    int done = 0;
    g_mutex_lock(&mpi_lock);
    bool sound = check(MPI_Comm_idup(MPI_COMM_WORLD, world, &request), error);
    while (sound && !done) {
        g_mutex_unlock(&mpi_lock);
        pause_polling(start);
        g_mutex_lock(&mpi_lock);
        sound = check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), error);
    }
    g_mutex_unlock(&mpi_lock);
    return sound;
}

Ranks *ranks_join(const gint *interrupted, ReticleError *error)
{
    MPI_Comm world;
    if (!start_mpi(error) || !check_launcher(error) || !duplicate_world(&world, error))
        return NULL;
    MPI_LOCK_SCOPE;
    g_atomic_int_inc(&n_unfinished);
    Ranks *ranks = g_new0(Ranks, 1);
    ranks->world = world;
    ranks->interrupted = interrupted;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &ranks->own);
    MPI_Comm_size(world, &ranks->n);
    ranks->contributions = g_malloc0_n((size_t)ranks->n, sizeof *ranks->contributions);
    ranks->text_sizes = g_new0(int, (size_t)ranks->n);
    ranks->text_offsets = g_new0(int, (size_t)ranks->n);
    return ranks;
}

void ranks_leave(Ranks *ranks, bool finished)
{
    MPI_LOCK_SCOPE;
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
    if (!ranks->request_pending) {
        g_free(ranks->contributions);
        g_free(ranks->texts);
        g_free(ranks->text_sizes);
        g_free(ranks->text_offsets);
    }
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

/* Waits for a request. `status` is the return value of the call that started it. The caller holds
 * the lock, which is released between polls. */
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
                              "rank %d failed or was stopped, so the result is incomplete",
                              notice.MPI_SOURCE);
            break;
        }
        g_mutex_unlock(&mpi_lock);
        pause_polling(start);
        g_mutex_lock(&mpi_lock);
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
    total->has_variance = contribution[HAS_VARIANCE] && (total->has_variance || !total->present);
    total->n_overloads += (guint64)contribution[OVERLOADS];
    total->present = true;
    total->layout = layout;
    total->n_frames += MIN((guint64)contribution[FRAMES], (guint64)RETICLE_FOLD_MAX_FRAMES + 1);
    if (total->n_frames > RETICLE_FOLD_MAX_FRAMES)
        return RETICLE_FAIL(error, TOO_LARGE, "a projection holds %d frames at most",
                            RETICLE_FOLD_MAX_FRAMES);
    return true;
}

GstFlowReturn ranks_gather(Ranks *ranks, Contribution *contribution, ReticleError *error)
{
    MPI_LOCK_SCOPE;
    const char *text = contribution->provenance;
    const gint64 own[N_FIELDS] = {
        contribution->present,          contribution->layout.format,
        contribution->layout.width,     contribution->layout.height,
        (gint64)contribution->n_frames, (gint64)contribution->n_overloads,
        contribution->has_variance,     text ? (gint64)strlen(text) + 1 : 0};
    memcpy(ranks->contributions[ranks->own], own, sizeof own);
    MPI_Request request;
    const int status = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks->contributions,
                                      N_FIELDS, MPI_INT64_T, ranks->world, &request);
    const GstFlowReturn flow = wait_for(ranks, status, &request, error);
    if (flow != GST_FLOW_OK)
        return flow;
    *contribution = (Contribution){0};
    for (int rank = 0; rank < ranks->n; rank++)
        if (ranks->contributions[rank][PRESENT] &&
            !add_contribution(contribution, ranks->contributions[rank], rank, error))
            return GST_FLOW_ERROR;
    return GST_FLOW_OK;
}

/* Makes room in `texts` for the text of every rank, one after another, and a final NUL. */
static bool place_texts(Ranks *ranks, ReticleError *error)
{
    gint64 size = 0;
    for (int rank = 0; rank < ranks->n; rank++) {
        ranks->text_offsets[rank] = (int)size;
        size += ranks->contributions[rank][TEXT_SIZE];
        if (size > G_MAXINT)
            return RETICLE_FAIL(error, TOO_LARGE, "the ranks' lists of frames take over 2 GiB");
        ranks->text_sizes[rank] = (int)ranks->contributions[rank][TEXT_SIZE];
    }
    ranks->texts = g_realloc(ranks->texts, (size_t)size + 1);
    ranks->texts[size] = '\0';
    return true;
}

/* A round of ranks_collect() uses the first two fields of each contribution for a position. */
static GstFlowReturn share_positions(Ranks *ranks, RunPosition own, size_t text_size,
                                     RunPosition *slowest, ReticleError *error)
{
    gint64 *fields = ranks->contributions[ranks->own];
    fields[0] = own.series;
    fields[1] = own.row;
    fields[TEXT_SIZE] = (gint64)text_size;
    MPI_LOCK_SCOPE;
    MPI_Request request;
    const int status = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks->contributions,
                                      N_FIELDS, MPI_INT64_T, ranks->world, &request);
    const GstFlowReturn flow = wait_for(ranks, status, &request, error);
    *slowest = own;
    for (int rank = 0; flow == GST_FLOW_OK && rank < ranks->n; rank++) {
        const RunPosition other = {ranks->contributions[rank][0], ranks->contributions[rank][1]};
        if (run_position_compare(other, *slowest) < 0)
            *slowest = other;
    }
    return flow;
}

/* The text is sent from `texts`, which outlives a wait that is abandoned. */
GstFlowReturn ranks_collect(Ranks *ranks, RunPosition position, const char *text,
                            RunPosition *slowest, const char **texts, ReticleError *error)
{
    const size_t size = strlen(text);
    const GstFlowReturn flow = share_positions(ranks, position, size, slowest, error);
    if (flow != GST_FLOW_OK)
        return flow;
    if (!place_texts(ranks, error))
        return GST_FLOW_ERROR;
    *texts = ranks->texts;
    char *own = memcpy(ranks->texts + ranks->text_offsets[ranks->own], text, size);
    const bool is_root = ranks->own == 0;
    MPI_LOCK_SCOPE;
    MPI_Request request;
    const int status = MPI_Igatherv(is_root ? MPI_IN_PLACE : own, (int)size, MPI_CHAR,
                                    is_root ? ranks->texts : NULL, ranks->text_sizes,
                                    ranks->text_offsets, MPI_CHAR, 0, ranks->world, &request);
    return wait_for(ranks, status, &request, error);
}

/* Gives every rank the provenance of every other, in `texts`. */
static GstFlowReturn gather_texts(Ranks *ranks, const char *own, ReticleError *error)
{
    if (!place_texts(ranks, error))
        return GST_FLOW_ERROR;
    if (own)
        memcpy(ranks->texts + ranks->text_offsets[ranks->own], own, strlen(own) + 1);
    MPI_LOCK_SCOPE;
    MPI_Request request;
    const int status =
        MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks->texts, ranks->text_sizes,
                        ranks->text_offsets, MPI_CHAR, ranks->world, &request);
    return wait_for(ranks, status, &request, error);
}

static bool merge_text(const Ranks *ranks, int rank, GstReticleProvenance *total,
                       ReticleError *error)
{
    const gint64 *contribution = ranks->contributions[rank];
    g_autofree char *name = g_strdup_printf("rank %d", rank);
    g_autoptr(GstReticleProvenance) provenance = gst_reticle_provenance_parse(
        ranks->texts + ranks->text_offsets[rank],
        contribution[PRESENT] ? (guint64)contribution[FRAMES] : G_MAXUINT64, error);
    if (!provenance)
        return RETICLE_FAIL_IN(error, "%s", name);
    if (contribution[PRESENT])
        return gst_reticle_provenance_merge(total, provenance, name, error);
    gst_reticle_provenance_merge_shards(total, provenance);
    return true;
}

/* Every rank does the whole merge, so that all of them come to the same verdict. */
GstFlowReturn ranks_merge_provenance(Ranks *ranks, const char *own, GstReticleProvenance *total,
                                     ReticleError *error)
{
    const GstFlowReturn flow = gather_texts(ranks, own, error);
    if (flow != GST_FLOW_OK)
        return flow;
    /* The ranks with a projection come first, because the others only add to their runs. */
    for (int present = 1; present >= 0; present--)
        for (int rank = 0; rank < ranks->n; rank++)
            if (ranks->contributions[rank][PRESENT] == present && ranks->text_sizes[rank] > 0 &&
                !merge_text(ranks, rank, total, error))
                return GST_FLOW_ERROR;
    gst_reticle_provenance_widen(total, GST_RETICLE_SCOPE_ROUND);
    return GST_FLOW_OK;
}

static GstFlowReturn reduce_planes(Ranks *ranks, const ReticleProjection *projection,
                                   ReticleError *error)
{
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
            MPI_LOCK_SCOPE;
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

/* Sends `size` bytes to a lower rank, or receives them from a higher one. */
static GstFlowReturn transfer(Ranks *ranks, int peer, void *bytes, size_t size, ReticleError *error)
{
    GstFlowReturn flow = GST_FLOW_OK;
    for (size_t first = 0; first < size && flow == GST_FLOW_OK; first += PIECE_BYTES) {
        void *piece = (guint8 *)bytes + first;
        const int length = (int)MIN(PIECE_BYTES, size - first);
        MPI_LOCK_SCOPE;
        MPI_Request request;
        const int status =
            peer < ranks->own
                ? MPI_Isend(piece, length, MPI_BYTE, peer, PROJECTION_TAG, ranks->world, &request)
                : MPI_Irecv(piece, length, MPI_BYTE, peer, PROJECTION_TAG, ranks->world, &request);
        flow = wait_for(ranks, status, &request, error);
    }
    return flow;
}

static GstFlowReturn transfer_projection(Ranks *ranks, int peer, const ReticleProjection *planes,
                                         void *squares, ReticleError *error)
{
    const GstFlowReturn flow =
        transfer(ranks, peer, planes->sum,
                 reticle_projection_size(planes->width, planes->height, planes->format), error);
    if (flow != GST_FLOW_OK || !squares)
        return flow;
    return transfer(ranks, peer, squares,
                    reticle_squares_size(planes->width, planes->height, planes->format), error);
}

static GstFlowReturn merge_from(Ranks *ranks, int peer, const ReticleProjection *own, void *squares,
                                ReticleError *error)
{
    const size_t size =
                     GST_ROUND_UP_64(reticle_projection_size(own->width, own->height, own->format)),
                 squares_size =
                     squares ? reticle_squares_size(own->width, own->height, own->format) : 0;
    guint8 *memory = reticle_alloc(size + squares_size, 1, error);
    if (!memory)
        return GST_FLOW_ERROR;
    const ReticleProjection other =
        reticle_projection_view(memory, own->width, own->height, own->format);
    void *other_squares = squares ? memory + size : NULL;
    GstFlowReturn flow = transfer_projection(ranks, peer, &other, other_squares, error);
    if (flow == GST_FLOW_OK &&
        !reticle_projection_merge(own, squares, &other, other_squares, 1, error))
        flow = GST_FLOW_ERROR;
    if (!ranks->request_pending)
        reticle_free(memory);
    return flow;
}

/* MPI's own reductions cannot merge a variance, and they add floats in an order of their choosing.
 * So those go down a binomial tree, in which each rank merges what it gets and passes it on. */
static GstFlowReturn reduce_by_tree(Ranks *ranks, const ReticleProjection *projection,
                                    void *squares, ReticleError *error)
{
    GstFlowReturn flow = GST_FLOW_OK;
    for (int step = 1; step < ranks->n && flow == GST_FLOW_OK; step *= 2) {
        if (ranks->own & step)
            return transfer_projection(ranks, ranks->own - step, projection, squares, error);
        if (ranks->own + step < ranks->n)
            flow = merge_from(ranks, ranks->own + step, projection, squares, error);
    }
    return flow;
}

bool ranks_reduce_in_place(const Contribution *total)
{
    return total->has_variance || !reticle_format_info(total->layout.format)->is_integer;
}

GstFlowReturn ranks_reduce(Ranks *ranks, const Contribution *total,
                           const ReticleProjection *projection, void *squares, ReticleError *error)
{
    if (ranks->n == 1)
        return GST_FLOW_OK;
    if (ranks_reduce_in_place(total))
        return reduce_by_tree(ranks, projection, squares, error);
    return reduce_planes(ranks, projection, error);
}
