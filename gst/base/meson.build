library_sources += files(
  'enum.c',
  'errors.c',
  'framer.c',
  'negotiation.c',
  'seriessrc.c',
  'settings.c',
  'testsrc.c',
  'transform.c',
)
