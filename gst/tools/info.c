/* `reticle info`: prints the versions, the plugins, and the instruction set and the GPU in use. */
#include "bslz4/gpu.h"
#include "config.h"
#include "conv/gpu.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "dnfr/gpu.h"
#include "fold/gpu.h"
#include "pm2d/gpu.h"
#include "tools/cli/options.h"
#include "tools/cli/terminal.h"

static json_t *describe_plugins(void)
{
    static const char *const names[] = {"reticlepm2d",    "reticledetector", "reticlefilters",
                                        "reticleresults", "reticlehdf5",     "reticleframes",
                                        "reticledectris", "reticlempi"};
    json_t *plugins = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GstPlugin) plugin = gst_registry_find_plugin(gst_registry_get(), names[i]);
        json_object_set_new(plugins, names[i],
                            plugin ? gst_reticle_json_from_text(gst_plugin_get_filename(plugin))
                                   : json_null());
    }
    return plugins;
}

/* Returns why `in_use` is not a higher instruction set, or NULL if it is the highest. To learn what
 * the processor has, this lifts the cap of RETICLE_CPU for the rest of the process. */
static const char *why_not_higher(const char *in_use, ReticleError *error)
{
    reticle_cpu_set_cap("avx512", NULL);
    const unsigned flags = reticle_cpu_flags();
    if (!reticle_cpu_check_environment(error))
        return error->message;
    if (!g_str_equal(in_use, reticle_cpu_name()))
        return "RETICLE_CPU caps it";
    if (!HAVE_X86 || flags & RETICLE_CPU_GFNI)
        return NULL;
    if (flags & RETICLE_CPU_AVX512)
        return "the processor lacks GFNI or VBMI";
    if (flags & RETICLE_CPU_AVX2)
        return "the processor lacks AVX-512";
    return "the processor lacks AVX2, BMI2 or FMA";
}

static json_t *describe_cpu(void)
{
    ReticleError error;
    const char *in_use = reticle_cpu_name();
    const char *reason = why_not_higher(in_use, &error);
    return json_pack("{s:s, s:o*, s:i}", "instruction-set", in_use, "why-not-higher",
                     reason ? gst_reticle_json_from_text(reason) : NULL, "threads",
                     reticle_parallel_slots(0));
}

/* Runs the self-tests that the elements run for backend=auto. */
static bool try_gpu(ReticleError *error)
{
    ReticleGpu *gpu = reticle_gpu_new(0, error);
    const bool works = gpu && reticle_gpu_bslz4_check(gpu, error) &&
                       reticle_gpu_fold_check(gpu, error) && reticle_gpu_pm2d_check(gpu, error) &&
                       reticle_gpu_conv_check(gpu, error) && reticle_gpu_dnfr_check(gpu, error);
    reticle_gpu_free(gpu);
    return works;
}

static json_t *describe_gpu(void)
{
    ReticleError error;
    json_t *devices = json_array();
    const int n_devices = reticle_gpu_count(&error);
    ReticleGpuInfo info;
    for (int i = 0; i < n_devices && reticle_gpu_describe(i, &info, NULL); i++)
        json_array_append_new(
            devices, json_pack("{s:o, s:f, s:o}", "name", gst_reticle_json_from_text(info.name),
                               "capability", info.capability / 10.0, "driver",
                               json_sprintf("%d.%d", info.driver / 1000, info.driver % 1000 / 10)));
    const bool in_use = n_devices > 0 && try_gpu(&error);
    return json_pack("{s:b, s:o*, s:o}", "in-use", in_use, "why-not",
                     in_use ? NULL : gst_reticle_json_from_text(error.message), "devices", devices);
}

static Status run(const Options *options)
{
    guint major, minor, micro, nano;
    gst_version(&major, &minor, &micro, &nano);
    json_t *cpu = describe_cpu();
    json_t *report = json_pack("{s:s, s:o, s:o, s:o, s:o}", "version", VERSION, "gstreamer",
                               json_sprintf("%u.%u.%u", major, minor, micro), "cpu", cpu, "gpu",
                               describe_gpu(), "plugins", describe_plugins());
    ReticleError error;
    if (!terminal_print(report, (GST_RETICLE_JSON_STYLE & ~JSON_COMPACT) | JSON_INDENT(2), &error))
        return terminal_fail(&error);
    return STATUS_OK;
}

const Command info_command = {
    .name = "info",
    .summary = "Show the versions, and the instruction set and the GPU in use",
    .description =
        "Prints the versions, the plugins, and the instruction set and the GPU in use as JSON. If "
        "a higher instruction set or a GPU is not used, it gives the reason.",
    .examples = "reticle info\n"
                "RETICLE_CPU=avx2 reticle info\n",
    .run = run,
};
