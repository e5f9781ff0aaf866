/* The row kernels as loops that the compiler vectorises, for one precision. */

ALWAYS_INLINE bool WORK(takes)(ReticleFormat format)
{
    return sizeof(Work) == (conv_is_wide(format) ? 8 : 4);
}

static void WORK(load)(const ConvJob *job, const void *restrict in, void *restrict out, int n)
{
    WITH_FORMAT(job->in.format, for (int x = 0; WORK(takes)(FORMAT) && x < n; x++)((Work *)out)[x] =
                                    (Work)((const Pixel *)in)[x])
}

static bool WORK(has_sentinel)(const ConvJob *job, const void *in, int n)
{
    const int64_t sentinel = job->border.sentinel.value;
    int found = 0;
    if (job->border.sentinel.enabled) {
        WITH_FORMAT(job->in.format, for (int x = 0; WORK(takes)(FORMAT) && x < n; x++) found |=
                                    ((const Pixel *)in)[x] == (Pixel)sentinel)
    }
    return found;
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
        UNROLLED
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            if (!products)
                sum = WORK_MATH(mul_add)(
                    taps[i], has_gaps && pixels[i][x] == how.sentinel ? own : pixels[i][x], sum);
        WORK(conv_store)(how, format, out, x, sum, has_gaps && own == how.sentinel);
    }
}

static void WORK(contract)(const ConvJob *job, const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? WORK(run_as)(job, run, FORMAT, true, NULL)
                                             : WORK(run_as)(job, run, FORMAT, false, NULL))
}

__attribute__((nonnull)) static void WORK(finish)(const ConvJob *job, const void *products,
                                                  const ConvRun *run)
{
    WITH_FORMAT(job->out.format, run->centre ? WORK(run_as)(job, run, FORMAT, true, products)
                                             : WORK(run_as)(job, run, FORMAT, false, products))
}
