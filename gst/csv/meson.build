# libcsv has no pkg-config file.
libcsv = cc.find_library('csv', has_headers: 'csv.h')
# The filters' plugin and the command both link this library.
csv_dep = declare_dependency(
  link_with: static_library('csvrow', 'csvrow.c',
    dependencies: [gstreticle_dep, libcsv],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: libcsv,
)
