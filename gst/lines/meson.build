library_sources += files(
  'fieldpath.c',
  'lines.c',
  'newparts.c',
  'template.c',
  'values.c',
)
