#pragma once

#include <stdint.h>

typedef enum {
    FAULT_NONE,
    FAULT_UNWRITTEN,
    FAULT_RACE,
    FAULT_SPLIT_BARRIER,
    FAULT_SPLIT_WARP,
    FAULT_MISALIGNED,
    FAULT_PAST_THE_END,
} Fault;

/* With no fault, each of a block's words becomes the number of the next. */
typedef struct {
    uint32_t *words;
    Fault fault;
} FaultyJob;
