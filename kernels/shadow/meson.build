kernel_sources += files(
  'cells.c',
  'centre.c',
  'coarse.c',
  'outline.c',
  'shadow.c',
)
