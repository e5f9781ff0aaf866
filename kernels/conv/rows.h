/* The row kernels as loops that the compiler vectorises, for one precision. */

ALWAYS_INLINE bool WORK(takes)(ReticleFormat format)
{
    return conv_is_wide(format) == (sizeof(Work) == sizeof(double));
}

ALWAYS_INLINE bool WORK(load_as)(ReticleFormat format, const void *restrict in, Work *restrict out,
                                 int n, ReticleSentinel sentinel)
{
    if (!WORK(takes)(format))
        return false;
    WITH_FORMAT(format, for (int x = 0; x < n; x++) out[x] = (Work)((const Pixel *)in)[x])
    int found = 0;
    WITH_FORMAT(format, for (int x = 0; x < (sentinel.enabled ? n : 0); x++) found |=
                        ((const Pixel *)in)[x] == (Pixel)sentinel.value)
    return found;
}

static bool WORK(load)(const ConvJob *job, const void *in, void *out, int n)
{
    WITH_FORMAT(job->in.format, return WORK(load_as)(FORMAT, in, out, n, job->border.sentinel))
    return false;
}

/* With `products`, those stand for the sum over the taps. */
ALWAYS_INLINE void WORK(run_as)(const ConvJob *job, const ConvRun *run, ReticleFormat format,
                                bool has_gaps, const Work *products)
{
    if (!WORK(takes)(format) && format != RETICLE_FORMAT_F32)
        return;
    const WORK(ConvRounding) how = WORK(conv_rounding)(job, has_gaps);
    const Work offset = (Work)job->offset, *centre = run->centre, *pixels[RETICLE_CONV_TAPS] = {0};
    Work taps[RETICLE_CONV_TAPS] = {0};
    for (int i = 0; !products && i < RETICLE_CONV_TAPS; i++) {
        pixels[i] = run->pixels[i];
        taps[i] = ((const Work *)run->taps)[i];
    }
    void *out = run->out;
    const int n = run->n;
    INDEPENDENT_ITERATIONS
    for (int x = 0; x < n; x++) {
        const Work own = has_gaps ? centre[x] : 0;
        Work sum = products ? offset + products[x] : offset;
#pragma GCC unroll 9
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
          if (!products)
            sum += taps[i] * (has_gaps && pixels[i][x] == how.sentinel ? own : pixels[i][x]);
        WORK(conv_store)(how, format, out, x, sum, has_gaps && own == how.sentinel);
    }
}

static void WORK(contract)(const ConvJob *job, const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? WORK(run_as)(job, run, FORMAT, true, NULL)
                                             : WORK(run_as)(job, run, FORMAT, false, NULL))
}

__attribute__((nonnull)) static void WORK(finish)(const ConvJob *job, const void *products, const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? WORK(run_as)(job, run, FORMAT, true, products)
                                             : WORK(run_as)(job, run, FORMAT, false, products))
}
