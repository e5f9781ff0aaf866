kernel_sources += files(
  'contours.c',
  'drawing.c',
  'dxf.c',
  'dxf_groups.c',
  'dxf_spline.c',
  'read.c',
  'render.c',
  'segment.c',
  'sketch.c',
  'svg.c',
  'svg_path.c',
  'svg_tree.c',
)
