/* Makes and compares the fingerprints of runs. */
#include "meta/runid.h"

#define PREFIX "fingerprint:"
#define HASH_DIGITS 16
/* A frame's hash covers this many pieces, spread evenly over it, because hashing all of a large
 * frame would take longer than folding it. MD5 is the quickest hash of GLib, and is enough to tell
 * runs apart that nobody has forged. */
#define N_PIECES 128
#define PIECE_BYTES 1024

GString *gst_reticle_fingerprint_new(const char *identifiers)
{
    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_MD5, identifiers ? identifiers : "", -1);
    return g_string_append_len(g_string_new(PREFIX), hash, HASH_DIGITS);
}

void gst_reticle_fingerprint_add_frame(GString *fingerprint, guint64 number, GstBuffer *frame,
                                       const GstReticleLayout *layout)
{
    const gsize size = gst_buffer_get_size(frame), stride = MAX(size / N_PIECES, PIECE_BYTES);
    g_autofree char *shape = g_strdup_printf("%dx%d %s %zu", layout->width, layout->height,
                                             reticle_format_info(layout->format)->name, size);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, (const guchar *)shape, -1);
    for (gsize offset = 0; offset < size; offset += stride) {
        guchar piece[PIECE_BYTES];
        g_checksum_update(checksum, piece,
                          (gssize)gst_buffer_extract(frame, offset, piece, sizeof piece));
    }
    g_string_append_printf(fingerprint, " %" G_GUINT64_FORMAT "=%.*s", number, HASH_DIGITS,
                           g_checksum_get_string(checksum));
}

void gst_reticle_fingerprint_add_length(GString *fingerprint, guint64 n_frames)
{
    g_string_append_printf(fingerprint, " frames=%" G_GUINT64_FORMAT, n_frames);
}

bool gst_reticle_same_run(const char *id, const char *other_id)
{
    if (g_str_equal(id, other_id))
        return true;
    if (!g_str_has_prefix(id, PREFIX) || strncmp(id, other_id, strcspn(id, " ") + 1) != 0)
        return false;
    bool share_a_key = false;
    for (const char *word = strchr(id, ' '); word; word = strchr(word + 1, ' ')) {
        g_autofree char *key = g_strndup(word, strcspn(word, "=") + 1);
        const char *other_word = strstr(other_id, key);
        if (!other_word)
            continue;
        const size_t length = strcspn(word + 1, " ");
        if (strcspn(other_word + 1, " ") != length || memcmp(word + 1, other_word + 1, length) != 0)
            return false;
        share_a_key = true;
    }
    return share_a_key;
}
