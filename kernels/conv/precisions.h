/* A template mechanism: includes the file named by TEMPLATE_FILE once for float and once for
 * double. In that file, Real is the type, REAL(name) appends the precision to a name, and
 * REAL_MATH(name) is the precision's version of a maths function. */

#define Real float
#define REAL(name) name##_f32
#define REAL_MATH(name) name##f
#include TEMPLATE_FILE
#undef Real
#undef REAL
#undef REAL_MATH

#define Real double
#define REAL(name) name##_f64
#define REAL_MATH(name) name
#include TEMPLATE_FILE
#undef Real
#undef REAL
#undef REAL_MATH

#undef TEMPLATE_FILE
