/* The orientation of a grey picture, on the CPU or a GPU. The steps are the Sobel gradient,
 * doubling its angle, repeated binomial blurs, and taking the angle. */
#include "dnfr/orientation.h"

#include "conv/gpu.h"
#include "core/cuda/launch.h"
#include "core/parallel.h"
#include "dnfr/gpu.h"

/* Pixels per task of the parallel-for: enough to outweigh the cost of scheduling a task. */
#define TASK_PIXELS ((size_t)32 << 10)

typedef struct {
    ReticleGpu *gpu; /* NULL for the CPU */
    int n_threads;
} Backend;

static void convert_some(void *context, size_t task, int slot)
{
    const DnfrPairJob job = *(const DnfrPairJob *)context;
    const size_t end = min_size((task + 1) * TASK_PIXELS, job.n);
    for (size_t i = task * TASK_PIXELS; i < end; i++)
        dnfr_convert_pair(&job.x[i], &job.y[i], job.to_angle);
}

static void convert(Backend backend, const ReticleImage *first, bool to_angle)
{
    const size_t n = (size_t)first->width * (size_t)first->height;
    DnfrPairJob job = {first->data, (float *)first->data + n, n, to_angle};
    if (backend.gpu)
        GPU_LAUNCH(backend.gpu, dnfr, dnfr_convert_pairs, gpu_blocks_for(n), &job);
    else
        reticle_parallel_for(backend.n_threads, divide_up(n, TASK_PIXELS), convert_some, &job);
}

static bool convolve(Backend backend, const ReticleConv *conv, const ReticleImage *in,
                     const ReticleImage *out, ReticleError *error)
{
    if (backend.gpu)
        return reticle_gpu_conv_apply(backend.gpu, conv, in, out, error);
    return reticle_conv_apply(conv, in, out, backend.n_threads, error);
}

static bool orient(Backend backend, const ReticleImage *grey, ReticleSentinel sentinel,
                   double smoothing, void *memory, ReticleImage *phase, ReticleError *error)
{
    if (!(smoothing >= 0 && smoothing <= RETICLE_DNFR_MAX_SMOOTHING))
        return RETICLE_FAIL(error, INVALID, "smoothing lies within 0 to %g",
                            RETICLE_DNFR_MAX_SMOOTHING);
    if (!memory)
        return RETICLE_FAIL(error, INVALID, "the working memory is NULL");
    /* Two pairs of planes, between which the blurs alternate. */
    ReticleImage planes[4];
    for (size_t i = 0; i < N_ELEMENTS(planes); i++)
        planes[i] =
            reticle_image_packed((float *)memory + i * (size_t)grey->width * (size_t)grey->height,
                                 grey->width, grey->height, RETICLE_FORMAT_F32);
    ReticleConv conv = {
        .kernels = (const double[]){-1, 0, 1, -2, 0, 2, -1, 0, 1, -1, -2, -1, 0, 0, 0, 1, 2, 1},
        .n_kernels = 2,
        .divisor = 8,
        .border = {true, sentinel},
        .method = RETICLE_CONV_DIRECT};
    if (!convolve(backend, &conv, grey, &planes[0], error))
        return false;
    convert(backend, &planes[0], false);

    conv.kernels = (const double[]){1, 2, 1, 2, 4, 2, 1, 2, 1};
    conv.n_kernels = 1;
    conv.divisor = 16;
    conv.border.sentinel.enabled = false;
    /* Each 1-2-1 blur adds half a square pixel to the variance. */
    const size_t n_blurs = (size_t)lround(2 * smoothing * smoothing);
    for (size_t i = 0; i < 2 * n_blurs; i++)
        if (!convolve(backend, &conv, &planes[i % 4], &planes[(i + 2) % 4], error))
            return false;
    *phase = planes[2 * n_blurs % 4];
    convert(backend, phase, true);
    return true;
}

size_t reticle_dnfr_orientation_size(int width, int height)
{
    return 4 * (size_t)width * (size_t)height * sizeof(float);
}

bool reticle_dnfr_orientation(const ReticleImage *grey, ReticleSentinel sentinel, double smoothing,
                              void *memory, ReticleImage *phase, int n_threads, ReticleError *error)
{
    return orient((Backend){NULL, n_threads}, grey, sentinel, smoothing, memory, phase, error);
}

bool reticle_gpu_dnfr_orientation(ReticleGpu *gpu, const ReticleImage *grey,
                                  ReticleSentinel sentinel, double smoothing, void *memory,
                                  ReticleImage *phase, ReticleError *error)
{
    return orient((Backend){gpu, 1}, grey, sentinel, smoothing, memory, phase, error) &&
           reticle_gpu_is_sound(gpu, error);
}
