/* Fuzzes the parsers and decoders of frame files. An input's first bytes choose among CBF, TIFF,
 * EDF, SMV, .npy, gzip and bzip2, and the seeds have each. Its first lines also serve as the names
 * of a run's files. */
#include "frameio/filenames.h"
#include "frameio/framefile.h"
#include "fuzz.h"

/* A compressed TIFF may claim any size, and decoding a large one only wastes time. */
#define MAX_PIXELS (1 << 20)
#define MAX_NAME_BYTES 200

static void compare_names(ByteSpan input)
{
    g_autofree char *text = gst_reticle_byte_span_to_text(input, MAX_NAME_BYTES);
    g_auto(GStrv) names = g_strsplit(text, "\n", 0);
    gst_reticle_file_names_sort_counters(names);
    for (char **name = names; name[0] && name[1]; name++)
        require(gst_reticle_file_name_counter_step(name[0], name[1], false) ==
                -gst_reticle_file_name_counter_step(name[1], name[0], false));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_names((ByteSpan){data, size});
    g_auto(FrameFile) file = {0};
    ReticleError error = {0};
    if (!explained(gst_reticle_frame_file_parse(&file, (ByteSpan){data, size}, &error), &error))
        return 0;
    const FrameHeader *header = &file.header;
    require(reticle_image_check_size(header->width, header->height, NULL));
    g_free(gst_reticle_byte_span_to_text(header->text, header->text.size));
    const size_t n_pixels = (size_t)header->width * (size_t)header->height;
    if (n_pixels > MAX_PIXELS)
        return 0;
    g_autofree void *pixels = g_malloc(n_pixels * reticle_format_info(header->format)->size);
    explained(gst_reticle_frame_file_decode(&file, pixels, &error), &error);
    return 0;
}
