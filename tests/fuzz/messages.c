/* Fuzzes the parser of detector stream messages, and the tracker that matches them to series.
 *
 * "--part--" separates the parts of a message, and "--next--" the messages of a sequence. In place
 * of a message, "silence" lets the tracker's timeout pass, and "reconnect" begins a new connection.
 */
#include "dectris/parse.h"
#include "dectris/tracker.h"
#include "fuzz.h"
#include "memory/pool.h"

#define MAX_PIXELS (1 << 20)

/* Returns the pieces between the separators as GBytes. Each is a copy, so that the sanitizer sees a
 * read past its end. */
static GPtrArray *split(const uint8_t *data, size_t size, const char *separator)
{
    GPtrArray *pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const size_t length = strlen(separator);
    for (const uint8_t *cut; size > 0 && (cut = memmem(data, size, separator, length));) {
        g_ptr_array_add(pieces, g_bytes_new(data, (gsize)(cut - data)));
        size -= (size_t)(cut - data) + length;
        data = cut + length;
    }
    g_ptr_array_add(pieces, g_bytes_new(data, size));
    return pieces;
}

static void check_arrays(const GPtrArray *parts)
{
    const char *const channels[] = {NULL, "1", "threshold_2"};
    for (size_t i = 0; i < G_N_ELEMENTS(channels); i++) {
        ReticleError error = {0};
        g_auto(Message) message = {0};
        if (!explained(message_parse(&message, parts, channels[i], &error), &error) ||
            !message.array.bytes || message.array.packed.n_elements > MAX_PIXELS)
            continue;
        ReticleBslz4 *codec = NULL;
        GstBufferPool *pool = NULL;
        GstReticleLayout layout;
        g_autoptr(GstBuffer) frame = array_to_frame(&message.array, &pool, &codec, &layout, &error);
        require(!explained(frame, &error) || layout.media == GST_RETICLE_MEDIA_BSLZ4 ||
                gst_buffer_get_size(frame) == gst_reticle_layout_size(&layout));
        /* Unlike a frame, a mask is decoded even if it is bitshuffle + LZ4. */
        error = (ReticleError){0};
        g_autoptr(GstBuffer) mask = array_to_mask(&message.array, &codec, &error);
        require(!explained(mask, &error) ||
                gst_buffer_get_size(mask) == message.array.packed.n_elements * sizeof(guint32));
        gst_reticle_pool_clear(&pool);
        reticle_bslz4_free(codec);
    }
}

/* What the tracker's steps have said so far. */
typedef struct {
    GHashTable *frames; /* the numbers of the open series' frames; NULL between series */
    guint64 end;        /* one past the highest of them */
    guint n_images;     /* the sound images that were pushed and are in no step yet */
} Record;

/* Requires that series open and close in turn, that no frame is output twice, and that the counts
 * of missing frames agree with the numbers. */
static void check_step(Record *record, const Step *step)
{
    const Message *message = step->message;
    if (message && message->kind == MESSAGE_IMAGE && !message->is_damaged)
        record->n_images--;
    if (step->kind == STEP_STRAY)
        return;
    require((step->kind == STEP_OPEN) == (record->frames == NULL));
    if (step->kind == STEP_OPEN) {
        require(step->name && step->run_id && *step->run_id);
        record->frames = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        record->end = 0;
    } else if (step->kind == STEP_CLOSE) {
        require(step->n_missing >= record->end - g_hash_table_size(record->frames));
        require(step->n_missing <= MESSAGE_MAX_FRAMES + 1);
        g_clear_pointer(&record->frames, g_hash_table_unref);
    } else if (step->kind == STEP_REPEAT) {
        require(message && g_hash_table_contains(record->frames, &message->frame));
    } else if (step->kind == STEP_FRAME) {
        require(message && !message->is_damaged && message->frame >= 0);
        require(
            g_hash_table_add(record->frames, g_memdup2(&message->frame, sizeof message->frame)));
        record->end = MAX(record->end, (guint64)message->frame + 1);
        require(step->n_missing == record->end - g_hash_table_size(record->frames));
    }
}

static void check_steps(Record *record, Tracker *tracker)
{
    for (Step *step; (step = tracker_pop(tracker)); step_free(step))
        check_step(record, step);
}

static bool is_word(GBytes *bytes, const char *word)
{
    return g_bytes_get_size(bytes) == strlen(word) &&
           memcmp(g_bytes_get_data(bytes, NULL), word, strlen(word)) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gst_init(NULL, NULL);
    g_autoptr(GPtrArray) sequence = split(data, size, "--next--");
    Tracker *tracker = tracker_new(GST_SECOND);
    Record record = {0};
    guint connection = 1;
    for (guint i = 0; i < sequence->len; i++) {
        GBytes *item = sequence->pdata[i];
        if (is_word(item, "reconnect")) {
            connection++;
        } else if (is_word(item, "silence")) {
            if (GST_CLOCK_TIME_IS_VALID(tracker_timeout(tracker)))
                tracker_time_out(tracker);
        } else {
            g_autoptr(GPtrArray) parts =
                split(g_bytes_get_data(item, NULL), g_bytes_get_size(item), "--part--");
            /* The first message is enough for the decoders, which take most of the time. */
            if (i == 0)
                check_arrays(parts);
            ReticleError error = {0};
            Message *message = g_new(Message, 1);
            if (explained(message_parse(message, parts, NULL, &error), &error))
                record.n_images += message->kind == MESSAGE_IMAGE;
            message->connection = connection;
            tracker_push(tracker, message);
        }
        check_steps(&record, tracker);
    }
    tracker_stop(tracker);
    check_steps(&record, tracker);
    /* Every sound image has been output, or counted as repeated or stray. */
    require(!record.frames && record.n_images == 0);
    tracker_free(tracker);
    return 0;
}
