#include "base/enum.h"

GType gst_reticle_enum(const char *name, const GEnumValue *values)
{
    const GType known = g_type_from_name(name);
    return known ? known : g_enum_register_static(name, values);
}
