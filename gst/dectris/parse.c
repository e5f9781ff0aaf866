/* Tells the two versions of the stream apart, by the first byte of each message. */
#include "parse.h"

#include "v1.h"
#include "v2.h"

/* A V2 message begins with a CBOR map or tag, whose first bytes lie in this range. No JSON text, as
 * V1 has it, begins with such a byte. */
#define FIRST_CBOR_MAP 0xa0
#define LAST_CBOR_TAG 0xdf

bool message_parse(Message *message, const GPtrArray *parts, const char *channel,
                   ReticleError *error)
{
    *message =
        (Message){.frame = -1, .start_time = GST_CLOCK_TIME_NONE, .exposure = GST_CLOCK_TIME_NONE};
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
