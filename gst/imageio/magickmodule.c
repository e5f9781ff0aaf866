/* Loads the module that holds magick.c when a picture first needs it. GraphicsMagick and its codecs
 * take longer to load than a small picture takes to search. */
#include <dlfcn.h>

#include "imageio/decoders.h"
#include "meta/resultmeta.h"

typedef struct {
    const MagickDecoder *decoder; /* NULL after a failure */
    ReticleError error;
} Module;

/* The module lies beside libgstreticle, both in the build and when installed. It is never unloaded.
 */
static gpointer load(gpointer data)
{
    Module *module = data;
    Dl_info library = {.dli_fname = ""};
    /* The address of a function could lie in the program's own table of calls, unlike this one. */
    dladdr(gst_reticle_result_type(GST_RETICLE_META_MATCH), &library);
    g_autofree char *folder = g_path_get_dirname(library.dli_fname);
    g_autofree char *path = g_build_filename(folder, "reticle-magick.so", NULL);
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    module->decoder = handle ? dlsym(handle, "reticle_magick_decoder") : NULL;
    if (!module->decoder)
        reticle_error_set(&module->error, RETICLE_ERROR_UNSUPPORTED,
                          "the decoder for this picture cannot be loaded (%s)", dlerror());
    return module;
}

static const MagickDecoder *get_decoder(ReticleError *error)
{
    static Module module;
    static GOnce once = G_ONCE_INIT;
    g_once(&once, load, &module);
    if (!module.decoder && error)
        *error = module.error;
    return module.decoder;
}

bool picture_decode_with_magick(FILE *file, const char *format, unsigned page, Picture *picture,
                                ReticleError *error)
{
    const MagickDecoder *decoder = get_decoder(error);
    return decoder && decoder->decode(file, format, page, picture, error);
}

bool picture_turn_by_exif(FILE *file, const char *format, Picture *picture, ReticleError *error)
{
    const MagickDecoder *decoder = get_decoder(error);
    return decoder && picture_turn_upright(picture, decoder->read_orientation(file, format), error);
}
