library_sources += files(
  'layout.c',
  'outlinemeta.c',
  'pyramidmeta.c',
  'reading.c',
  'resultmeta.c',
  'series.c',
)
