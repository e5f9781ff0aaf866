/* Symbol visibility: both libraries hide everything that is not marked RETICLE_API. */
#pragma once

#define RETICLE_API __attribute__((visibility("default")))
#define RETICLE_PRINTF(format_index) \
    __attribute__((format(printf, format_index, (format_index) + 1)))
