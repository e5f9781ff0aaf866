library_sources += files(
  'errors.c',
  'files.c',
  'framer.c',
  'negotiation.c',
  'seriessrc.c',
  'plugin.c',
  'properties.c',
  'settings.c',
  'testsrc.c',
  'transform.c',
)
