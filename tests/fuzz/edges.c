/* Fuzzes dnfr's edge lists, and gives the same text to conv3x3's parser of kernel banks. */
#include <sys/mman.h>
#include <unistd.h>

#include "filters/edgelist.h"
#include "filters/kernelbank.h"
#include "fuzz.h"

#define N_NODES 100

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int file = memfd_create("edges", 0);
    require(write(file, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    ReticleError error = {0};
    EdgeList *list = edge_list_read(path, &error);
    close(file);
    if (explained(list, &error)) {
        ReticleDnfr *graph = edge_list_graph(list, N_NODES, size % 2, &error);
        double values[N_NODES] = {1}, results[N_NODES];
        const ReticleImage out = reticle_image_packed(results, N_NODES, 1, RETICLE_FORMAT_F64);
        const ReticleDnfrState state = {
            .phase = reticle_image_packed(values, N_NODES, 1, RETICLE_FORMAT_F64)};
        if (explained(graph, &error))
            require(reticle_dnfr_apply(graph, &state, &(ReticleDnfrWeights){.phase = 1}, &out, 1,
                                       NULL));
        reticle_dnfr_free(graph);
        edge_list_unref(list);
    }

    error = (ReticleError){0};
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GArray) taps = kernel_bank_parse(text, &error);
    require(!explained(taps, &error) || taps->len % 9 == 0);
    return 0;
}
