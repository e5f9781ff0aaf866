frameio_libraries = [
  dependency('libtiff-4', version: '>= 4.5'), dependency('libdeflate'),
  cc.find_library('bz2', has_headers: 'bzlib.h'),
]
frameio_sources = files(
  'cbf.c',
  'cif.c',
  'compression.c',
  'edf.c',
  'filenames.c',
  'framefile.c',
  'header.c',
  'imgcif.c',
  'keywords.c',
  'npy.c',
  'pilatus.c',
  'smv.c',
  'tiff.c',
)
library_sources += frameio_sources + files('maskfile.c')
