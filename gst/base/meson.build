library_sources += files(
  'analyzer.c',
  'errors.c',
  'files.c',
  'framer.c',
  'negotiation.c',
  'seriessrc.c',
  'pacing.c',
  'plugin.c',
  'properties.c',
  'settings.c',
  'testsrc.c',
  'transform.c',
)
