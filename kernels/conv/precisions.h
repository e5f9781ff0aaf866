/* Includes WORK_FILE for each precision. In it, Work is the type, WORK(name) that precision's name,
 * and WORK_MATH(name) its version of a maths function. */

#define Work float
#define WORK(name) name##_narrow
#define WORK_MATH(name) name##f
#include WORK_FILE
#undef Work
#undef WORK
#undef WORK_MATH

#define Work double
#define WORK(name) name##_wide
#define WORK_MATH(name) name
#include WORK_FILE
#undef Work
#undef WORK
#undef WORK_MATH

#undef WORK_FILE
