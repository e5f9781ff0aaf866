library_sources += files(
  'json.c',
  'layout.c',
  'matchmeta.c',
  'poses.c',
  'projectionmeta.c',
  'pyramidmeta.c',
  'resultmeta.c',
  'series.c',
  'videotransform.c',
)
