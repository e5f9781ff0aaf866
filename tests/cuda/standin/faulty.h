/* The arguments of the kernel in faulty.cu. */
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

/* With no fault, each thread writes the index of the next thread to its word. */
typedef struct {
    uint32_t *words;
    Fault fault;
} FaultyJob;
