/* rows.h for both precisions, and the table of its kernels. */
#pragma once

#include "conv/conv_dsp.h"

#define Work float
#define WORK(name) name##_narrow
#include "conv/rows.h"
#undef Work
#undef WORK

#define Work double
#define WORK(name) name##_wide
#include "conv/rows.h"
#undef Work
#undef WORK

#define CONV_ROW_KERNELS {load_narrow, load_wide}, {contract_narrow, contract_wide}, {finish_narrow, finish_wide}
