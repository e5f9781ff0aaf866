picture_libraries = [
  dependency('GraphicsMagick', version: '>= 1.3.35', include_type: 'system'),
  dependency('gdk-pixbuf-2.0'),
  dependency('libtiff-4', version: '>= 4.5'),
]
# The matching plugin and the command both link this library.
picture_dep = declare_dependency(
  link_with: static_library('picture',
    'magick.c', 'netpbm.c', 'picture.c', 'pixbuf.c', 'reader.c', 'tiff.c',
    dependencies: [gstreticle_dep, picture_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: picture_libraries,
)
