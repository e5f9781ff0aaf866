/* The im2col method on the CPU: the patches of a strip of rows are written as a matrix, which
 * OpenBLAS's gemm multiplies by the kernels. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>

#include "config.h"
#include "conv/conv_dsp.h"
#include "core/memory.h"
#include "core/parallel.h"

/* The maximum number of multiplications per gemm call. Above it, OpenBLAS would use threads of its
 * own. */
#define GEMM_SIZE ((size_t)256 << 10)
/* The size in bytes of a strip's patches and products. A larger strip would not stay in the
 * cache. */
#define STRIP_SIZE ((size_t)256 << 10)

#if HAVE_BLAS
#include <cblas.h>

/* OpenBLAS is loaded at its first use, because loading it starts threads and reserves much
 * memory. */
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
    if (!sgemm || !dgemm)
        return RETICLE_FAIL(error, UNSUPPORTED, "method=im2col needs libopenblas.so.0");
    return true;
}

/* Sets products[k][i] to the dot product of kernel k and patch i. */
static void multiply(const ConvJob *job, const void *patches, int n, void *products, int stride)
{
    assert(sgemm && dgemm && n <= stride);
    const int k = job->n_kernels, n_taps = RETICLE_CONV_TAPS;
    if (job->is_double)
        dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, k, n, n_taps, 1, job->taps, n_taps, patches,
              n_taps, 0, products, stride);
    else
        sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, k, n, n_taps, 1, job->taps, n_taps, patches,
              n_taps, 0, products, stride);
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
                                 bool is_double, void *matrix)
{
    for (int x = first; x < end; x++) {
        const ptrdiff_t at = (ptrdiff_t)x * RETICLE_CONV_TAPS;
        if (is_double)
            conv_patch_f64(in, format, border, x, y, inside, (double *)matrix + at);
        else
            conv_patch_f32(in, format, border, x, y, inside, (float *)matrix + at);
    }
}

static void write_with_border(ReticleImage in, ReticleConvBorder border, int first, int end, int y,
                              bool is_double, void *matrix)
{
    WITH_FORMAT(in.format,
                write_patches(&in, FORMAT, border, first, end, y, false, is_double, matrix))
}

static void write_row(ReticleImage in, ReticleConvBorder border, int y, bool is_double,
                      void *matrix)
{
    const int last = in.width - 1;
    if (y == 0 || y == in.height - 1 || border.sentinel.enabled) {
        write_with_border(in, border, 0, in.width, y, is_double, matrix);
        return;
    }
    const ReticleConvBorder none = {0};
    write_with_border(in, border, 0, 1, y, is_double, matrix);
    WITH_FORMAT(in.format, is_double
                               ? write_patches(&in, FORMAT, none, 1, last, y, true, true, matrix)
                               : write_patches(&in, FORMAT, none, 1, last, y, true, false, matrix))
    write_with_border(in, border, last, in.width, y, is_double, matrix);
}

bool reticle_conv_im2col(const ReticleImage *in, ReticleConvBorder border, int first_row,
                         int n_rows, ReticleFormat format, void *matrix, ReticleError *error)
{
    if (!pixel_check_image(in, error) || !pixel_check_format(format, error))
        return false;
    if (reticle_format_info(format)->is_integer || first_row < 0 || n_rows < 0 ||
        n_rows > in->height - first_row)
        return RETICLE_FAIL(error, INVALID, "im2col writes F32 or F64, of rows within the frame");
    if (!matrix && n_rows > 0)
        return RETICLE_FAIL(error, INVALID, "im2col's matrix is NULL");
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
    size_t size, slot_size; /* the bytes of one number, and of one thread's strip */
    uint8_t *memory;
} Gemm;

/* Recomputes the products that are NaN. Only floating-point pixels can cause one. */
static void repair_nans(const ConvJob *job, const void *patches, int kernel, void *products,
                        size_t n)
{
    for (size_t i = 0; job->in.format == RETICLE_FORMAT_F32 && i < n; i++)
        ((float *)products)[i] = conv_repair_nan_f32(
            job, ((float *)products)[i], (const float *)patches + i * RETICLE_CONV_TAPS, kernel);
    for (size_t i = 0; job->in.format == RETICLE_FORMAT_F64 && i < n; i++)
        ((double *)products)[i] = conv_repair_nan_f64(
            job, ((double *)products)[i], (const double *)patches + i * RETICLE_CONV_TAPS, kernel);
}

static void finish_row(const Gemm *gemm, int y, const uint8_t *products, size_t plane_size)
{
    const ConvJob *job = gemm->job;
    const size_t width = (size_t)job->in.width, max_run = CONV_RUN_SIZE / gemm->size;
    _Alignas(RETICLE_ALIGNMENT) uint8_t centre[CONV_RUN_SIZE];
    for (size_t x = 0; x < width; x += max_run) {
        ConvRun run = {.centre = job->border.sentinel.enabled ? centre : NULL,
                       .n = (int)min_size(max_run, width - x)};
        if (run.centre)
            gemm->dsp.load[job->is_double](job,
                                           (uint8_t *)reticle_image_row(&job->in, y) +
                                               x * reticle_format_info(job->in.format)->size,
                                           centre, run.n);
        for (int k = 0; k < job->n_kernels; k++) {
            run.out =
                (uint8_t *)conv_out_row(job, k, y) + x * reticle_format_info(job->out.format)->size;
            gemm->dsp.finish[job->is_double](
                job, products + (size_t)k * plane_size + x * gemm->size, &run);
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
                        job->is_double ? RETICLE_FORMAT_F64 : RETICLE_FORMAT_F32, patches, NULL);
    for (size_t i = 0; i < n; i += step)
        multiply(job, patches + i * RETICLE_CONV_TAPS * gemm->size, (int)min_size(step, n - i),
                 products + i * gemm->size, (int)n);
    for (int k = 0; k < job->n_kernels; k++)
        repair_nans(job, patches, k, products + (size_t)k * plane_size, n);
    for (int i = 0; i < n_rows; i++)
        finish_row(gemm, first + i, products + (size_t)i * (size_t)job->in.width * gemm->size,
                   plane_size);
}

bool conv_by_gemm(const ConvJob *job, int n_threads, ReticleError *error)
{
    assert(job->budget_rows >= 1);
    Gemm gemm = {.job = job, .size = job->is_double ? sizeof(double) : sizeof(float)};
    conv_dsp_init(&gemm.dsp);
    const size_t row_size =
        (size_t)job->in.width * (size_t)(RETICLE_CONV_TAPS + job->n_kernels) * gemm.size;
    /* The strips are independent of the thread count, because a gemm's rounding may depend on its
     * size. */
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
