picture_libraries = [
  dependency('dl'),
  dependency('libjpeg'),
  dependency('libpng', version: '>= 1.6'),
  dependency('gdk-pixbuf-2.0'),
  dependency('libtiff-4', version: '>= 4.5'),
]
# The matching plugin and the command both link this library.
picture_dep = declare_dependency(
  link_with: static_library('picture',
    'jpeg.c', 'magickmodule.c', 'netpbm.c', 'picture.c', 'pixbuf.c', 'png.c', 'reader.c', 'tiff.c',
    dependencies: [gstreticle_dep, picture_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: picture_libraries,
)
