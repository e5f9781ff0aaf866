/* Fuzzes the parsers of a projection's provenance and of a recording's accounting. The first byte
 * chooses the parser. A zero byte separates two provenance texts, or a log from its table. */
#include "base/recording.h"
#include "fuzz.h"
#include "meta/provenance.h"

static void merge_and_count(const char *first_text, const char *second_text)
{
    ReticleError error = {0}, warning;
    g_autoptr(GstReticleProvenance) total = gst_reticle_provenance_new();
    const char *const texts[] = {first_text, second_text};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GstReticleProvenance) added =
            gst_reticle_provenance_parse(texts[i], G_MAXUINT32, &error);
        if (!explained(added, &error) ||
            !explained(gst_reticle_provenance_merge(total, added, "input", &error), &error))
            return;
    }
    gst_reticle_provenance_widen(total, GST_RETICLE_SCOPE_MERGED);
    guint64 n_missing, n_missing_again;
    if (!explained(gst_reticle_provenance_count_missing(total, 0, &n_missing, &warning, &error),
                   &error))
        return;
    /* What a merge writes must give the same count when it is read back. */
    g_autofree char *text = gst_reticle_provenance_to_text(total);
    g_autoptr(GstReticleProvenance) again = gst_reticle_provenance_parse(text, G_MAXUINT64, &error);
    require(again || error.code == RETICLE_ERROR_TOO_LARGE);
    if (again && gst_reticle_provenance_count_missing(again, 0, &n_missing_again, &warning, &error))
        require(n_missing_again == n_missing);
}

static void replay_shards(const char *log, const uint8_t *table, size_t table_size)
{
    const guint64 n_frames = table_size / sizeof(GstReticleRecordedFrame);
    g_autofree GstReticleRecordedFrame *frames = g_memdup2(table, table_size);
    ReticleError error = {0};
    g_autoptr(GstReticleRecording) recording =
        gst_reticle_recording_parse(log, strlen(log), frames, n_frames, &error);
    if (!explained(recording, &error))
        return;
    for (guint64 step = 1; step <= 2; step++) {
        guint64 n_replayed = 0;
        for (guint64 shard = 0; shard < 3; shard++) {
            const GstReticleSelection selection = {
                .first = step - 1, .step = step, .shard = shard, .n_shards = 3};
            g_auto(GstReticleReplay) replay = {0};
            if (!explained(gst_reticle_replay_init(&replay, recording, &selection, &error), &error))
                return;
            const GstReticleReplayFrame *frame;
            for (guint i = 0; (frame = gst_reticle_replay_frame(&replay, i)); i++, n_replayed++)
                require(frame->row < n_frames &&
                        gst_reticle_replay_series(&replay, frame->series)->metadata);
        }
        /* The shards of a whole recording have each frame once. */
        require(step == 1 ? n_replayed == n_frames : n_replayed <= n_frames);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gst_init(NULL, NULL);
    if (size == 0)
        return 0;
    g_autofree char *first = g_strndup((const char *)data + 1, size - 1);
    const size_t offset = MIN(strlen(first) + 2, size);
    if (data[0] == 'r') {
        replay_shards(first, data + offset, size - offset);
        return 0;
    }
    g_autofree char *second = g_strndup((const char *)data + offset, size - offset);
    merge_and_count(first, second);
    return 0;
}
