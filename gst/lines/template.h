/* Line templates, such as `{STX}{id:04d};{x*100:+07d};{model:8}{ETX}`. docs/results.md has the
 * syntax, whose formats are a subset of Python's. */
#pragma once

#include "lines/fieldpath.h"

typedef struct Template Template;

Template *template_new(const char *text, ReticleError *error);
void template_free(Template *template);

/* The paths of its fields, as an array of FieldPath that the template owns. */
const GArray *template_paths(const Template *template);

/* Appends the filled template. It fails if a value does not suit its format. A value that is wider
 * than its field's width is written whole, and fills `warning`. */
bool template_fill(const Template *template, const LineSubject *subject, GString *line,
                   ReticleError *warning, ReticleError *error);
