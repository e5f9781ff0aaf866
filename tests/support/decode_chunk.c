/* decode-chunk N_ELEMENTS ELEMENT_SIZE < chunk > elements
 *
 * For the element sizes that no caps have. */
#include <stdio.h>
#include <stdlib.h>

#include "bslz4/bslz4.h"

int main(int argc, char **argv)
{
    static char chunk[1 << 20], elements[1 << 20];
    const size_t n = argc == 3 ? strtoul(argv[1], NULL, 10) : 0,
                 size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (size == 0 || n > sizeof elements / size)
        return 2;
    ReticleError error;
    ReticleBslz4 *codec = reticle_bslz4_new(&error);
    const bool decoded =
        codec && reticle_bslz4_decode(codec, chunk, fread(chunk, 1, sizeof chunk, stdin), elements,
                                      n, size, 0, &error);
    reticle_bslz4_free(codec);
    if (!decoded)
        fprintf(stderr, "%s\n", error.message);
    return decoded && fwrite(elements, size, n, stdout) == n ? 0 : 1;
}
