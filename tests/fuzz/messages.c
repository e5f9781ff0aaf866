/* Fuzzes the parser of detector stream messages. "--part--" separates the parts of a message. */
#include "dectris/parse.h"
#include "fuzz.h"
#include "memory/pool.h"

#define SEPARATOR "--part--"
#define MAX_PIXELS (1 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gst_init(NULL, NULL);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const uint8_t *end = data + size;
    for (const uint8_t *cut;
         (cut = memmem(data, (size_t)(end - data), SEPARATOR, strlen(SEPARATOR)));
         data = cut + strlen(SEPARATOR))
        g_ptr_array_add(parts, g_bytes_new(data, (gsize)(cut - data)));
    g_ptr_array_add(parts, g_bytes_new(data, (gsize)(end - data)));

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
    return 0;
}
