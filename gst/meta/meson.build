library_sources += files(
  'frameset.c',
  'json.c',
  'layout.c',
  'matchmeta.c',
  'poses.c',
  'projectionmeta.c',
  'provenance.c',
  'pyramidmeta.c',
  'resultmeta.c',
  'runid.c',
  'series.c',
  'videotransform.c',
)
