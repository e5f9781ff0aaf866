# It links the library's objects, to reach the leaf kernels behind the public functions.
check_kernels = executable('check-kernels',
  'kernels/check.c', 'kernels/check_core.c', 'kernels/check_fold.c', 'kernels/check_maps.c',
  'kernels/check_score.c', 'kernels/check_search.c', 'kernels/check_view.c',
  'kernels/check_bslz4.c', 'kernels/check_conv.c', 'kernels/check_dnfr.c', 'kernels/check_gpu.c',
  'kernels/device.c', 'kernels/numbers.c',
  objects: libreticle.extract_all_objects(recursive: false),
  link_with: tier_libraries,
  link_args: '-Wl,--wrap=posix_memalign',
  include_directories: [config_inc, kernels_inc],
  dependencies: kernel_deps,
)
test('kernels', check_kernels, protocol: 'tap', suite: 'kernels', priority: 2, timeout: 1200,
  # It has no leaks of other libraries to tell apart, so the quick stack traces do.
  env: {'ASAN_OPTIONS': 'allocator_may_return_null=1'},
)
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
element_suites = ['detector', 'filters', 'framefold', 'lifecycle', 'live', 'pm2d', 'resultjson', 'teaching']
if hdf5_dep.found()
  element_suites += 'hdf5'
endif
element_support = static_library('support', 'elements/support.c',
  dependencies: [gst_check_dep, gstreticle_dep],
  build_by_default: false,
)
element_env = {
  'CK_TAP_LOG_FILE_NAME': '-',
  'GST_PLUGIN_PATH': ':'.join(plugin_dirs),
  'GST_REGISTRY': meson.project_build_root() / 'registry.bin',
}
foreach name : gst_check_dep.found() ? element_suites : []
  test(name,
    executable('check-' + name, 'elements' / name + '.c',
      link_with: element_support,
      dependencies: [gst_check_dep, gstreticle_dep],
    ),
    depends: plugins,
    suite: 'elements',
    # The longest starts first.
    priority: name == 'pm2d' ? 1 : 0,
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

executable('decode-chunk', 'pipelines/decode_chunk.c', dependencies: reticle_dep)
shared_module('peerfold', 'bench/peer_fold.c',
  c_args: cc.get_supported_arguments('-march=native'),
  dependencies: dependency('liblz4'),
  override_options: ['optimization=3'],
)
