kernel_sources += files(
  'cells.c',
  'centre.c',
  'outline.c',
  'regions.c',
  'shadow.c',
)
