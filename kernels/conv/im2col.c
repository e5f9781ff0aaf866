/* The im2col method: strips of patches through OpenBLAS's gemm. */
#include <dlfcn.h>
#include <pthread.h>

#include "config.h"
#include "conv/conv_dsp.h"
#include "core/memory.h"
#include "core/parallel.h"

/* Up to so many multiplications, OpenBLAS starts no threads of its own. */
#define GEMM_SIZE ((size_t)256 << 10)
/* A larger strip would leave the cache. */
#define STRIP_SIZE ((size_t)256 << 10)

#if HAVE_BLAS
#include <cblas.h>

/* It is opened at its first use, because loading it starts threads and takes much memory. */
static __typeof__(cblas_sgemm) *sgemm;
static __typeof__(cblas_dgemm) *dgemm;

static void open_blas(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    *(void **)&sgemm = library ? dlsym(library, "cblas_sgemm") : NULL;
    *(void **)&dgemm = library ? dlsym(library, "cblas_dgemm") : NULL;
}

bool conv_has_gemm(ReticleError *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_blas);
    return (sgemm && dgemm) ||
           RETICLE_FAIL(error, UNSUPPORTED, "method=im2col needs libopenblas.so.0");
}

/* products[k][i] = taps[k] . patches[i] */
static void multiply(const ConvJob *job, const void *patches, int n, void *products, int stride)
{
    const int k = job->n_kernels, nine = RETICLE_CONV_TAPS;
    if (job->wide)
        dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, k, n, nine, 1, job->taps, nine, patches,
              nine, 0, products, stride);
    else
        sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, k, n, nine, 1, job->taps, nine, patches,
              nine, 0, products, stride);
}
#else
bool conv_has_gemm(ReticleError *error)
{
    return RETICLE_FAIL(error, UNSUPPORTED, "method=im2col needs a build with OpenBLAS");
}

static void multiply(const ConvJob *job, const void *patches, int n, void *products, int stride)
{
    __builtin_trap();
}
#endif

ALWAYS_INLINE void write_patches(const ReticleImage *in, ReticleFormat format,
                                 ReticleConvBorder border, int first, int end, int y, bool inside,
                                 bool wide, void *matrix)
{
    for (int x = first; x < end; x++) {
        const ptrdiff_t at = (ptrdiff_t)x * RETICLE_CONV_TAPS;
        if (wide)
            conv_patch_wide(in, format, border, x, y, inside, (double *)matrix + at);
        else
            conv_patch_narrow(in, format, border, x, y, inside, (float *)matrix + at);
    }
}

static void write_any(ReticleImage in, ReticleConvBorder border, int first, int end, int y,
                      bool wide, void *matrix)
{
    WITH_FORMAT(in.format, write_patches(&in, FORMAT, border, first, end, y, false, wide, matrix))
}

static void write_row(ReticleImage in, ReticleConvBorder border, int y, bool wide, void *matrix)
{
    const int last = in.width - 1;
    if (y == 0 || y == in.height - 1 || border.sentinel.enabled) {
        write_any(in, border, 0, in.width, y, wide, matrix);
        return;
    }
    const ReticleConvBorder none = {0};
    write_any(in, border, 0, 1, y, wide, matrix);
    WITH_FORMAT(in.format, wide ? write_patches(&in, FORMAT, none, 1, last, y, true, true, matrix)
                                : write_patches(&in, FORMAT, none, 1, last, y, true, false, matrix))
    write_any(in, border, last, in.width, y, wide, matrix);
}

bool reticle_conv_im2col(const ReticleImage *in, ReticleConvBorder border, int first_row,
                         int n_rows, ReticleFormat format, void *matrix, ReticleError *error)
{
    if (!reticle_image_check_size(in->width, in->height, error))
        return false;
    if (reticle_format_info(format)->is_integer || first_row < 0 || n_rows < 0 ||
        n_rows > in->height - first_row)
        return RETICLE_FAIL(error, INVALID, "im2col writes F32 or F64, of rows within the frame");
    const size_t row_size =
        (size_t)in->width * RETICLE_CONV_TAPS * reticle_format_info(format)->size;
    for (int i = 0; i < n_rows; i++)
        write_row(*in, border, first_row + i, format == RETICLE_FORMAT_F64,
                  (uint8_t *)matrix + (size_t)i * row_size);
    return true;
}

