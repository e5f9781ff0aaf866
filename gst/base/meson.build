library_sources += files(
  'analyzer.c',
  'errors.c',
  'files.c',
  'framer.c',
  'negotiation.c',
  'pacing.c',
  'plugin.c',
  'properties.c',
  'runsrc.c',
  'seriessrc.c',
  'testsrc.c',
  'transform.c',
)
