/* Fuzzes the parser of detector stream messages. "--part--" separates the parts of a message. */
#include "dectris/payload.h"
#include "fuzz.h"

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
        g_auto(Unpacker) unpacker = {0};
        g_autoptr(GstBuffer) buffer = unpacker_take(&unpacker, &message.array, false, &error);
        require(!explained(buffer, &error) ||
                gst_buffer_get_size(buffer) == gst_reticle_layout_size(&message.array.layout));
    }
    return 0;
}