typedef struct {
    const ConvJob *job;
    ConvDsp dsp;
    int strip_rows;
    size_t size, slot_size; /* of a number, and of a thread's strip */
    uint8_t *memory;
} Gemm;

/* Only floating-point pixels can be NaN or infinite. */
static void mend(const ConvJob *job, const void *patches, int kernel, void *products, size_t n)
{
    for (size_t i = 0; job->in.format == RETICLE_FORMAT_F32 && i < n; i++)
        ((float *)products)[i] = conv_mend_narrow(
            job, ((float *)products)[i], (const float *)patches + i * RETICLE_CONV_TAPS, kernel);
    for (size_t i = 0; job->in.format == RETICLE_FORMAT_F64 && i < n; i++)
        ((double *)products)[i] = conv_mend_wide(
            job, ((double *)products)[i], (const double *)patches + i * RETICLE_CONV_TAPS, kernel);
}

static void finish_row(const Gemm *gemm, int y, const uint8_t *products, size_t plane_size)
{
    const ConvJob *job = gemm->job;
    const size_t width = (size_t)job->in.width, most = CONV_RUN_SIZE / gemm->size;
    _Alignas(RETICLE_ALIGNMENT) uint8_t centre[CONV_RUN_SIZE];
    for (size_t x = 0; x < width; x += most) {
        ConvRun run = {.centre = job->border.sentinel.enabled ? centre : NULL,
                       .n = (int)min_size(most, width - x)};
        if (run.centre)
            gemm->dsp.load[job->wide](job,
                                      (uint8_t *)reticle_image_row(&job->in, y) +
                                          x * reticle_format_info(job->in.format)->size,
                                      centre, run.n);
        for (int k = 0; k < job->n_kernels; k++) {
            run.out =
                (uint8_t *)conv_out_row(job, k, y) + x * reticle_format_info(job->out.format)->size;
            gemm->dsp.finish[job->wide](job, products + (size_t)k * plane_size + x * gemm->size,
                                        &run);
        }
    }
}

static void run_strip(void *context, size_t strip, int slot)
{
    const Gemm *gemm = context;
    const ConvJob *job = gemm->job;
    const int first = (int)strip * gemm->strip_rows,
              n_rows = min_int(gemm->strip_rows, job->in.height - first);
    const size_t n = (size_t)n_rows * (size_t)job->in.width, plane_size = n * gemm->size,
                 step = GEMM_SIZE / RETICLE_CONV_TAPS / (size_t)job->n_kernels / 16 * 16;
    uint8_t *patches = gemm->memory + (size_t)slot * gemm->slot_size,
            *products = patches + RETICLE_CONV_TAPS * plane_size;
    reticle_conv_im2col(&job->in, job->border, first, n_rows,
                        job->wide ? RETICLE_FORMAT_F64 : RETICLE_FORMAT_F32, patches, NULL);
    for (size_t i = 0; i < n; i += step)
        multiply(job, patches + i * RETICLE_CONV_TAPS * gemm->size, (int)min_size(step, n - i),
                 products + i * gemm->size, (int)n);
    for (int k = 0; k < job->n_kernels; k++)
        mend(job, patches, k, products + (size_t)k * plane_size, n);
    for (int i = 0; i < n_rows; i++)
        finish_row(gemm, first + i, products + (size_t)i * (size_t)job->in.width * gemm->size,
                   plane_size);
}

bool conv_by_gemm(const ConvJob *job, int n_threads, ReticleError *error)
{
    Gemm gemm = {.job = job, .size = job->wide ? sizeof(double) : sizeof(float)};
    conv_dsp_init(&gemm.dsp);
    const size_t row_size =
        (size_t)job->in.width * (size_t)(RETICLE_CONV_TAPS + job->n_kernels) * gemm.size;
    /* Strips do not depend on the threads, since a gemm's rounding may depend on the strips. */
    gemm.strip_rows = clamp_int((int)(STRIP_SIZE / row_size), 1, job->budget_rows);
    gemm.slot_size = (size_t)gemm.strip_rows * row_size;
    const int n_slots =
        min_int(reticle_parallel_slots(n_threads), job->budget_rows / gemm.strip_rows);
    gemm.memory = reticle_alloc((size_t)n_slots, gemm.slot_size, error);
    if (!gemm.memory)
        return false;
    reticle_parallel_for(n_slots, divide_up((size_t)job->in.height, (size_t)gemm.strip_rows),
                         run_strip, &gemm);
    reticle_free(gemm.memory);
    return true;
}
