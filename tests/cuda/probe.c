/* Checks three things that the stand-in cannot: that the driver loads, that a buffer can be one
 * very long row, and that cudaupload registers. Exits with 1 if there is no GPU, and with 2 if
 * device buffers would not work on it. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "core/gpu.h"
#include "memory/cuda.h"

/* The size in bytes of a 16M detector's projection. */
#define ROW_SIZE ((gsize)290 << 20)

static bool report_check(bool good, const char *question, const char *detail)
{
    printf("%s  %s%s%s\n", good ? "yes" : "NO ", question, *detail ? ": " : "", detail);
    return good;
}

static bool driver_loads(void)
{
    ReticleError error;
    ReticleGpuInfo info;
    const bool found = reticle_gpu_describe(0, &info, &error);
    g_autofree char *detail =
        found ? g_strdup_printf("%s, sm_%d, CUDA %d.%d", info.name, info.capability,
                                info.driver / 1000, info.driver % 1000 / 10)
              : g_strdup(error.message);
    return report_check(found, "The driver loads", detail);
}

/* Each change between a host map and a device map makes GStreamer copy the whole row. */
static bool survives_a_round_trip(GstMemory *memory)
{
    const GstMapFlags steps[] = {GST_MAP_WRITE, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE,
                                 GST_MAP_READ};
    bool same = true;
    for (size_t step = 0; same && step < G_N_ELEMENTS(steps); step++) {
        GstMapInfo map;
        if (!gst_memory_map(memory, &map, steps[step]))
            return false;
        for (gsize i = 0; step != 1 && i < ROW_SIZE; i += 4093) {
            if (step == 0)
                map.data[i] = (guint8)(i % 251);
            same &= map.data[i] == i % 251;
        }
        gst_memory_unmap(memory, &map);
    }
    return same;
}

static bool long_rows_work(void)
{
    g_autoptr(GstElement) element = gst_object_ref_sink(gst_bin_new(NULL));
    g_autoptr(GstObject) context = NULL;
    ReticleError error = {0};
    g_autoptr(GstMemory) memory = gst_reticle_cuda_find_context(element, 0, &context, &error)
                                      ? gst_reticle_cuda_alloc(context, ROW_SIZE)
                                      : NULL;
    return report_check(memory && survives_a_round_trip(memory),
                        "cuMemAllocPitch and 2D copies take a single row of 290 MB", error.message);
}

int main(int argc, char **argv)
{
    if (!driver_loads())
        return 1;
    if (argc > 1 && strcmp(argv[1], "--driver") == 0)
        return 0;
    gst_init(NULL, NULL);
    const bool rows = long_rows_work();
    g_autoptr(GstElementFactory) upload = gst_element_factory_find("cudaupload");
    report_check(upload != NULL, "cudaupload registers",
                 dlopen("libnvcuvid.so.1", RTLD_LAZY)
                     ? "libnvcuvid is there"
                     : "libnvcuvid is missing; our elements do without it");
    return rows ? 0 : 2;
}
