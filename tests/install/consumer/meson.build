# A project that has gst-reticle in its `subprojects` folder.
project('consumer', 'c')

subproject('gst-reticle', default_options: ['cuda=disabled', 'hdf5=disabled', 'mpi=disabled', 'zeromq=disabled'])
executable('kernels', 'kernels.c', dependencies: [dependency('reticle'), meson.get_compiler('c').find_library('m')])
executable('poses', 'poses.c',
  dependencies: [dependency('gstreticle'), dependency('gstreamer-app-1.0'), dependency('gstreamer-video-1.0')],
)
