/* The sizes of the detectors that pyFAI knows by name. */
#include "scattering/detectors.h"

#include <string.h>

#include "core/util.h"

#define MAX_NAME 64

static const NamedDetector detectors[] = {
    {"adscq210", 4096, 4096, 51, true},
    {"adscq270", 4168, 4168, 51, true},
    {"adscq315", 6144, 6144, 51, true},
    {"adscq4", 2304, 2304, 51, true},
    {"apex2", 1024, 1024, 120, false},
    {"dexela2923", 3072, 3888, 75, false},
    {"eiger16m", 4150, 4371, 75, false},
    {"eiger1m", 1030, 1065, 75, false},
    {"eiger216m", 4148, 4362, 75, false},
    {"eiger21m", 1028, 1062, 75, false},
    {"eiger21mw", 2068, 512, 75, false},
    {"eiger2250k", 512, 512, 75, false},
    {"eiger22mw", 4148, 512, 75, false},
    {"eiger24m", 2068, 2162, 75, false},
    {"eiger2500k", 1028, 512, 75, false},
    {"eiger29m", 3108, 3262, 75, false},
    {"eiger4m", 2070, 2167, 75, false},
    {"eiger500k", 1030, 514, 75, false},
    {"eiger9m", 3110, 3269, 75, false},
    {"fairchild", 4096, 4096, 15, false},
    {"hf130k", 512, 256, 150, false},
    {"hf1m", 1024, 1024, 150, false},
    {"hf262k", 512, 512, 150, false},
    {"hf2m", 1536, 1536, 150, false},
    {"hf4m", 2048, 2048, 150, false},
    {"hf9m", 3072, 3072, 150, false},
    {"jungfrau1m", 1030, 1064, 75, false},
    {"jungfrau4m", 2068, 2164, 75, false},
    {"lambda10m", 4676, 2596, 55, false},
    {"lambda250k", 516, 516, 55, false},
    {"lambda2m", 1556, 1556, 55, false},
    {"lambda60k", 256, 256, 55, false},
    {"lambda750k", 1556, 516, 55, false},
    {"lambda7m5", 2596, 2596, 55, false},
    {"lambda9m", 3227, 3868, 55, false},
    {"mar345", 0, 0, 100, true},
    {"mar555", 2560, 3072, 139, false},
    {"maxipix", 256, 256, 55, false},
    {"maxipix2x2", 516, 516, 55, false},
    {"maxipix5x1", 1296, 256, 55, false},
    {"perkin", 4096, 4096, 100, true},
    {"pilatus100k", 487, 195, 172, false},
    {"pilatus1m", 981, 1043, 172, false},
    {"pilatus200k", 487, 407, 172, false},
    {"pilatus2m", 1475, 1679, 172, false},
    {"pilatus300k", 487, 619, 172, false},
    {"pilatus300kw", 1475, 195, 172, false},
    {"pilatus41m", 1033, 1080, 150, false},
    {"pilatus4260k", 513, 530, 150, false},
    {"pilatus4260kw", 1033, 255, 150, false},
    {"pilatus42m", 1553, 1630, 150, false},
    {"pilatus44m", 2073, 2180, 150, false},
    {"pilatus6m", 2463, 2527, 172, false},
    {"pilatus900k", 1475, 619, 172, false},
    {"pilatus900kw", 4439, 195, 172, false},
    {"pixium", 0, 0, 154, true},
    {"rayonix133", 4096, 4096, 32, true},
    {"rayonixlx170", 3840, 1920, 44.2708, true},
    {"rayonixlx255", 5760, 1920, 44.2708, true},
    {"rayonixmx170", 3840, 3840, 44.2708, true},
    {"rayonixmx225", 6144, 6144, 36.621, true},
    {"rayonixmx225hs", 5760, 5760, 39.0625, true},
    {"rayonixmx300", 8192, 8192, 36.621, true},
    {"rayonixmx300hs", 7680, 7680, 39.0625, true},
    {"rayonixmx325", 8192, 8192, 39.673, true},
    {"rayonixmx340hs", 7680, 7680, 44.2708, true},
    {"rayonixmx425hs", 9600, 9600, 44.2708, true},
    {"rayonixsx165", 4096, 4096, 39.5, true},
    {"rayonixsx200", 4096, 4096, 48, true},
    {"rayonixsx30hs", 1920, 1920, 15.625, true},
    {"rayonixsx85hs", 1920, 1920, 44.2708, true},
    {"titan", 2048, 2048, 60, false},
};

/* Writes the form of `name` that the table has. A sensor of CdTe changes no size. */
static void normalise(const char *name, char key[MAX_NAME])
{
    size_t length = 0;
    for (; *name && length + 1 < MAX_NAME; name++) {
        if (*name >= 'A' && *name <= 'Z')
            key[length++] = (char)(*name - 'A' + 'a');
        else if ((*name >= 'a' && *name <= 'z') || (*name >= '0' && *name <= '9'))
            key[length++] = *name;
        if (length >= 4 && !memcmp(key + length - 4, "cdte", 4))
            length -= 4;
    }
    key[length] = '\0';
}

const NamedDetector *named_detector_find(const char *name)
{
    char key[MAX_NAME];
    normalise(name, key);
    for (size_t i = 0; i < N_ELEMENTS(detectors); i++)
        if (!strcmp(key, detectors[i].name))
            return &detectors[i];
    return NULL;
}

bool named_detector_is_irregular(const char *name)
{
    static const char *const prefixes[] = {
        "aarhus",  "cirpad",      "cylindrical", "d5",           "hexdetector",
        "imxpad",  "jungfrau16m", "jungfrau8m",  "jungfrau500k", "nexus",
        "pixirad", "rapid",       "xcirpad",     "xpad",
    };
    char key[MAX_NAME];
    normalise(name, key);
    for (size_t i = 0; i < N_ELEMENTS(prefixes); i++)
        if (!strncmp(key, prefixes[i], strlen(prefixes[i])))
            return true;
    /* pyFAI's plain "Jungfrau" is one module, whose pixels between chips are twice as large. */
    return !strcmp(key, "jungfrau");
}
