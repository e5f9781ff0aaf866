/* Tells the two versions of the stream apart, by the first byte of each message. */
#include "parse.h"

#include "v1.h"
#include "v2.h"

/* A V2 message begins with a CBOR map or tag, whose first bytes lie in this range. No JSON text, as
 * V1 has it, begins with such a byte. */
#define FIRST_CBOR_MAP 0xa0
#define LAST_CBOR_TAG 0xdf

/* A start message's configuration lies within this many bytes of either end of a part. The tables
 * between, of up to hundreds of megabytes, are left out of the fingerprint. */
#define FINGERPRINT_BYTES ((gsize)64 << 10)

static guint64 make_fingerprint(const GPtrArray *parts)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    for (guint i = 0; i < parts->len; i++) {
        gsize size;
        const guint8 *data = g_bytes_get_data(parts->pdata[i], &size);
        const gsize n = MIN(size, FINGERPRINT_BYTES);
        if (n > 0)
            g_checksum_update(checksum, data, (gssize)n);
        if (size > n)
            g_checksum_update(checksum, data + size - n, (gssize)n);
    }
    guint64 digest[2];
    g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){sizeof digest});
    return digest[0];
}

static bool parse_either_version(Message *message, const GPtrArray *parts, const char *channel,
                                 ReticleError *error)
{
    gsize size;
    const guint8 *first = g_bytes_get_data(parts->pdata[0], &size);
    if (size == 0)
        return RETICLE_FAIL(error, DAMAGED, "the message is empty");
    if (first[0] >= FIRST_CBOR_MAP && first[0] <= LAST_CBOR_TAG)
        return v2_parse(message, parts->pdata[0], channel, error);
    if (channel && !g_str_equal(channel, "0"))
        return RETICLE_FAIL(
            error, INVALID,
            "channel \"%s\" is set, but a V1 stream has only one; use the detector's V2 port",
            channel);
    return v1_parse(message, parts, error);
}

bool message_parse(Message *message, const GPtrArray *parts, const char *channel,
                   ReticleError *error)
{
    *message =
        (Message){.frame = -1, .start_time = GST_CLOCK_TIME_NONE, .exposure = GST_CLOCK_TIME_NONE};
    message->is_damaged = !parse_either_version(message, parts, channel, error);
    if (message->kind == MESSAGE_START)
        message->fingerprint = make_fingerprint(parts);
    return !message->is_damaged;
}
