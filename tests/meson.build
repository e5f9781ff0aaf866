# The folders of kernels/ and elements/ mirror the source tree. To add a test file, add its line to
# one of these two lists. An element file NAME.c becomes the program check-NAME and the test NAME.
kernel_tests = files(
  'kernels/bslz4.c',
  'kernels/calib.c',
  'kernels/calib_making.c',
  'kernels/camera.c',
  'kernels/conv.c',
  'kernels/core.c',
  'kernels/counting.c',
  'kernels/cuda.c',
  'kernels/dnfr.c',
  'kernels/drawing.c',
  'kernels/edges.c',
  'kernels/fletcher32.c',
  'kernels/fold.c',
  'kernels/inspect.c',
  'kernels/mask.c',
  'kernels/framecodec.c',
  'kernels/parallel.c',
  'kernels/pm2d/calibrated.c',
  'kernels/pm2d/cuda.c',
  'kernels/pm2d/expected.c',
  'kernels/pm2d/explain.c',
  'kernels/pm2d/limits.c',
  'kernels/pm2d/pyramid.c',
  'kernels/pm2d/score.c',
  'kernels/pm2d/search.c',
  'kernels/pm2d/shapes.c',
  'kernels/pm2d/symmetry.c',
  'kernels/pm2d/trainer.c',
  'kernels/radial.c',
  'kernels/scattering.c',
  'kernels/shadow.c',
  'kernels/spots.c',
  'kernels/stats.c',
  'kernels/track.c',
  'kernels/view.c',
)
element_tests = [
  'base/analyzer.c',
  'base/lifecycle.c',
  'base/live.c',
  'base/properties.c',
  'base/seriessrc.c',
  'detector/detector.c',
  'detector/framefold.c',
  'filters/filters.c',
  'filters/strides.c',
  'hdf5/accounting.c',
  'hdf5/hdf5.c',
  'memory/frame.c',
  'meta/frameset.c',
  'meta/poses.c',
  'pm2d/colour.c',
  'pm2d/counting.c',
  'pm2d/explain.c',
  'pm2d/mouse.c',
  'pm2d/pm2d.c',
  'pm2d/teaching.c',
  'results/lines.c',
  'results/resultjson.c',
]

# The checker links the library's objects, to reach the leaf kernels behind the public functions.
check_kernels = executable('check-kernels', kernel_tests,
  'kernels/support/check.c', 'kernels/support/device.c', 'kernels/support/numbers.c',
  objects: libreticle.extract_all_objects(recursive: false),
  link_with: tier_libraries,
  link_args: '-Wl,--wrap=posix_memalign',
  include_directories: [config_inc, kernels_inc, 'kernels/support'],
  dependencies: kernel_deps,
)
test('kernels', check_kernels, protocol: 'tap', suite: 'kernels', priority: 2, timeout: 1200)
test('core kernels', check_kernels, args: 'core:', protocol: 'tap', suite: 'threads', timeout: 1200)
if have_cuda
  test('gpu kernels', check_kernels, args: '--gpu', protocol: 'tap', suite: 'cuda', timeout: 1200)
endif
if kernels_only
  if have_cuda
    subdir('cuda')
  endif
  subdir_done()
endif

gst_check_dep = dependency('gstreamer-check-1.0', required: get_option('tests'))
element_support = static_library('support', 'elements/support.c',
  dependencies: [gst_check_dep, gstreticle_dep],
  build_by_default: false,
)
# What every program that tests elements is built with.
element_test_dep = declare_dependency(
  link_with: element_support,
  include_directories: 'elements',
  dependencies: [gst_check_dep, gstreticle_dep],
)
if get_option('b_sanitize') == 'thread'
  # Its functions replace GLib's in the whole process, so the program must export them.
  element_test_dep = declare_dependency(
    link_whole: static_library('glib-sync', 'stress/glib_sync.c', dependencies: gstreticle_dep),
    link_args: '-Wl,--export-dynamic',
    dependencies: [element_test_dep, dependency('dl')],
  )
endif
element_env = {
  'CK_TAP_LOG_FILE_NAME': '-',
  'GST_PLUGIN_PATH': ':'.join(plugin_dirs),
  'GST_REGISTRY': meson.project_build_root() / 'registry.bin',
}
# The suite `backends` runs again on a GPU, and `threads` under ThreadSanitizer. These tests would
# show nothing new there.
cpu_only_tests = [
  'accounting', 'analytics', 'analyzer', 'frameset', 'lines', 'live', 'poses', 'resultjson', 'seriessrc',
]
single_thread_tests = [
  'accounting', 'analytics', 'frame', 'frameset', 'lines', 'poses', 'resultjson', 'strides',
]
element_tests += analytics_dep.found() ? ['pm2d/analytics.c'] : []
foreach source : gst_check_dep.found() ? element_tests : []
  plugin = source.split('/')[0]
  if plugin in ['dectris', 'hdf5', 'mpi'] and plugin not in folders
    continue
  endif
  name = import('fs').stem(source)
  test(name,
    executable('check-' + name, 'elements' / source,
      dependencies: [element_test_dep, name == 'analytics' ? analytics_dep : []],
    ),
    depends: plugins,
    suite: ['elements'] + (name in cpu_only_tests ? [] : ['backends']) +
           (name in single_thread_tests ? [] : ['threads']),
    env: element_env,
    timeout: 1200,
  )
endforeach
if have_cuda
  subdir('cuda')
endif
if gst_check_dep.found() and 'hdf5' in folders and 'dectris' in folders and 'mpi' in folders
  subdir('stress')
endif
subdir('fuzz')

shared_module('diskfaults', 'stress/disk_faults.c', dependencies: dependency('dl'))
if 'mpi' in folders
  # Its MPI functions replace the library's in the whole process, so the program must export them.
  executable('serialized-mpi', 'support/serialized_mpi.c',
    dependencies: [gst_deps, mpi_dep],
    export_dynamic: true,
  )
endif
executable('decode-chunk', 'support/decode_chunk.c', dependencies: reticle_dep)
shared_module('peerfold', 'bench/peer_fold.c',
  c_args: cc.get_supported_arguments('-march=native'),
  dependencies: dependency('liblz4'),
  override_options: ['optimization=3'],
)
