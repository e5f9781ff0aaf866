kernel_sources += files(
  'circles.c',
  'contour.c',
  'exact.c',
  'fit.c',
  'gauges.c',
  'inspect_c.c',
  'inspector.c',
  'picture.c',
  'placement.c',
  'raster.c',
  'reference.c',
  'silhouette.c',
  'surface.c',
)
simd_sources += files('inspect_simd.c')
