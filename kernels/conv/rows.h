/* The row kernels, as plain loops that the compiler vectorises. Each tier's file includes this one
 * once per precision, through precisions.h. */

/* Returns whether this precision handles `format`. The result is a constant, which removes the
 * unused loops. */
ALWAYS_INLINE bool REAL(handles)(ReticleFormat format)
{
    return sizeof(Real) == (conv_needs_double(format) ? 8 : 4);
}

static void REAL(load)(const ConvJob *job, const void *restrict in, void *restrict out, int n)
{
    WITH_FORMAT(job->in.format, for (int x = 0; REAL(handles)(FORMAT) && x < n;
                                     x++)((Real *)out)[x] = (Real)((const Pixel *)in)[x])
}

static bool REAL(has_sentinel)(const ConvJob *job, const void *in, int n)
{
    const int64_t sentinel = job->border.sentinel.value;
    int found = 0;
    if (job->border.sentinel.enabled) {
        WITH_FORMAT(job->in.format, for (int x = 0; REAL(handles)(FORMAT) && x < n; x++) found |=
                                    ((const Pixel *)in)[x] == (Pixel)sentinel)
    }
    return found;
}

/* Computes and stores a run. If `products` is not NULL, it holds the sums over the taps already. */
ALWAYS_INLINE void REAL(compute_run)(const ConvJob *job, const ConvRun *run, ReticleFormat format,
                                     bool has_sentinels, const Real *products)
{
    if (!REAL(handles)(format) && format != RETICLE_FORMAT_F32)
        return;
    const REAL(ConvRounding) how = REAL(conv_rounding)(job, has_sentinels);
    const Real offset = (Real)job->offset, *centre = run->centre, *pixels[RETICLE_CONV_TAPS] = {0};
    Real taps[RETICLE_CONV_TAPS] = {0};
    for (int i = 0; !products && i < RETICLE_CONV_TAPS; i++) {
        pixels[i] = run->pixels[i];
        taps[i] = ((const Real *)run->taps)[i];
    }
    void *out = run->out;
    const int n = run->n;
    INDEPENDENT_ITERATIONS
    for (int x = 0; x < n; x++) {
        const Real own = has_sentinels ? centre[x] : 0;
        Real sum = products ? offset + products[x] : offset;
        UNROLLED
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            if (!products)
                sum = REAL_MATH(mul_add)(
                    taps[i], has_sentinels && pixels[i][x] == how.sentinel ? own : pixels[i][x],
                    sum);
        REAL(conv_store)(how, format, out, x, sum, has_sentinels && own == how.sentinel);
    }
}

static void REAL(convolve)(const ConvJob *job, const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? REAL(compute_run)(job, run, FORMAT, true, NULL)
                                             : REAL(compute_run)(job, run, FORMAT, false, NULL))
}

__attribute__((nonnull)) static void REAL(finish)(const ConvJob *job, const void *products,
                                                  const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? REAL(compute_run)(job, run, FORMAT, true, products)
                                             : REAL(compute_run)(job, run, FORMAT, false, products))
}
