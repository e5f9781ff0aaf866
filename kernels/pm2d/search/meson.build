kernel_sources += files(
  'cpu_stages.c',
  'descend.c',
  'disambiguate.c',
  'fit.c',
  'matcher.c',
  'plan.c',
  'report.c',
  'search.c',
  'suppress.c',
  'top.c',
)
